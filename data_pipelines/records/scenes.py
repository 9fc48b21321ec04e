"""Scenes as records of our datasets."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.cameras import pinhole, viewpoints
from data_pipelines.records import manifest
from data_pipelines.records.record_scenes import RecordScenes
from data_pipelines.records.tfrecords import Features
from data_pipelines.scenes.collections import SceneCollection
from data_pipelines.scenes.scene import Scene, ViewPicker
from run_harness.errors import reading


def to_features(scene: Scene) -> Features:
    """Packs a scene for `tfrecords.write`."""
    features: dict[str, Any] = {
        "name": [scene.name.encode(errors="replace")],
        "images": [images.encode_png(image) for image in scene.images],
        "viewpoints": scene.viewpoints,
    }
    if scene.cameras is not None:
        features["cameras"] = scene.cameras.vectors()
        if scene.viewpoints is None:
            features["viewpoints"] = scene.encoded_viewpoints("appendix")
    if scene.masks is not None:
        features["masks"] = [images.encode_png(mask) for mask in scene.masks]
    if scene.objects is not None:
        features["objects"] = [json.dumps(scene.objects).encode()]
    return features


class SceneRecords(RecordScenes):
    """One split of a dataset of scenes."""

    def __init__(self, folder: Path, split: str, limit: int | None = None) -> None:
        self.stored_encoding = manifest.read(folder, "scenes").get("stored_encoding", "given")
        self.records = manifest.open_split(folder, split, limit)

    def num_views(self, index: int) -> int:
        with reading(self.records.name(index), "a scene"):
            return len(self.records[index]["images"])

    def parse(self, record: Any, encoding: str) -> tuple[Any, Any]:
        import tensorflow as tf

        is_derived = encoding not in (*viewpoints.STORED, "none")
        name = "cameras" if is_derived else "viewpoints"
        kinds = {"images": tf.io.RaggedFeature(tf.string), name: tf.io.RaggedFeature(tf.float32)}
        features = tf.io.parse_single_example(record, kinds)
        vectors = tf.reshape(features[name], [tf.size(features["images"]), -1])
        if encoding not in viewpoints.STORED:
            vectors = viewpoints.FROM_CAMERAS[encoding](vectors, tf.experimental.numpy)
        return features["images"], vectors

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        features, name = self.records[index], self.records.name(index)
        with reading(name, "a scene"):
            count = len(features["images"])
            views = [int(view) for view in pick(count)]
            known: dict[str, Any] = {}
            if "cameras" in features:
                vectors = features["cameras"].reshape(count, pinhole.VECTOR_SIZE)
                known["cameras"] = pinhole.Cameras.from_vectors(vectors[views])
            if "masks" in features and not pictures_only:
                masks = [images.read_labels(features["masks"][view], name) for view in views]
                known["masks"] = np.array(masks, np.uint8)
            if "objects" in features:
                known["objects"] = json.loads(features["objects"][0])
            return Scene(
                name=features["name"][0].decode(),
                images=np.stack([images.read(features["images"][view], name) for view in views]),
                viewpoints=features["viewpoints"].reshape(count, -1)[views],
                **known,
            ).resized(size)


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises one of our own datasets."""
    if not manifest.is_dataset(root):
        return None
    counts = manifest.read(root, "scenes")["counts"]
    splits = [split for split in counts if counts[split]]
    return SceneCollection(root, "dataset", {s: partial(SceneRecords, root, s) for s in splits})
