"""Losses and scores of frustum grids [batch, row, column, depth], one for each shape.

`weights` are [batch, depth]: the volume of a cell in each slice.
"""

import tensorflow as tf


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
