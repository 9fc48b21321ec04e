"""The image feature network: the left of the supplement's figure 7."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf


class NormalizedUnit(keras.layers.Layer):
    """A linear layer, batch norm and ReLU."""

    def __init__(self, linear: keras.layers.Layer) -> None:
        super().__init__()
        self.linear, self.norm = linear, keras.layers.BatchNormalization()

    def call(self, maps: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.nn.relu(self.norm(self.linear(maps), training=training))


class FeatureNetwork(keras.layers.Layer):
    """x_i: each level enlarges the one before, joins the encoder's map, and mixes the channels.

    Args:
        channels: Of each level, from the side 4 up.
    """

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.levels = [NormalizedUnit(keras.layers.Conv2D(n, 1, use_bias=False)) for n in channels]

    def call(self, taps: Sequence[tf.Tensor], training: bool = False) -> list[tf.Tensor]:
        """Takes the encoder's maps, coarsest first, and then the picture itself."""
        features: list[tf.Tensor] = []
        for level, unit in enumerate(self.levels):
            inputs = [*map(_doubled, features[-1:]), *taps[level : level + 1]]
            features.append(unit(tf.concat(inputs, -1), training=training))
        return features


def resampled(images: tf.Tensor, size: int) -> tf.Tensor:
    """Resizes square pictures bilinearly, with antialiasing, in a way that XLA can compile."""
    old = images.shape[1]
    if old == size:
        return images
    offsets = (np.arange(size)[:, None] + 0.5) * old / size - 0.5 - np.arange(old)
    weights = np.maximum(1 - np.abs(offsets) / max(old / size, 1), 0).astype(np.float32)
    weights /= weights.sum(1, keepdims=True)
    return tf.einsum("xj,byjc->byxc", weights, tf.einsum("yi,bijc->byjc", weights, images))


def _doubled(maps: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.image.resize(maps, [2 * maps.shape[1], 2 * maps.shape[2]]), maps.dtype)
