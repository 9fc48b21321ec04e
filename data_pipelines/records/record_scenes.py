"""Scenes in TFRecord files, which training reads without Python."""

import abc
from typing import Any

from data_pipelines.records.tfrecords import RecordFiles
from data_pipelines.scenes.scene import SceneSource


class RecordScenes(SceneSource):
    """A source with one scene in each of its `records`."""

    records: RecordFiles

    def __len__(self) -> int:
        return len(self.records)

    @abc.abstractmethod
    def num_views(self, index: int) -> int:
        """Of one scene, without decoding any."""

    @abc.abstractmethod
    def parse(self, record: Any, encoding: str) -> tuple[Any, Any]:
        """In a graph: a scene's encoded pictures [views], and its viewpoints [views, size]."""
