"""DeepMind's `multi_object_datasets`: single pictures with masks, in one GZIP TFRecord file."""

from pathlib import Path

import numpy as np

from data_pipelines.records.tfrecords import RecordFiles
from data_pipelines.scene import Scene, SceneSource, ViewPicker
from run_harness.errors import reading, require

SUFFIXES = (".tfrecords",)

# The files do not state their sizes. These are Tetrominoes, Objects Room and Multi-dSprites, its
# binarized variant, and CLEVR, by the bytes in a picture.
_SHAPES = {
    int(np.prod(shape)): shape for shape in ((35, 35, 3), (64, 64, 3), (64, 64, 1), (240, 320, 3))
}


class MultiObjectRecords(SceneSource):
    """Scenes of one view. Its viewpoint is a single zero."""

    def __init__(self, path: Path, limit: int | None = None) -> None:
        self._path, self._records = path, RecordFiles([path], limit, compressed=True)

    def __len__(self) -> int:
        return len(self._records)

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        features, name = self._records[index], self._records.name(index)
        with reading(name, "a multi_object_datasets scene"):
            pixels = np.frombuffer(b"".join(features["image"]), np.uint8)
            require(len(pixels) in _SHAPES, f"{name} has a picture of an unknown size.")
            height, width, channels = shape = _SHAPES[len(pixels)]
            masks = None
            if not pictures_only:
                layers = np.frombuffer(b"".join(features["mask"]), np.uint8)
                if "orientation" in features:  # Only Multi-dSprites has it, and entities last.
                    masks = layers.reshape(1, height, width, -1).argmax(-1).astype(np.uint8)
                else:
                    masks = layers.reshape(1, -1, height, width).argmax(1).astype(np.uint8)
        picture = pixels.reshape(1, *shape).repeat(3 // channels, -1)
        nowhere = np.zeros((1, 1), np.float32)
        scene = Scene(f"{self._path.stem}-{index:07}", picture, viewpoints=nowhere, masks=masks)
        return scene.resized(size or height).views(pick(1))
