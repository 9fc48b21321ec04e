"""Training examples for IGE-Net: one view of a shape, and its frustum grid."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipelines import images
from data_pipelines.cameras.pinhole import VECTOR_SIZE
from data_pipelines.geometry import frustum
from data_pipelines.records import order
from data_pipelines.records.graph_reader import GraphReader, Tensors
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.shapes.shape import IMAGE_SIZE
from run_harness.errors import require
from run_harness.storage import files

# Each bit takes a byte of an int64, which is far quicker to gather than a row of eight.
_BITS_OF_A_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)).view(np.int64)


@dataclasses.dataclass(frozen=True)
class ShapeExamples:
    """Maps a dataset of (step, ordinal) to one of examples.

    An example has `images` [128, 128, 3] in 0..1, boolean `occupancy` [row, column, depth],
    `weights` [depth], the volume of a cell in each slice, and `angles`: the camera's elevation,
    field of view and roll, in degrees. Graph operations alone read the records.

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
        reader = GraphReader(self.source.records)
        background = order.from_python(self._background) if self.backgrounds else None

        def example(step: tf.Tensor, ordinal: tf.Tensor) -> Tensors:
            index = order.shuffled_index(self.seed, ordinal, len(self.source))
            draws = tf.random.stateless_uniform([7], order.key(self.seed, 1, ordinal))
            view = reader.read(index, lambda record: self._decode(record, draws[0]))
            camera = view["camera"]
            colors, alpha = tf.split(tf.cast(view["image"], tf.float32) / 255, [3, 1], -1)
            colors = _recolored(colors, draws[2:]) if self.augment else colors
            behind = background(step, ordinal)["image"] if background else 1.0
            picture = colors * alpha + behind * (1 - alpha)
            occupancy = frustum.from_world(view["grid"], camera)
            is_mirrored = tf.logical_and(self.augment, draws[1] < 0.5)
            axes = tf.constant([1])[: tf.cast(is_mirrored, tf.int32)]  # The columns' axis, or none.
            return {
                "images": tf.ensure_shape(tf.reverse(picture, axes), picture.shape),
                "occupancy": tf.ensure_shape(tf.reverse(occupancy, axes), occupancy.shape),
                "weights": frustum.volume_weights(camera, self.resolution),
                "angles": _angles(camera) * tf.where(is_mirrored, [1.0, 1.0, -1.0], 1.0),
            }

        return order.in_parallel(places, example)

    def batches(self, batch_size: int) -> tf.data.Dataset:
        """Endless batches, for Keras's `fit`."""
        return order.batches(self, batch_size)

    def _decode(self, record: tf.Tensor, draw: tf.Tensor) -> Tensors:
        """The view that a draw in 0..1 picks, and the world grid."""
        size, grid_name = self.resolution, f"grid_{self.resolution}"
        kinds = {
            "images": tf.io.RaggedFeature(tf.string),
            "cameras": tf.io.RaggedFeature(tf.float32),
            grid_name: tf.io.FixedLenFeature([], tf.string),
        }
        features = tf.io.parse_single_example(record, kinds)
        count = tf.size(features["images"])
        view = tf.cast(draw * tf.cast(count, tf.float32), tf.int32) % count
        image = tf.io.decode_png(features["images"][view], 4)
        packed = tf.io.decode_raw(tf.io.decode_compressed(features[grid_name], "ZLIB"), tf.uint8)
        unpacked = tf.gather(_BITS_OF_A_BYTE, tf.cast(packed, tf.int32))
        bits = tf.reshape(tf.cast(tf.bitcast(unpacked, tf.uint8), tf.bool), [-1])
        return {
            "image": tf.ensure_shape(image, [IMAGE_SIZE, IMAGE_SIZE, 4]),
            "camera": tf.reshape(features["cameras"], [count, VECTOR_SIZE])[view],
            "grid": tf.reshape(bits[: size**3], [size] * 3),
        }

    def _background(self, step: int, ordinal: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng([self.seed, 2, ordinal])
        if random.random() >= 0.75:
            return {"image": np.ones((IMAGE_SIZE, IMAGE_SIZE, 3), np.float32)}
        picture = _background_picture(self.backgrounds[int(random.integers(len(self.backgrounds)))])
        top, left = random.integers(len(picture) - IMAGE_SIZE + 1, size=2)
        return {
            "image": images.to_floats(picture[top : top + IMAGE_SIZE, left : left + IMAGE_SIZE])
        }


def find_pictures(folder: files.PathLike, flag: str = "--backgrounds") -> list[Path]:
    """Lists the pictures in the folder that a flag names."""
    pictures = files.children(Path(folder), images.SUFFIXES) if Path(folder).is_dir() else []
    require(pictures, f"{flag}={folder} is not a folder with pictures in it.")
    return pictures


@functools.lru_cache(maxsize=1024)
def _background_picture(path: Path) -> np.ndarray:
    return images.resize(images.flatten(images.read(path)), 3 * IMAGE_SIZE // 2)


def _recolored(colors: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """Shuffles the colour channels, and changes the saturation and brightness, by five draws."""
    saturation, brightness = 0.3 + draws[0], 0.7 + 0.55 * draws[1]
    mixing = saturation * tf.one_hot(tf.argsort(draws[2:]), 3) + (1 - saturation) / 3
    mixed = tf.reshape(colors, [-1, 3]) @ (brightness * mixing)
    return tf.reshape(tf.clip_by_value(mixed, 0, 1), colors.shape)


def _angles(camera: tf.Tensor) -> tf.Tensor:
    """`Cameras.elevation`, `fov` and `roll`, of a camera's vector."""
    pose, focal = tf.reshape(camera[:12], [3, 4]), camera[12]
    elevation = tf.atan2(pose[2, 3], tf.norm(pose[:2, 3]))
    angles = [elevation, 2 * tf.atan(0.5 / focal), tf.atan2(pose[2, 0], pose[2, 1])]
    return tf.stack(angles) * (180 / np.pi)
