"""DeepMind's GQN TFRecords, as they are downloaded: `NAME/{train,test}/001-of-900.tfrecord`."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.cameras import viewpoints
from data_pipelines.records.record_scenes import RecordScenes
from data_pipelines.records.tfrecords import RecordFiles
from data_pipelines.scenes.collections import SceneCollection, by_split_folder, with_suffix
from data_pipelines.scenes.scene import Scene, ViewPicker
from run_harness.errors import reading, require

SUFFIXES = (".tfrecord",)


class GqnRecords(RecordScenes):
    """The scenes of some shards. They have 7-D viewpoints, and no cameras or masks."""

    stored_encoding = "gqn"

    def __init__(self, paths: Sequence[Path], limit: int | None = None) -> None:
        self.records = RecordFiles(paths, limit)

    def num_views(self, index: int) -> int:
        return self._views_in_each

    @cached_property
    def _views_in_each(self) -> int:
        return len(self.read(0))

    def parse(self, record: Any, encoding: str) -> tuple[Any, Any]:
        import tensorflow as tf

        kinds = {
            "frames": tf.io.RaggedFeature(tf.string),
            "cameras": tf.io.RaggedFeature(tf.float32),
        }
        features = tf.io.parse_single_example(record, kinds)
        poses = tf.reshape(features["cameras"], [tf.size(features["frames"]), 5])
        vectors = viewpoints.from_gqn_poses(poses, tf.experimental.numpy)
        return features["frames"], tf.zeros_like(poses[:, :1]) if encoding == "none" else vectors

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        features, name = self.records[index], self.records.name(index)
        with reading(name, "a GQN scene"):
            frames = features["frames"]
            poses = features["cameras"].reshape(len(frames), 5)
            require(np.isfinite(poses).all(), f"{name} has a camera that is not a number.")
            views = [int(view) for view in pick(len(frames))]
            pictures = np.stack([images.flatten(images.read(frames[v], name)) for v in views])
        vectors = viewpoints.from_gqn_poses(poses[views])
        return Scene(f"gqn-{index:07}", pictures, viewpoints=vectors).resized(size)


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises a shard, or folders of them."""
    return by_split_folder(root, "gqn", partial(with_suffix, suffixes=SUFFIXES), GqnRecords)
