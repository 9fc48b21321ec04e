"""The splits of scenes that a path holds, as each format returns them."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from data_pipelines.records import manifest
from data_pipelines.scenes.scene import Scene, SceneSource, ViewPicker
from run_harness.errors import UserError, require
from run_harness.storage import files

# Opens a split, given how many scenes are wanted at most.
Opener = Callable[[int | None], SceneSource]

_FEWEST_SAMPLED_FILES = 32


@dataclasses.dataclass(frozen=True)
class SceneCollection:
    """The splits that a path holds. Scenes that are not divided count as `train`."""

    path: Path
    format: str
    openers: dict[str, Opener]
    divided: bool = True

    def open(
        self, split: str, max_scenes: int = 0, max_views: int = 0, seed: int | None = None
    ) -> SceneSource:
        """Opens a split. Scenes that are not divided answer to any split's name.

        Args:
            split: "train", "validation" or "test".
            max_scenes: Keeps only the first scenes, unless 0.
            max_views: Keeps a fixed random choice of each scene's views, unless 0.
            seed: Draws the `max_scenes` at random from all, in place of the first.
        """
        manifest.require_split(split)
        opener = self.openers.get(split if self.divided else "train")
        if max_scenes and seed is not None and isinstance(opener, _OfFiles):
            opener = opener.sampled(max_scenes, seed)
        source = opener(max_scenes if max_scenes and seed is None else None) if opener else None
        if not source:
            others = ", ".join(name for name in self.openers if name != split) or "none"
            raise UserError(f"{self.path} has no scenes in its {split} split. Others: {others}.")
        if not (max_scenes or max_views):
            return source
        count = min(len(source), max_scenes or len(source))
        if seed is None:
            return Subset(source, np.arange(count), max_views)
        drawn = np.random.default_rng(seed).choice(len(source), count, replace=False)
        return Subset(source, np.sort(drawn), max_views)


@dataclasses.dataclass(frozen=True)
class _OfFiles:
    """The `Opener` of a split that is spread over files."""

    source: Callable[[Sequence[Path], int | None], SceneSource]
    paths: Sequence[Path]

    def __call__(self, limit: int | None) -> SceneSource:
        return self.source(self.paths, limit)

    def sampled(self, scenes: int, seed: int) -> "_OfFiles":
        """Enough random files to sample from. To index all of a GQN dataset would take minutes."""
        in_each = max(len(self.source(self.paths[:1], None)), 1)
        count = max(_FEWEST_SAMPLED_FILES, 2 * scenes // in_each + 1)
        chosen = np.sort(np.random.default_rng(seed).permutation(len(self.paths))[:count])
        return _OfFiles(self.source, [self.paths[number] for number in chosen])


def with_suffix(root: Path, suffixes: Sequence[str]) -> list[Path]:
    candidates = files.children(root) if root.is_dir() else [root]
    return [path for path in candidates if path.suffix.lower() in suffixes and path.is_file()]


def split_in_name(path: Path) -> str | None:
    return manifest.SPLIT_FOLDERS.get(path.stem.lower().rpartition("_")[2])


def by_file_name(
    root: Path, name: str, candidates: list[Path], source: Callable[[Path, int | None], SceneSource]
) -> SceneCollection | None:
    """For layouts with one file for each split, such as `gqn_jaco_train.h5`."""
    paths = {split_in_name(path) or "train": path for path in candidates}
    names = ", ".join(path.name for path in candidates)
    require(
        len(paths) == len(candidates), f"{root} holds several datasets ({names}). Name one file."
    )
    divided = root.is_dir() and any(map(split_in_name, candidates))
    openers: dict[str, Opener] = {
        split if divided else "train": partial(source, paths[split])
        for split in manifest.SPLITS
        if split in paths
    }
    return SceneCollection(root, name, openers, divided) if candidates else None


def by_split_folder(
    root: Path,
    name: str,
    find: Callable[[Path], list[Path]],
    source: Callable[[Sequence[Path], int | None], SceneSource],
) -> SceneCollection | None:
    """For layouts with a folder for each split, or else with all scenes in `root`."""
    folders = manifest.split_folders(root)
    paths_by_split = {split: find(folders[split]) for split in manifest.SPLITS if split in folders}
    openers: dict[str, Opener] = {
        s: _OfFiles(source, paths) for s, paths in paths_by_split.items() if paths
    }
    if openers:
        return SceneCollection(root, name, openers)
    paths = find(root)
    return SceneCollection(root, name, {"train": _OfFiles(source, paths)}, False) if paths else None


class Subset(SceneSource):
    """Some scenes of a source, with at most `max_views` views of each unless that is 0."""

    def __init__(self, source: SceneSource, indices: np.ndarray, max_views: int) -> None:
        self.source, self.indices, self.max_views = source, indices, max_views
        self.stored_encoding = source.stored_encoding

    def __len__(self) -> int:
        return len(self.indices)

    def kept_views(self, index: int, count: int) -> np.ndarray:
        """Which of a scene's `count` views it has."""
        return np.sort(np.random.default_rng(index).permutation(count)[: self.max_views or None])

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        def pick_kept(count: int) -> np.ndarray:
            kept = self.kept_views(index, count)
            return kept[np.asarray(pick(len(kept)))]

        return self.source.read(int(self.indices[index]), pick_kept, size, pictures_only)
