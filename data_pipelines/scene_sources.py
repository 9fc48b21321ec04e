"""Recognises what kind of scenes a path holds, and opens them."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from data_pipelines.formats import gqn, scene_folders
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
    for recognise in (_dataset, _gqn, _folders):
        if collection := recognise(root):
            return collection
    raise UserError(
        f"{root} holds no scenes that can be recognised. Give a dataset folder, GQN's train and "
        "test folders, or folders of pictures with a viewpoints.csv or a transforms.json."
    )


def _dataset(root: Path) -> SceneCollection | None:
    if not manifest.is_dataset(root):
        return None
    counts = manifest.read(root, "scenes")["counts"]
    splits = [split for split in counts if counts[split]]
    return SceneCollection(root, "dataset", {s: partial(SceneRecords, root, s) for s in splits})


def _gqn(root: Path) -> SceneCollection | None:
    def find(path: Path) -> list[Path]:
        return [path] if path.suffix.lower() in gqn.SUFFIXES and path.is_file() else gqn.shards(path)

    return _by_split_folder(root, "gqn", find, gqn.GqnRecords)


def _folders(root: Path) -> SceneCollection | None:
    if root.is_file() and root in scene_folders.camera_files(root.parent):
        root = root.parent
    return _by_split_folder(
        root, "scene folders", scene_folders.find, lambda found, _: scene_folders.SceneFolders(found)
    )


def _by_split_folder(
    root: Path,
    name: str,
    find: Callable[[Path], list[Path]],
    source: Callable[[Sequence[Path], int | None], SceneSource],
) -> SceneCollection | None:
    found = {split: find(folder) for split, folder in manifest.split_folders(root).items()}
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
        self, index: int, pick: ViewPicker = range, size: int | None = None, pictures_only: bool = False
    ) -> Scene:
        def pick_kept(count: int) -> np.ndarray:
            kept = np.sort(np.random.default_rng(index).permutation(count)[: self._max_views or None])
            return kept[np.asarray(pick(len(kept)))]

        return self._source.read(index, pick_kept, size, pictures_only)
