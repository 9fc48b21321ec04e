"""Several sources of scenes as one."""

import functools
from collections.abc import Sequence

import numpy as np

from data_pipelines.scenes.collections import Opener, SceneCollection
from data_pipelines.scenes.scene import Scene, SceneSource, ViewPicker
from run_harness.errors import require


class Concatenation(SceneSource):
    """The scenes of each source in turn."""

    def __init__(self, sources: Sequence[SceneSource]) -> None:
        self._sources, self._ends = sources, np.cumsum([len(each) for each in sources])
        self.stored_encoding = sources[0].stored_encoding

    def __len__(self) -> int:
        return int(self._ends[-1])

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        number = int(np.searchsorted(self._ends, index, "right"))
        source = self._sources[number]
        return source.read(int(index - self._ends[number]) + len(source), pick, size, pictures_only)


def mixed(collections: Sequence[SceneCollection]) -> SceneCollection:
    """Joins collections that each have training scenes, with viewpoints of one kind."""
    first, *others = collections
    if not others:
        return first
    kinds = [_viewpoint_kind(each.open("train", max_scenes=1)) for each in collections]
    for each, kind in zip(collections, kinds, strict=True):
        require(
            kind == kinds[0],
            f"{first.path} has {kinds[0]}, but {each.path} has {kind}. They cannot be mixed.",
        )
    openers: dict[str, Opener] = {
        split: functools.partial(_concatenated, members, split)
        for split in ("train", "validation")
        if (members := [each for each in collections if split in each.openers])
    }
    return SceneCollection(first.path, "mixture", openers)


def _concatenated(members: Sequence[SceneCollection], split: str, limit: int | None) -> SceneSource:
    """A limit on the scenes is shared equally."""
    share = -(-(limit or 0) // len(members))
    return Concatenation([each.open(split, share) for each in members])


def _viewpoint_kind(source: SceneSource) -> str:
    scene = source.read(0, size=8, pictures_only=True)
    if scene.cameras is not None:
        return "cameras"
    return f"viewpoints of {scene.encoded_viewpoints(source.stored_encoding).shape[-1]} numbers"
