"""The MulMON authors' CLEVR layout: `clevr/clevr_mv/clevr_mv_train.json`, and a file a scene."""

from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.cameras.pinhole import RING_FOV, Cameras
from data_pipelines.scenes.collections import SceneCollection, by_file_name, split_in_name
from data_pipelines.scenes.scene import MAX_SIZE, Scene, SceneSource, ViewPicker
from run_harness.errors import UserError, reading, require
from run_harness.storage import files

_MAX_BYTES = 2**31


class ClevrScenes(SceneSource):
    """The scenes that one JSON file lists. Their cameras look at the origin."""

    def __init__(self, path: Path) -> None:
        self._path = path
        content = files.read_json(path)
        with reading(path, "MulMON's list of CLEVR scenes"):
            self._scenes = list(content["scenes"])

    def __len__(self) -> int:
        return len(self._scenes)

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        entry, name = self._scenes[index], f"Scene {index} of {self._path}"
        with reading(name, "a CLEVR scene"):
            path = files.inside(self._path.absolute().parent.parent, entry["data_path"], name)
            x, y, z = np.array(entry["camera"]["location"], float).T
            distance = np.linalg.norm([x, y, z], axis=0)
            is_placed = np.isfinite(distance) & (distance > 0)
            require(is_placed.all(), f"{name} has a camera that is not a number.")
            angles = np.degrees([np.arctan2(y, x), np.arcsin(z / distance)])
            cameras = Cameras.orbit(angles[0], angles[1], distance, RING_FOV)
            objects = [_factors(each) for each in entry["objects"]]
        # It is an .npz archive, whatever its name says.
        with reading(path, "a CLEVR scene's arrays"), np.load(path, allow_pickle=False) as arrays:
            claimed = sum(member.file_size for member in arrays.zip.infolist())
            if claimed > _MAX_BYTES:
                raise UserError(f"{path} claims {claimed:,} bytes, past the limit of 2 GiB.")
            pictures = images.to_bytes(arrays["images"][..., :3])
            count, height, width, _ = pictures.shape
            if count != len(cameras):
                raise UserError(f"{path} has {count} views, and {name} {len(cameras)} cameras.")
            masks = None
            if not pictures_only:
                masks = _identities(arrays["masks"][..., 0], entry["depth_orders"])
        cameras = Cameras(cameras.pose, cameras.intrinsics * [1, width / height, 1, 1])
        scene = Scene(path.stem, pictures, cameras, masks=masks, objects=objects)
        return scene.views(pick(count)).resized(size or min(height, width, MAX_SIZE))


def _identities(ranks: np.ndarray, depth_orders: list[list[int]]) -> np.ndarray:
    """A stored label is the object's rank by depth in that view, so it changes between views."""
    ids = [np.array([0, *np.add(order, 1)], np.uint8) for order in depth_orders]
    return np.stack([own[view.astype(int)] for view, own in zip(ranks, ids, strict=True)])


def _factors(entry: dict[str, Any]) -> dict[str, Any]:
    x, y, z = entry["3d_coords"]
    size = entry["size"] if isinstance(entry["size"], float | int) else z  # It may be "large".
    named = {key: entry[key] for key in ("shape", "color", "material", "rotation")}
    return {**named, "size": size, "x": x, "y": y}


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises a JSON file, or a folder with one for each split."""
    if root.is_file():
        json_files = [root] if root.suffix.lower() == ".json" else []
    else:
        folders = root, *files.subfolders(root)
        near = [path for folder in folders for path in files.children(folder, [".json"])]
        json_files = [path for path in near if split_in_name(path)]
    return by_file_name(root, "mulmon clevr", json_files, lambda path, _: ClevrScenes(path))
