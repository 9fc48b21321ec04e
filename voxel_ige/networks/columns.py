"""Our lean networks, which learn the most for each second on a CPU.

The published estimator spends most of a step on 3D convolutions. Here the features do that work in
2D, and a pixel's features are decoded into its whole column of cells. No column depends on another,
so training can take a sample of them, and the same weights serve any resolution.
"""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from data_pipelines.geometry.frustum import interpolation
from voxel_ige.configs import ModelConfig
from voxel_ige.networks.energy import softabs
from voxel_ige.networks.features import NormalizedUnit

_CHANNELS = (256, 128, 96, 48, 48)  # Of the features, from the side 4 to 64.
_ESTIMATE_LEVEL = 2  # Side 16.
_KNOTS = 32  # A column is piecewise linear between this many depths.
_ENERGY_UNIT = 32.0
_FIRST_LOGIT = -4.0
_LOGIT_UNIT = 6.0  # Logits span some tens, and the layers work in ones.


def _resized(maps: tf.Tensor, side: int) -> tf.Tensor:
    if maps.shape[1] == side:
        return maps
    return tf.cast(tf.image.resize(maps, [side, side]), maps.dtype)


def _mixed(maps: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """A 1×1 convolution, as the one matrix product that it is."""
    flat = tf.reshape(maps, [-1, maps.shape[-1]]) @ tf.cast(matrix, maps.dtype)
    return tf.reshape(flat, [-1, *maps.shape[1:-1], matrix.shape[-1]])


class ResidualBlock(keras.layers.Layer):
    """Starts as the identity, so that a trained model can be given more of these."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = min(channels, 128)
        self.unit = NormalizedUnit(keras.layers.Conv2D(hidden, 3, padding="same", use_bias=False))
        self.last = keras.layers.Dense(channels, kernel_initializer="zeros")

    def call(self, maps: tf.Tensor, training: bool = False) -> tf.Tensor:
        return maps + self.last(self.unit(maps, training=training))


class OutlinedLevel(keras.layers.Layer):
    def __init__(self, side: int, channels: int, blocks: int = 0) -> None:
        super().__init__()
        self.side = side
        self.from_coarser = keras.layers.Dense(channels, use_bias=False) if side > 4 else None
        self.from_picture = keras.layers.Dense(channels, use_bias=side > 32)
        if side <= 32:
            self.places = self.add_weight((side * side * channels,), "zeros")
            self.norm = keras.layers.BatchNormalization()
            convolution = keras.layers.Conv2D(channels, 3, padding="same", use_bias=False)
            self.residual = NormalizedUnit(convolution)
        self.blocks = [ResidualBlock(channels) for _ in range(blocks if side <= 16 else 0)]

    def call(self, seen: tf.Tensor, coarser: tf.Tensor | None, training: bool = False) -> tf.Tensor:
        maps = self.from_picture(seen)
        if self.from_coarser is not None:
            maps += _resized(self.from_coarser(coarser), self.side)
        if self.side > 32:
            return tf.nn.relu(maps)
        places = tf.reshape(self.places, maps.shape[1:])
        maps = tf.nn.relu(self.norm(maps, training=training) + places)
        maps += self.residual(maps, training=training)
        for block in self.blocks:
            maps = block(maps, training=training)
        return maps


class OutlinedFeatures(keras.layers.Layer):
    """Figure 7's feature network, in which each level also sees the object's outline.

    An encoder that has learned to classify forgets where exactly an edge is. The levels up to the
    side 32 also learn a bias for each place, and end with a residual 3×3 convolution.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.resolution = config.resolution
        self.levels = [
            OutlinedLevel(4 * 2**level, config.channels(channels), config.feature_blocks)
            for level, channels in enumerate(_CHANNELS)
        ]

    def call(
        self, taps: Sequence[tf.Tensor], tokens: tf.Tensor | None = None, training: bool = False
    ) -> list[tf.Tensor]:
        """Takes the encoder's maps, coarsest first, and then the picture itself.

        DINOv2's `tokens` join the levels that are no finer than they are. The last level is
        returned at the grid's side.
        """
        *maps, picture = taps
        outline = tf.minimum(12 * (1 - tf.reduce_min(picture, -1, keepdims=True)), 1) * 4 - 2
        features: list[tf.Tensor] = []
        for level, unit in enumerate(self.levels):
            seen = [maps[level], _in_blocks(outline, unit.side)]
            if tokens is not None and (block := tokens.shape[1] // unit.side):
                seen.append(tf.nn.avg_pool2d(tokens, block, block, "VALID"))
            coarser = features[-1] if features else None
            features.append(unit(tf.concat(seen, -1), coarser, training=training))
        return [*features[:-1], _resized(features[-1], self.resolution)]


def _in_blocks(maps: tf.Tensor, side: int) -> tf.Tensor:
    """Brings maps to a side, with up to 4 × 4 samples of each place as channels."""
    block = maps.shape[1] // side
    if block > 4:
        maps = tf.nn.avg_pool2d(maps, block // 4, block // 4, "VALID")
    return tf.nn.space_to_depth(maps, min(block, 4))


class ColumnEstimator(keras.layers.Layer):
    """The initial estimate: 16² columns of logits, interpolated to the grid."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.resolution = config.resolution
        self.hidden = keras.layers.Dense(config.channels(192), "relu")
        self.head = keras.layers.Dense(_KNOTS, kernel_initializer="zeros")

    def call(self, features: Sequence[tf.Tensor], training: bool = False) -> tf.Tensor:
        knots = _FIRST_LOGIT + _LOGIT_UNIT * self.head(self.hidden(features[_ESTIMATE_LEVEL]))
        between = interpolation(_KNOTS, self.resolution)
        columns = _mixed(tf.cast(knots, self.variable_dtype), between)
        return _resized(columns, self.resolution)


class ColumnEnergy(keras.layers.Layer):
    """The published energy's finest level alone, with 1×1 kernels that are smooth in depth."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        hidden, output = config.channels(64), config.channels(32)
        start = keras.initializers.VarianceScaling(
            config.energy_init_scale**2, "fan_avg", "uniform"
        )
        self.from_features = keras.layers.Dense(hidden)
        self.from_grid = self.add_weight((_KNOTS, hidden), "glorot_uniform")
        self.last = self.add_weight((hidden, output), start)
        self.bias = self.add_weight((output,), "zeros")
        # With these two factors, a cell's gradient is the same at any resolution.
        cells = config.resolution / _KNOTS
        self._to_knots = interpolation(_KNOTS, config.resolution).T / cells / _LOGIT_UNIT
        self._scale = _ENERGY_UNIT * cells
        self.built = True

    def given(self, features: Sequence[tf.Tensor]) -> Callable[[tf.Tensor], tf.Tensor]:
        """Returns the energy of these pictures, as a function of the logits."""
        dtype = self.variable_dtype
        seen = tf.cast(self.from_features(features[-1]), dtype)
        kernel = tf.matmul(tf.cast(self._to_knots, dtype), self.from_grid)

        def energy(logits: tf.Tensor) -> tf.Tensor:
            hidden = tf.nn.softplus(_mixed(logits, kernel) + seen)
            return self._scale * tf.reduce_sum(softabs(_mixed(hidden, self.last) + self.bias))

        return energy


def sampled(grid: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """Takes one column of each 2 × 2 in [batch, n, n, depth], by the signs of the noise."""
    side = grid.shape[1]
    corners = 2 * np.moveaxis(np.indices([side // 2] * 2, np.int32), 0, -1)
    places = corners + tf.cast(noise > 0, tf.int32)
    columns = tf.reshape(grid, [-1, side * side, grid.shape[-1]])
    return tf.gather(columns, places[..., 0] * side + places[..., 1], batch_dims=1)
