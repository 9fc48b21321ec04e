"""Where the nodes of a glTF file are, and which of them are seen."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from data_pipelines.formats.mesh_readers.gltf_asset import Asset, Json, extension

INSTANCING = "EXT_mesh_gpu_instancing"
VISIBILITY = "KHR_node_visibility"

_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


class Nodes:
    """The tree of nodes.

    Attributes:
        poses: [nodes, 4, 4] from each node's frame to the world's.
        shown: The visible nodes of the default scene, parents first.
    """

    def __init__(self, asset: Asset) -> None:
        self._asset = asset
        nodes = asset.json.get("nodes", [])
        children = [child for node in nodes for child in node.get("children", [])]
        if len(set(children)) < len(children):
            raise ValueError("a node has two parents")
        roots = sorted(set(range(len(nodes))) - set(children))
        scene = (
            asset.item("scenes", asset.json.get("scene", 0))
            if asset.json.get("scenes")
            else {"nodes": roots}
        )
        listed = set(scene.get("nodes", []))

        self.poses = _local_poses(nodes)
        self.shown: list[int] = []
        pending, visited = [(root, np.eye(4), False, True) for root in reversed(roots)], 0
        while pending:
            index, above, is_in_scene, is_visible = pending.pop()
            node, visited = asset.item("nodes", index), visited + 1
            self.poses[index] = above @ self.poses[index]
            is_in_scene = is_in_scene or index in listed
            is_visible = is_visible and extension(node, VISIBILITY).get("visible", True)
            if is_in_scene and is_visible:
                self.shown.append(index)
            inherited = self.poses[index], is_in_scene, is_visible
            pending += [(child, *inherited) for child in reversed(node.get("children", []))]
        if visited < len(nodes):
            raise ValueError("a node is its own ancestor")

    def instances(self, index: int) -> np.ndarray:
        """[copies, 4, 4] from a node's mesh to the world."""
        attributes = extension(self._asset.item("nodes", index), INSTANCING).get("attributes")
        if not attributes:
            return self.poses[index][None]
        given = {name.lower(): self._asset.accessor(each) for name, each in attributes.items()}
        count = len(next(iter(given.values())))
        columns = (given.get(key, np.tile(rest, (count, 1))) for key, rest in _AT_REST.items())
        return self.poses[index] @ _composed(*columns)

    def joints(self, skin: Json) -> np.ndarray:
        """[joints, 4, 4] from a skinned mesh to the world, as each joint would carry it."""
        poses = self.poses[skin["joints"]]
        if "inverseBindMatrices" not in skin:
            return poses
        unbinding = self._asset.accessor(skin["inverseBindMatrices"])[: len(poses)]
        return poses @ unbinding.reshape(-1, 4, 4).swapaxes(1, 2)


def _local_poses(nodes: list[Json]) -> np.ndarray:
    if not nodes:
        return np.zeros((0, 4, 4))
    poses = _composed(*([node.get(key, rest) for node in nodes] for key, rest in _AT_REST.items()))
    for index, node in enumerate(nodes):
        # Some programs write an identity matrix beside the three parts.
        if "matrix" in node and not np.array_equal(node["matrix"], np.eye(4).ravel()):
            poses[index] = np.reshape(node["matrix"], (4, 4)).T
    return poses


def _composed(translations: ArrayLike, rotations: ArrayLike, scales: ArrayLike) -> np.ndarray:
    """Matrices that scale, then turn by quaternions (x, y, z, w), then move."""
    quaternions = np.array(rotations, float)
    quaternions[~quaternions.any(1)] = _AT_REST["rotation"]
    poses = np.tile(np.eye(4), (len(quaternions), 1, 1))
    poses[:, :3, :3] = Rotation.from_quat(quaternions).as_matrix() * np.asarray(scales)[:, None]
    poses[:, :3, 3] = translations
    return poses
