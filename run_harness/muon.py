"""Muon (Jordan et al., 2024), for convolutions too. Keras's own takes only dense kernels."""

import functools
import math
from typing import Any

import keras
import tensorflow as tf

from run_harness.internals import adam_moments

_NARROWEST = 8
_MOMENTUM = 0.9
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAMS_STEP = 0.2  # The usual root mean square of Adam's update, so that one rate suits both.


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """Moves all of a tall matrix's singular values to about 1, by Newton-Schulz iteration.

    Each iteration multiplies by a polynomial in the Gram matrix, so all run on that small square.
    """
    a, b, c = _QUINTIC
    gram, factors = tf.matmul(matrix, matrix, transpose_a=True), []
    for _ in range(_ITERATIONS):
        factors.append(a * tf.eye(gram.shape[0], dtype=gram.dtype) + b * gram + c * gram @ gram)
        gram = factors[-1] @ gram @ factors[-1]
    return matrix @ functools.reduce(tf.matmul, factors)


class Muon(keras.optimizers.Adam):
    """Steps each kernel along its momentum, made orthogonal. All else is left to Adam."""

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        rows, columns = math.prod(variable.shape[:-1]), math.prod(variable.shape[-1:])
        if min(rows, columns) < _NARROWEST:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = adam_moments(self, variable)[0]
        self.assign_add(momentum, (1 - _MOMENTUM) * (gradient - momentum))
        ahead = tf.reshape(_MOMENTUM * momentum + (1 - _MOMENTUM) * gradient, [rows, columns])
        ahead = tf.math.l2_normalize(ahead, epsilon=1e-30)
        if rows < columns:
            direction = tf.transpose(orthogonalized(tf.transpose(ahead)))
        else:
            direction = orthogonalized(ahead)
        direction = tf.reshape(direction, variable.shape)
        self.assign_sub(
            variable, learning_rate * _ADAMS_STEP * max(rows, columns) ** 0.5 * direction
        )
