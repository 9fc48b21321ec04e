"""The image feature network: the left of the supplement's figure 7."""

from collections.abc import Sequence

import keras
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


def _doubled(maps: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.image.resize(maps, [2 * maps.shape[1], 2 * maps.shape[2]]), maps.dtype)
