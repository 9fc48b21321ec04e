"""Losses and scores of frustum grids [batch, row, column, depth], one for each shape.

`weights` are [batch, depth]: the volume of a cell in each slice.
"""

from collections.abc import Callable

import tensorflow as tf

_FEWEST_CELLS = 0.01  # Of the grid. A sliver's loss would otherwise drown the rest of its batch.


def _volume(cells: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.reduce_sum(cells, [1, 2]) * weights, -1)


def continuous_iou(truth: tf.Tensor, probabilities: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Σ w y p / Σ w (y + (1 - y) p). Two empty grids agree fully."""
    if truth.shape[1:] != probabilities.shape[1:]:
        raise ValueError(f"The grids differ in shape: {truth.shape}, {probabilities.shape}.")
    truth = tf.cast(truth, probabilities.dtype)
    both = _volume(truth * probabilities, weights)
    either = _volume(truth, weights) + _volume(probabilities, weights) - both
    return 1 - tf.math.divide_no_nan(either - both, either)


def iou(truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The volume-weighted IoU of the cells whose logit is above 0."""
    return continuous_iou(truth, tf.cast(logits > 0, weights.dtype), weights)


def balanced_cross_entropy(
    truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor, balance: float
) -> tf.Tensor:
    """The mean cross entropy, in which occupied cells weigh α and empty ones 1 - α."""
    occupied, empty = balance * tf.nn.softplus(-logits), (1 - balance) * tf.nn.softplus(logits)
    return _volume(tf.where(truth, occupied, empty), weights) / logits.shape[1:].num_elements()


def iou_and_cross_entropy(
    truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor, entropy_weight: float
) -> tf.Tensor:
    """One minus the continuous IoU, plus a share of the cross entropy for each occupied cell.

    The IoU alone drives logits so far out that a wrong cell gets no gradient. The cross entropy
    keeps them log-odds, which several views can add up.
    """

    @tf.custom_gradient
    def loss(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        logits = tf.stop_gradient(logits)  # Or the tape would keep every intermediate grid.
        full, both, predicted = _volumes(truth, logits, weights)
        either = full + predicted - both + 1e-6
        per_cell = entropy_weight / (full + _FEWEST_CELLS * logits.shape[1:].num_elements())
        entropy = _cross_entropy(truth, logits, weights) if entropy_weight else 0.0

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            factors = [-1 / either, both / either**2, per_cell]
            return _slopes(truth, logits, weights, *(upstream * each for each in factors))

        return 1 - both / either + per_cell * entropy, gradient

    return loss(logits)


# Left to automatic differentiation, the loss would take a quarter of a step on a CPU.
@tf.function(jit_compile=True, autograph=False)
def _volumes(truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> list[tf.Tensor]:
    y, p = tf.cast(truth, logits.dtype), tf.sigmoid(logits)
    return [_volume(cells, weights) for cells in (y, y * p, p)]


@tf.function(jit_compile=True, autograph=False)
def _cross_entropy(truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return -_volume(tf.math.log(tf.sigmoid(tf.where(truth, logits, -logits)) + 1e-30), weights)


@tf.function(jit_compile=True, autograph=False)
def _slopes(
    truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor, *factors: tf.Tensor
) -> tf.Tensor:
    if_full, if_empty, of_entropy = (each[:, None, None, None] for each in factors)
    p = tf.sigmoid(logits)
    of_iou = p * (1 - p) * tf.where(truth, if_full, if_empty)
    return weights[:, None, None] * (of_iou + of_entropy * (p - tf.cast(truth, p.dtype)))
