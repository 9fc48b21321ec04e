"""Recognises what kind of scenes a path holds, and opens them."""

from pathlib import Path

from data_pipelines.formats.camera_files import photos, scene_folders
from data_pipelines.formats.datasets import gqn, mulmon_clevr, mulmon_hdf5, multi_object
from data_pipelines.records import scenes
from data_pipelines.scenes.collections import SceneCollection
from data_pipelines.scenes.scene import SceneSource
from run_harness.errors import UserError, require
from run_harness.storage import files

# Each has `find_scenes(path)`. A path is of the first that recognises it.
_FORMATS = (scenes, scene_folders, gqn, multi_object, mulmon_hdf5, mulmon_clevr, photos)


def open_scenes(
    path: files.PathLike, split: str = "train", max_scenes: int = 0, max_views: int = 0
) -> SceneSource:
    """Opens a split of whatever kind of scenes are at a path. See `SceneCollection.open`."""
    return find_scenes(path).open(split, max_scenes, max_views)


def find_scenes(path: files.PathLike) -> SceneCollection:
    """Recognises a source of scenes."""
    root = Path(path)
    require(root.exists(), f"{root} does not exist. Check the path.")
    for reader in _FORMATS:
        if collection := reader.find_scenes(root):
            return collection
    if inner := photos.in_subfolders(root):
        raise UserError(
            f"{root} holds no scenes that can be recognised, but has pictures in subfolders, such "
            f"as {inner[0].parent}. Name one, or move those of one scene into {root / 'images'}."
        )
    raise UserError(
        f"{root} holds no scenes that can be recognised. Give a dataset folder, GQN's train and "
        "test folders, MulMON's HDF5 or CLEVR files, a multi_object_datasets file, folders of "
        "pictures with a viewpoints.csv or a transforms.json, a capture of COLMAP, BOP, Polycam, "
        "Stray Scanner, LLFF, IDR or TUM, a folder of photos, or a video."
    )
