"""Recognises what kind of scenes a path holds, and opens them."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from data_pipelines.capture_scenes import CaptureScenes
from data_pipelines.formats import (
    gqn,
    mulmon_clevr,
    mulmon_hdf5,
    multi_object,
    photos,
    scene_folders,
)
from data_pipelines.records import manifest
from data_pipelines.records.scenes import SceneRecords
from data_pipelines.scene import Scene, SceneSource, ViewPicker
from run_harness import files
from run_harness.errors import UserError, require

# Opens a split, given how many scenes are wanted at most.
_Opener = Callable[[int | None], SceneSource]


@dataclasses.dataclass(frozen=True)
class SceneCollection:
    """The splits that a path holds. Scenes that are not divided count as `train`."""

    path: Path
    format: str
    openers: dict[str, _Opener]
    divided: bool = True

    def open(self, split: str, max_scenes: int = 0, max_views: int = 0) -> SceneSource:
        """Opens a split. Scenes that are not divided answer to any split's name.

        Args:
            split: "train", "validation" or "test".
            max_scenes: Keeps only the first scenes, unless 0.
            max_views: Keeps a fixed random choice of each scene's views, unless 0.
        """
        manifest.require_split(split)
        opener = self.openers.get(split if self.divided else "train")
        source = opener(max_scenes or None) if opener else None
        if not source:
            others = ", ".join(name for name in self.openers if name != split) or "none"
            raise UserError(f"{self.path} has no scenes in its {split} split. Others: {others}.")
        return _Subset(source, max_scenes, max_views) if max_scenes or max_views else source


def open_scenes(
    path: files.PathLike, split: str = "train", max_scenes: int = 0, max_views: int = 0
) -> SceneSource:
    """Opens a split of whatever kind of scenes are at a path. See `SceneCollection.open`."""
    return find_scenes(path).open(split, max_scenes, max_views)


def find_scenes(path: files.PathLike) -> SceneCollection:
    """Recognises a source of scenes."""
    root = Path(path)
    require(root.exists(), f"{root} does not exist. Check the path.")
    for recognise in (_dataset, _gqn, _folders, _multi_object, _hdf5, _clevr, _photos):
        if collection := recognise(root):
            return collection
    raise UserError(
        f"{root} holds no scenes that can be recognised. Give a dataset folder, GQN's train and "
        "test folders, MulMON's HDF5 or CLEVR files, a multi_object_datasets file, folders of "
        "pictures with a viewpoints.csv or a transforms.json, a COLMAP, BOP or TUM capture, a "
        "folder of photos, or a video."
    )


def _dataset(root: Path) -> SceneCollection | None:
    if not manifest.is_dataset(root):
        return None
    counts = manifest.read(root, "scenes")["counts"]
    splits = [split for split in counts if counts[split]]
    return SceneCollection(root, "dataset", {s: partial(SceneRecords, root, s) for s in splits})


def _gqn(root: Path) -> SceneCollection | None:
    return _by_split_folder(
        root, "gqn", partial(_with_suffix, suffixes=gqn.SUFFIXES), gqn.GqnRecords
    )


def _folders(root: Path) -> SceneCollection | None:
    name = "scene folders"
    if root.is_file():
        found = [root] if scene_folders.recognise(root) else []
    elif scene_folders.camera_files(root) or not manifest.split_folders(root):
        found = scene_folders.find(root)
    else:
        found = []
    if splits := _splits_of_views(found):
        openers: dict[str, _Opener] = {s: partial(_scene_folders, splits[s], s) for s in splits}
        return SceneCollection(root, name, openers)
    if found:
        return SceneCollection(root, name, {"train": partial(_scene_folders, found, None)}, False)
    return _by_split_folder(
        root, name, scene_folders.find, lambda paths, limit: _scene_folders(paths, None, limit)
    )


def _scene_folders(paths: Sequence[Path], split: str | None, limit: int | None) -> SceneSource:
    return scene_folders.SceneFolders(paths, split)


def _splits_of_views(paths: list[Path]) -> dict[str, list[Path]]:
    """The folders that have views in each split, if every one of them divides its views."""
    folders: dict[str, list[Path]] = {split: [] for split in manifest.SPLITS}
    for path in paths:
        scene = scene_folders.recognise(path)
        if not (splits := scene and scene.splits()):
            return {}
        for split in splits:
            folders[split].append(path)
    return {split: found for split, found in folders.items() if found}


def _photos(root: Path) -> SceneCollection | None:
    if not (kind := photos.recognise(root)):
        return None
    source = CaptureScenes([partial(photos.read, root)])  # One, so that they are placed once.
    return SceneCollection(root, kind, {"train": lambda _: source}, False)


def _with_suffix(root: Path, suffixes: Sequence[str]) -> list[Path]:
    found = files.children(root) if root.is_dir() else [root]
    return [path for path in found if path.suffix.lower() in suffixes and path.is_file()]


def _multi_object(root: Path) -> SceneCollection | None:
    found = multi_object.find(root)
    openers: dict[str, _Opener] = {
        split or "train": partial(multi_object.MultiObjectRecords, paths)
        for split, paths in found.items()
    }
    divided = None not in found
    return SceneCollection(root, "multi_object_datasets", openers, divided) if found else None


def _hdf5(root: Path) -> SceneCollection | None:
    found = _with_suffix(root, mulmon_hdf5.SUFFIXES)
    return _by_file_name(root, "mulmon hdf5", found, lambda path, _: mulmon_hdf5.Hdf5Scenes(path))


def _clevr(root: Path) -> SceneCollection | None:
    if root.is_file():
        found = [root] if root.suffix.lower() == ".json" else []
    else:
        near = [
            path
            for folder in (root, *files.subfolders(root))
            for path in files.children(folder, [".json"])
        ]
        found = [path for path in near if _split_in_name(path)]
    return _by_file_name(
        root, "mulmon clevr", found, lambda path, _: mulmon_clevr.ClevrScenes(path)
    )


def _split_in_name(path: Path) -> str | None:
    return manifest.SPLIT_FOLDERS.get(path.stem.lower().rpartition("_")[2])


def _by_file_name(
    root: Path, name: str, found: list[Path], source: Callable[[Path, int | None], SceneSource]
) -> SceneCollection | None:
    """For layouts with one file for each split, such as `gqn_jaco_train.h5`."""
    paths = {_split_in_name(path) or "train": path for path in found}
    names = ", ".join(path.name for path in found)
    require(len(paths) == len(found), f"{root} holds several datasets ({names}). Name one file.")
    divided = root.is_dir() and any(map(_split_in_name, found))
    openers: dict[str, _Opener] = {
        split if divided else "train": partial(source, paths[split])
        for split in manifest.SPLITS
        if split in paths
    }
    return SceneCollection(root, name, openers, divided) if found else None


def _by_split_folder(
    root: Path,
    name: str,
    find: Callable[[Path], list[Path]],
    source: Callable[[Sequence[Path], int | None], SceneSource],
) -> SceneCollection | None:
    # A scene folder may well keep its pictures in a folder called train.
    folders = {} if scene_folders.camera_files(root) else manifest.split_folders(root)
    found = {split: find(folders[split]) for split in manifest.SPLITS if split in folders}
    openers: dict[str, _Opener] = {s: partial(source, paths) for s, paths in found.items() if paths}
    if openers:
        return SceneCollection(root, name, openers)
    paths = find(root)
    return SceneCollection(root, name, {"train": partial(source, paths)}, False) if paths else None


class _Subset(SceneSource):
    def __init__(self, source: SceneSource, max_scenes: int, max_views: int) -> None:
        self._source, self._max_views = source, max_views
        self._count = min(len(source), max_scenes or len(source))
        self.stored_encoding = source.stored_encoding

    def __len__(self) -> int:
        return self._count

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        def pick_kept(count: int) -> np.ndarray:
            kept = np.sort(
                np.random.default_rng(index).permutation(count)[: self._max_views or None]
            )
            return kept[np.asarray(pick(len(kept)))]

        return self._source.read(index, pick_kept, size, pictures_only)
