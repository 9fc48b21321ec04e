"""The initial estimate (figure 7, right), and the baseline decoder (figure 8)."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from run_harness.internals import is_compiled_by_xla
from voxel_ige.networks.features import NormalizedUnit

_FIRST_LOGIT = -2.0  # Most of a grid is empty.


class FeatureSeed(keras.layers.Layer):
    """Projects each place in the 4² map to a column of four cells."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._channels = channels
        self.projection = NormalizedUnit(keras.layers.Conv2D(4 * channels, 1, use_bias=False))

    def call(self, maps: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.reshape(self.projection(maps, training=training), [-1, 4, 4, 4, self._channels])


class EmbeddingSeed(keras.layers.Layer):
    """The baseline: a dense layer on the pooled map gives a piece for each axis, to be added."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._channels = channels
        self.dense = keras.layers.Dense(3 * 4 * channels)

    def call(self, maps: tf.Tensor, training: bool = False) -> tf.Tensor:
        pieces = tf.reshape(self.dense(tf.reduce_mean(maps, [1, 2])), [-1, 3, 4, self._channels])
        rows, columns, depths = tf.unstack(pieces, axis=1)
        return rows[:, :, None, None] + columns[:, None, :, None] + depths[:, None, None, :]


class Doubling(keras.layers.Conv3DTranspose):
    """A 4³ transposed convolution of stride 2, computed as one 2D convolution.

    Each of the eight cells of an output block depends on 2³ input cells, so this is a 2³
    convolution with eight times the channels. On a CPU, TensorFlow's own 3D kernel is quicker only
    for wide layers in bfloat16, and under XLA it is a hundred times slower.
    """

    def __init__(self, channels: int, **options: object) -> None:
        super().__init__(channels, 4, 2, "same", **options)

    def call(self, cells: tf.Tensor) -> tf.Tensor:
        if cells.dtype == tf.bfloat16 and self.filters >= 16 and not is_compiled_by_xla():
            return super().call(cells)
        size, inputs = cells.shape[1] + 1, cells.shape[-1]
        # Along each axis, the kernel's four taps are (which neighbour, place in the block).
        kernel = tf.reverse(tf.reshape(self.kernel, [2] * 6 + [self.filters, inputs]), [0, 2, 4])
        kernel = tf.reshape(tf.transpose(kernel, [2, 4, 0, 7, 1, 3, 5, 6]), [2, 2, 2 * inputs, -1])
        rims = ([[0, 0], rows, [1, 1], [1, 1], [0, 0]] for rows in ([1, 0], [0, 1]))
        pairs = tf.concat([tf.pad(cells, rim) for rim in rims], -1)
        blocks = tf.nn.conv2d(tf.reshape(pairs, [-1, *pairs.shape[2:]]), kernel, 1, "VALID")
        blocks = tf.reshape(blocks, [-1, size, size, size, 2, 2, 2 * self.filters])
        in_order = tf.transpose(blocks, [0, 1, 4, 2, 5, 3, 6])
        doubled = tf.reshape(in_order, [-1, *[2 * size] * 3, self.filters])
        # Python's slice syntax has a gradient that would take a third of a training step.
        cropped = tf.slice(doubled, [0, 1, 1, 1, 0], [-1, *[2 * size - 2] * 3, -1])
        return cropped + self.bias if self.use_bias else cropped


class Estimator(keras.layers.Layer):
    """Doubles a 4³ seed with transposed convolutions, the last of which gives one logit a cell.

    Args:
        seed: Turns the encoder's coarsest map into 4³ cells.
        channels: After each doubling but the last.
    """

    def __init__(self, seed: keras.layers.Layer, channels: Sequence[int]) -> None:
        super().__init__()
        self.seed = seed
        self.doublings = [NormalizedUnit(Doubling(count, use_bias=False)) for count in channels]
        self.head = Doubling(1, bias_initializer=keras.initializers.Constant(_FIRST_LOGIT))

    def cells(self, maps: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The last hidden layer, at half the resolution."""
        cells = self.seed(maps, training=training)
        for doubling in self.doublings:
            cells = doubling(cells, training=training)
        return cells

    def call(self, maps: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.head(self.cells(maps, training))[..., 0]
