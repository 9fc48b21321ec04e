"""Training examples for MulMON: some views of a scene, in a random order."""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from data_pipelines.records import order
from data_pipelines.records.graph_reader import GraphReader, Tensors, without_autograph
from data_pipelines.records.record_scenes import RecordScenes
from data_pipelines.scenes.collections import Subset
from data_pipelines.scenes.scene import SceneSource

_VIEWS, _OBSERVED, _GAINS = 1, 2, 3  # Streams of random numbers.


@dataclasses.dataclass(frozen=True)
class SceneExamples:
    """Maps a dataset of (step, ordinal) to one of examples.

    An example has `images` [views, size, size, 3] in 0..1, `viewpoints` [views, viewpoint size],
    `step`, and `num_observed`, which is the same throughout a step. Masks and factors never
    reach it. Our datasets and GQN's files are read by graph operations alone.

    Attributes:
        source: The scenes.
        encoding: The name of the viewpoint encoding.
        size: Side of the pictures.
        num_views: Views in an example. A scene that has fewer repeats some.
        num_observed: The least and the most views to observe.
        seed: Decides the order.
        exposure_jitter: Deviation of a random gain on each scene's brightness, and half of that
            on each colour channel's.
    """

    source: SceneSource
    encoding: str
    size: int
    num_views: int
    num_observed: tuple[int, int]
    seed: int = 0
    exposure_jitter: float = 0.0

    def __call__(self, places: tf.data.Dataset) -> tf.data.Dataset:
        read = self._graph_reader() or order.from_python(self._read_in_python)
        least, most = self.num_observed

        def example(step: tf.Tensor, ordinal: tf.Tensor) -> Tensors:
            views = read(order.shuffled_index(self.seed, ordinal, len(self.source)), ordinal)
            noise = tf.random.stateless_normal([4], order.key(self.seed, _GAINS, ordinal))
            gains = 1 + self.exposure_jitter * (noise[0] + noise[1:] / 2)
            step_key = order.key(self.seed, _OBSERVED, step)
            pictures = tf.reshape(tf.cast(views["images"], tf.float32), [-1, 3 * self.size])
            pictures = tf.clip_by_value(pictures * tf.tile(gains / 255, [self.size]), 0, 1)
            return {
                "images": tf.reshape(pictures, views["images"].shape),
                "viewpoints": views["viewpoints"],
                "num_observed": tf.random.stateless_uniform(
                    [], step_key, least, most + 1, tf.int32
                ),
                "step": tf.cast(step, tf.int32),
            }

        return order.in_parallel(places, example)

    def batches(self, batch_size: int) -> tf.data.Dataset:
        """Endless batches, for Keras's `fit`."""
        return order.batches(self, batch_size)

    def _graph_reader(self) -> Callable[[tf.Tensor, tf.Tensor], Tensors] | None:
        """Returns a function of a scene's index and the ordinal, if the source is of TFRecords."""
        subset = self.source if isinstance(self.source, Subset) else None
        source = subset.source if subset else self.source
        if not isinstance(source, RecordScenes):
            return None
        first = self.source.read(0, lambda _: [0], pictures_only=True)
        viewpoint_size = first.encoded_viewpoints(self.encoding).shape[-1]
        reader, kept = GraphReader(source.records), None
        if subset and subset.max_views:
            counts = map(source.num_views, subset.indices.tolist())
            rows = [subset.kept_views(*each) for each in enumerate(counts)]
            kept = tf.RaggedTensor.from_row_lengths(np.concatenate(rows), list(map(len, rows)))

        def read(index: tf.Tensor, ordinal: tf.Tensor) -> Tensors:
            def decode(record: tf.Tensor) -> Tensors:
                encoded, vectors = source.parse(record, self.encoding)
                views = tf.range(tf.size(encoded)) if kept is None else kept[index]
                ranks = tf.random.stateless_uniform(
                    tf.shape(views), order.key(self.seed, _VIEWS, ordinal)
                )
                turns = tf.range(self.num_views) % tf.size(views)
                views = tf.gather(views, tf.gather(tf.argsort(ranks), turns))
                pictures = tf.map_fn(
                    self._decoded, tf.gather(encoded, views), fn_output_signature=tf.uint8
                )
                vectors = tf.gather(vectors, views)
                return {
                    "images": tf.ensure_shape(pictures, [self.num_views, self.size, self.size, 3]),
                    "viewpoints": tf.ensure_shape(vectors, [self.num_views, viewpoint_size]),
                }

            number = tf.gather(subset.indices, index) if subset else index
            scene = reader.read(number, decode)
            is_finite = tf.reduce_all(tf.math.is_finite(scene["viewpoints"]))
            reader.require(is_finite, number, "has a camera that is not a number.")
            return scene

        return read

    @without_autograph
    def _decoded(self, contents: tf.Tensor) -> tf.Tensor:
        """A PNG's or a JPEG's central square, at `size`, as `images.resize` gives it."""
        picture = tf.io.decode_jpeg(contents, 3, dct_method="INTEGER_ACCURATE")

        def resized() -> tf.Tensor:
            side = tf.reduce_min(tf.shape(picture)[:2])
            square = tf.image.resize_with_crop_or_pad(picture, side, side)
            scaled = tf.image.resize(square, [self.size] * 2, "bicubic", antialias=True)
            return tf.saturate_cast(scaled + 0.5, tf.uint8)

        fits = tf.reduce_all(tf.shape(picture)[:2] == self.size)
        return tf.ensure_shape(tf.cond(fits, lambda: picture, resized), [self.size, self.size, 3])

    def _read_in_python(self, index: int, ordinal: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng([self.seed, _VIEWS, ordinal])
        scene = self.source.read(
            index,
            lambda count: np.resize(random.permutation(count), self.num_views),
            self.size,
            pictures_only=True,
        )
        return {"images": scene.images, "viewpoints": scene.encoded_viewpoints(self.encoding)}
