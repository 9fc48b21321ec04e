"""glTF 2 and GLB files: the default scene, as it stands before any animation."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from data_pipelines.formats.mesh_readers import (
    gltf_asset,
    gltf_materials,
    gltf_nodes,
    parts,
    polygons,
)
from data_pipelines.formats.mesh_readers.gltf_asset import Asset, Json
from data_pipelines.formats.mesh_readers.source import Source
from data_pipelines.geometry.mesh import Part
from run_harness.errors import require

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_READ = (
    gltf_asset.DRACO,
    *gltf_asset.MESHOPT,
    gltf_materials.TRANSFORM,
    *gltf_materials.PICTURES,
    gltf_nodes.INSTANCING,
    gltf_nodes.VISIBILITY,
    "KHR_mesh_quantization",
)
# Extensions that begin so change neither the shape nor its base colour, or are read.
_HARMLESS = (
    "KHR_materials_",
    "KHR_lights_",
    "EXT_lights_",
    "KHR_xmp",
    "KHR_animation_pointer",
    "KHR_node_hoverability",
    "KHR_node_selectability",
)
_REMEDIES = {"KHR_texture_basisu": "Export it with PNG, JPEG or WebP textures, not KTX2."}


class _Primitive(NamedTuple):
    """A primitive in its mesh's frame, with the file's indices of the part's vertices."""

    json: Json
    part: Part
    used: np.ndarray
    attribute: Callable[[str], np.ndarray]


def read(source: Source) -> list[Part]:
    """Returns a part for each primitive of each node. It holds all the node's instances."""
    asset = Asset(source)
    _check_extensions(asset)
    if not asset.json.get("nodes"):  # A library of meshes, with no scene.
        count = len(asset.json.get("meshes", []))
        asset.json.update(nodes=[{"mesh": index} for index in range(count)], scenes=[])
    nodes, materials = gltf_nodes.Nodes(asset), gltf_materials.Materials(asset)
    meshes: dict[int, list[_Primitive]] = {}
    parts, faces = [], 0
    for index in nodes.shown:
        node = asset.item("nodes", index)
        if "mesh" not in node:
            continue
        mesh, poses = asset.item("meshes", node["mesh"]), nodes.instances(index)
        if node["mesh"] not in meshes:
            primitives = (_primitive(asset, materials, each) for each in mesh["primitives"])
            meshes[node["mesh"]] = [each for each in primitives if each]
        for primitive in meshes[node["mesh"]] if len(poses) else []:
            source.limit_faces(faces := faces + len(poses) * len(primitive.part.faces))
            part = _morphed(asset, primitive, node.get("weights") or mesh.get("weights") or [])
            if "skin" in node and "JOINTS_0" in primitive.json["attributes"]:
                joints = nodes.joints(asset.item("skins", node["skin"]))
                parts.append(_skinned(part, primitive, joints, nodes.poses[index]))
            else:
                parts.append(_copies(part, poses))
    return parts


def _check_extensions(asset: Asset) -> None:
    for name in asset.json.get("extensionsRequired", []):
        require(
            name in _READ or name.startswith(_HARMLESS),
            f"{asset.source.path} needs the glTF extension {name}, which cannot be read. "
            + _REMEDIES.get(name, "Export it without that."),
        )


def _primitive(
    asset: Asset, materials: gltf_materials.Materials, primitive: Json
) -> _Primitive | None:
    """Reads a primitive, unless it is of points or lines."""
    mode = primitive.get("mode", _TRIANGLES)
    if mode not in (_TRIANGLES, _STRIP, _FAN) or "POSITION" not in primitive["attributes"]:
        return None
    whole, faces = asset.primitive(primitive)
    vertices = whole("POSITION")
    if vertices.shape[1] != 3:
        raise ValueError("its positions do not have three coordinates")
    if faces is None:
        faces = _faces(asset, primitive, mode, len(vertices))
    if not len(faces):
        return None
    used, faces = parts.compact(polygons.checked(faces, len(vertices)))

    def attribute(name: str) -> np.ndarray:
        return whole(name)[used]

    part = materials.paint(Part(vertices[used].astype(float), faces), primitive, attribute)
    return _Primitive(primitive, part, used, attribute)


def _faces(asset: Asset, primitive: Json, mode: int, count: int) -> np.ndarray:
    stored = (
        asset.accessor(primitive["indices"]).ravel() if "indices" in primitive else np.arange(count)
    )
    if mode == _TRIANGLES:
        return stored[: len(stored) // 3 * 3].reshape(-1, 3)
    indices = stored.astype(np.int64)
    if stored.dtype.kind == "u" and count <= (restart := np.iinfo(stored.dtype).max):
        indices[stored == restart] = -1
    return indices[polygons.strips(indices) if mode == _STRIP else polygons.fans(indices)]


def _morphed(asset: Asset, primitive: _Primitive, weights: Sequence[float]) -> Part:
    part = primitive.part
    for weight, target in zip(weights, primitive.json.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            part = part.moved(float(weight) * asset.accessor(target["POSITION"])[primitive.used])
    return part


def _skinned(part: Part, primitive: _Primitive, joints: np.ndarray, pose: np.ndarray) -> Part:
    """The joints place a skinned mesh. Its own node places only vertices that have no weight.

    Exporters that normalise weights give those vertices NaN.
    """
    points = np.column_stack([part.vertices, np.ones(len(part.vertices))])
    carried, mirrored = np.zeros_like(points), 0.0
    names = primitive.json["attributes"]
    for number in itertools.takewhile(lambda n: f"JOINTS_{n}" in names, itertools.count()):
        chosen = primitive.attribute(f"JOINTS_{number}").astype(np.int64)
        weights = np.nan_to_num(primitive.attribute(f"WEIGHTS_{number}").astype(float))
        for joint, weight in zip(np.where(weights != 0, chosen, 0).T, weights.T, strict=True):
            carried += weight[:, None] * np.einsum("vij,vj->vi", joints[joint], points)
            mirrored -= weight @ np.sign(np.linalg.det(joints))[joint]
    # The last coordinate has become the sum of the weights.
    carried = np.where(carried[:, 3:] != 0, carried, points @ pose.T)
    part = dataclasses.replace(part, vertices=carried[:, :3] / carried[:, 3:])
    return _turned_over(part, np.full(len(part.faces), mirrored > 0))


def _copies(part: Part, poses: np.ndarray) -> Part:
    """One part with a copy in each pose."""
    count, matrices = len(poses), poses[:, :3, :3]
    if count == 1:
        return part.mapped(matrices[0]).moved(poses[0, :3, 3])
    vertices = part.vertices @ matrices.swapaxes(1, 2) + poses[:, None, :3, 3]
    faces = part.faces + len(part.vertices) * np.arange(count)[:, None, None]
    copies = Part(
        vertices.reshape(-1, 3),
        faces.reshape(-1, 3),
        np.tile(part.color, (count, 1, 1)) if part.color.ndim > 1 else part.color,
        None if part.uv is None else np.tile(part.uv, (count, 1)),
        part.texture,
    )
    return _turned_over(copies, np.repeat(np.linalg.det(matrices) < 0, len(part.faces)))


def _turned_over(part: Part, chosen: np.ndarray) -> Part:
    """Reverses faces that a mirror has turned inwards."""
    faces = np.where(chosen[:, None], part.faces[:, ::-1], part.faces)
    if part.color.ndim > 1:
        part = part.painted(np.where(chosen[:, None, None], part.color[:, ::-1], part.color))
    return dataclasses.replace(part, faces=faces)
