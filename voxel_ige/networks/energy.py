"""The learned energy: how badly a grid of logits agrees with a picture's features."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from voxel_ige.configs import ModelConfig


def softplus(values: tf.Tensor) -> tf.Tensor:
    """TensorFlow's own has no GPU kernel for bfloat16."""
    if values.dtype != tf.bfloat16:
        return tf.nn.softplus(values)
    return tf.cast(tf.nn.softplus(tf.cast(values, tf.float32)), values.dtype)


def softabs(values: tf.Tensor) -> tf.Tensor:
    """(softplus(x) + softplus(-x)) / 2, with one softplus."""
    return softplus(values) - values / 2


def pooled(logits: tf.Tensor, across: int, deep: int) -> tf.Tensor:
    """Averages [batch, row, column, depth] over blocks of across × across × deep cells."""
    _, rows, columns, depth = logits.shape
    if deep > 1:  # As a matrix product, whose first and second derivatives are as quick.
        means = np.repeat(np.eye(depth // deep), deep, axis=0) / deep
        logits = tf.reshape(logits, [-1, depth]) @ tf.constant(means, logits.dtype)
        logits = tf.reshape(logits, [-1, rows, columns, depth // deep])
    return tf.nn.avg_pool2d(logits, across, across, "VALID") if across > 1 else logits


class EnergyLevel(keras.layers.Layer):
    """A 2D network on one level's image features, with the pooled grid's depth as more channels.

    Its first convolution is kept in two parts, so that the features' is computed only once.
    """

    def __init__(self, config: ModelConfig, level: int) -> None:
        super().__init__()
        self.across = config.resolution // (4 * 2**level)
        self.deep = 2**level if config.pool_depth else 1
        hidden, output = config.channels(256 / 2**level), config.channels(128 / 2**level)
        start = keras.initializers.VarianceScaling(
            config.energy_init_scale**2, "fan_avg", "uniform"
        )
        self.from_features = keras.layers.Conv2D(hidden, 3, padding="same")
        self.from_grid = keras.layers.Conv2D(hidden, 3, padding="same", use_bias=False)
        # Softabs is flat at 0. With no bias, the energy's gradient would start as the square of
        # the small kernel, and the kernel's own gradient would vanish with it.
        self.last = keras.layers.Conv2D(
            output, 3, padding="same", kernel_initializer=start, bias_initializer="ones"
        )
        # Pooling divides a cell's gradient by the cells in its block, and each doubling of the
        # resolution halves the kernel's depth slices. This factor undoes both.
        self.scale = self.across**2 * self.deep * config.resolution / 32 / 8

    def call(self, grid: tf.Tensor, convolved_features: tf.Tensor) -> tf.Tensor:
        """Takes the pooled logits, and returns the terms whose sum times `scale` is the energy."""
        return softabs(self.last(softplus(self.from_grid(grid) + convolved_features)))


class Energy(keras.layers.Layer):
    """The sum of the levels, over the whole batch: no shape's gradient depends on another's."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.levels = [EnergyLevel(config, level) for level in range(config.num_levels)]
        self.built = True

    def given(self, features: Sequence[tf.Tensor]) -> Callable[[tf.Tensor], tf.Tensor]:
        """Returns the energy of these pictures, as a function of the logits."""
        convolved = [
            level.from_features(maps) for level, maps in zip(self.levels, features, strict=True)
        ]

        def energy(logits: tf.Tensor) -> tf.Tensor:
            total, grid, across = 0.0, logits, 1
            for level, maps in zip(self.levels[::-1], convolved[::-1], strict=True):
                grid, across = pooled(grid, level.across // across, 1), level.across
                terms = level(pooled(grid, 1, level.deep), maps)
                total += level.scale * tf.reduce_sum(tf.cast(terms, logits.dtype))
            return total

        return energy
