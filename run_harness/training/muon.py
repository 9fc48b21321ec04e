"""Muon (Jordan et al., 2024), for convolutions too. Keras's own takes only dense kernels."""

import functools
import math
from typing import Any

import tensorflow as tf

from run_harness.internals import NOT_INLINED, adam_moments, variable_index
from run_harness.training.adam import Adam

_NARROWEST = 8
_MOMENTUM = 0.9
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAMS_STEP = 0.2  # The usual root mean square of Adam's update, so that one rate suits both.
_USUAL_RMS = 0.1  # At this size of a kernel, `SphericalMuon` takes the step that `Muon` does.


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """Moves all of a tall matrix's singular values to about 1, by Newton-Schulz iteration.

    Each iteration multiplies by a polynomial in the Gram matrix, so all run on that small square.
    """
    a, b, c = _QUINTIC
    gram, factors = tf.matmul(matrix, matrix, transpose_a=True), []
    identity = tf.eye(tf.shape(gram)[0], dtype=gram.dtype)
    for _ in range(_ITERATIONS):
        factors.append(a * identity + b * gram + c * gram @ gram)
        gram = factors[-1] @ gram @ factors[-1]
    return matrix @ functools.reduce(tf.matmul, factors)


@tf.function(
    input_signature=[tf.TensorSpec([None, None])],
    autograph=False,
    experimental_attributes=NOT_INLINED,
)
def _direction(matrix: tf.Tensor) -> tf.Tensor:
    """One graph serves all kernels."""
    return orthogonalized(tf.math.l2_normalize(matrix, epsilon=1e-30))


class Muon(Adam):
    """Steps each kernel along its momentum, made orthogonal. All else is left to Adam."""

    def descend(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        rows, columns = math.prod(variable.shape[:-1]), math.prod(variable.shape[-1:])
        if min(rows, columns) < _NARROWEST:
            super().descend(gradient, variable, learning_rate)
            return
        momentum = adam_moments(self, variable)[0]
        self.assign_add(momentum, (1 - _MOMENTUM) * (gradient - momentum))
        ahead = tf.reshape(_MOMENTUM * momentum + (1 - _MOMENTUM) * gradient, [rows, columns])
        if rows < columns:
            direction = tf.transpose(_direction(tf.transpose(ahead)))
        else:
            direction = _direction(ahead)
        direction = tf.reshape(direction, variable.shape)
        self.assign_sub(
            variable, learning_rate * _ADAMS_STEP * max(rows, columns) ** 0.5 * direction
        )


class SphericalMuon(Muon):
    """Muon, which turns each regularized kernel by an angle that the rate sets, and keeps its norm.

    It is for networks in which batch norm makes the size of those kernels arbitrary. There an L2
    penalty only sets the effective rate (van Laarhoven, 2017), and under Muon sets it far too high.
    """

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        self._is_regularized = tuple(each.regularizer is not None for each in variables)

    def descend(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        if not self._is_regularized[variable_index(self, variable)]:
            super().descend(gradient, variable, learning_rate)
            return
        rms = _rms(variable)
        tangent = gradient - variable * (tf.reduce_mean(gradient * variable) / rms**2)
        super().descend(tangent, variable, learning_rate * rms / _USUAL_RMS)
        self.assign(variable, variable * (rms / _rms(variable)))


def _rms(values: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_mean(tf.square(values)) + 1e-20)
