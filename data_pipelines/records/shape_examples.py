"""Training examples for IGE-Net: one view of a shape, and its frustum grid."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipelines import images
from data_pipelines.geometry import frustum
from data_pipelines.records import order
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.shape import IMAGE_SIZE
from run_harness import files
from run_harness.errors import require


@dataclasses.dataclass(frozen=True)
class ShapeExamples:
    """Maps a dataset of (step, ordinal) to one of examples.

    An example has `images` [128, 128, 3] in 0..1, boolean `occupancy` [row, column, depth],
    `weights` [depth], the volume of a cell in each slice, and `angles`: the camera's elevation,
    field of view and roll, in degrees.

    Attributes:
        source: The shapes.
        resolution: Of the frustum grid.
        seed: Decides the order and the augmentation.
        augment: Mirrors half of the examples, and varies their colours.
        backgrounds: Pictures to put behind three in four objects. The rest stand on white.
    """

    source: ShapeRecords
    resolution: int
    seed: int = 0
    augment: bool = False
    backgrounds: Sequence[Path] = ()

    def __call__(self, places: tf.data.Dataset) -> tf.data.Dataset:
        self.source.require_resolution(self.resolution)
        loaded = order.load_examples(places, self._load)
        return loaded.map(_sample, tf.data.AUTOTUNE, deterministic=True)

    def batches(self, batch_size: int) -> tf.data.Dataset:
        """Endless batches, for Keras's `fit`."""
        return order.batches(self, batch_size)

    def _load(self, step: int, ordinal: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng([self.seed, 1, ordinal])
        index = order.shuffled_index(self.seed, ordinal, len(self.source))
        shape = self.source.read(
            index, lambda count: [int(random.integers(count))], [self.resolution]
        )
        picture = _recolor(shape.images[0], random) if self.augment else shape.images[0]
        camera = shape.cameras[0]
        return {
            "angles": np.array([camera.elevation, camera.fov, camera.roll], np.float32),
            "image": images.flatten(picture, self._background(random)),
            "camera": shape.cameras.vectors()[0],
            "grid": shape.grids[self.resolution],
            "mirrored": np.array(self.augment and random.random() < 0.5),
        }

    def _background(self, random: np.random.Generator) -> np.ndarray | float:
        if self.backgrounds and random.random() < 0.75:
            path = self.backgrounds[int(random.integers(len(self.backgrounds)))]
            picture = _background_picture(path)
            top, left = random.integers(len(picture) - IMAGE_SIZE + 1, size=2)
            return picture[top : top + IMAGE_SIZE, left : left + IMAGE_SIZE]
        return 255


def find_pictures(folder: files.PathLike, flag: str = "--backgrounds") -> list[Path]:
    """Lists the pictures in the folder that a flag names."""
    found = files.children(Path(folder), images.SUFFIXES) if Path(folder).is_dir() else []
    require(found, f"{flag}={folder} is not a folder with pictures in it.")
    return found


@functools.lru_cache(maxsize=1024)
def _background_picture(path: Path) -> np.ndarray:
    return images.resize(images.flatten(images.read(path)), 3 * IMAGE_SIZE // 2)


def _recolor(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shuffles the colour channels, and changes the saturation and brightness."""
    saturation = random.uniform(0.3, 1.3)
    mixing = np.eye(4, dtype=np.float32)
    mixing[:3, :3] = saturation * random.permutation(np.eye(3)) + (1 - saturation) / 3
    mixing[:3, :3] *= random.uniform(0.7, 1.25)
    return np.clip(picture.reshape(-1, 4) @ mixing, 0, 255).astype(np.uint8).reshape(picture.shape)


@tf.autograph.experimental.do_not_convert
def _sample(raw: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    image, occupancy = raw["image"], frustum.from_world(raw["grid"], raw["camera"])
    mirror = tf.constant([1])[: tf.cast(raw["mirrored"], tf.int32)]  # The columns' axis, or none.
    return {
        "images": tf.cast(tf.reverse(image, mirror), tf.float32) / 255,
        "occupancy": tf.reverse(occupancy, mirror),
        "weights": frustum.volume_weights(raw["camera"], occupancy.shape[-1]),
        "angles": raw["angles"] * tf.where(raw["mirrored"], [1.0, 1.0, -1.0], 1.0),
    }
