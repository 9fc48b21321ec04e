"""Training examples for MulMON: some views of a scene, in a random order."""

import dataclasses

import numpy as np
import tensorflow as tf

from data_pipelines.records import order
from data_pipelines.scene import SceneSource


@dataclasses.dataclass(frozen=True)
class SceneExamples:
    """Maps a dataset of (step, ordinal) to one of examples.

    An example has `images` [views, size, size, 3] in 0..1, `viewpoints` [views, viewpoint size],
    `step`, and `num_observed`, which is the same throughout a step. Masks and factors never
    reach it.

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
        return order.load_examples(places, self._load)

    def batches(self, batch_size: int) -> tf.data.Dataset:
        """Endless batches, for Keras's `fit`."""
        return order.batches(self, batch_size)

    def _load(self, step: int, ordinal: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng([self.seed, 1, ordinal])
        scene = self.source.read(
            order.shuffled_index(self.seed, ordinal, len(self.source)),
            lambda count: np.resize(random.permutation(count), self.num_views),
            self.size,
            pictures_only=True,
        )
        least, most = self.num_observed
        observed = np.random.default_rng([self.seed, 2, step]).integers(least, most + 1)
        gains = 1 + self.exposure_jitter * (random.normal() + random.normal(size=3) / 2)
        return {
            "images": np.clip(scene.images * (gains / 255).astype(np.float32), 0, 1),
            "viewpoints": scene.encoded_viewpoints(self.encoding),
            "num_observed": np.array(observed, np.int32),
            "step": np.array(step, np.int32),
        }
