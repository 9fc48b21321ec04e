"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of Shampoo's preconditioner."""

import math
from typing import Any

import tensorflow as tf

from run_harness.internals import NOT_INLINED, adam_moments, variable_index
from run_harness.training.adam import Adam

_WIDEST = 600  # A longer side is not preconditioned: its eigenvectors would take too long.
_PERIOD = 20  # Steps between updates of the eigenbasis. The first few steps each have one.
_MATRIX, _NUMBER = tf.TensorSpec([None, None]), tf.TensorSpec([])


def _graph(*signature: tf.TensorSpec) -> Any:
    """One graph serves all kernels."""
    options = {"autograph": False, "experimental_attributes": NOT_INLINED}
    return tf.function(input_signature=signature, **options)


def _rotated(axes: tf.Tensor, matrix: tf.Tensor, back: bool = False) -> tf.Tensor:
    """Changes the basis of a matrix's rows, and transposes it. Empty `axes` change nothing."""
    return tf.cond(
        tf.size(axes) > 0,
        lambda: tf.matmul(matrix, axes, transpose_a=True, transpose_b=back),
        lambda: tf.transpose(matrix),
    )


@_graph(*[_MATRIX] * 5, _NUMBER, _NUMBER)
def _preconditioned(
    gradient: tf.Tensor,
    mean: tf.Tensor,
    square: tf.Tensor,
    left: tf.Tensor,
    right: tf.Tensor,
    decay: tf.Tensor,
    step: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Adam's direction for an unbiased `mean`, and the new mean `square` along the axes."""
    gradient, mean = (_rotated(right, _rotated(left, each)) for each in (gradient, mean))
    square = decay * square + (1 - decay) * tf.square(gradient)
    direction = mean / (tf.sqrt(square / (1 - decay**step)) + 1e-8)
    return _rotated(right, _rotated(left, direction, True), True), square


@_graph(*[_MATRIX] * 4, _NUMBER, _NUMBER)
def _update_eigenbasis(
    gradient: tf.Tensor,
    square: tf.Tensor,
    scatter: tf.Tensor,
    axes: tf.Tensor,
    decay: tf.Tensor,
    step: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Adds GGᵀ to the preconditioner `scatter`, and now and then finds its eigenvectors anew."""
    scatter = decay * scatter + tf.matmul(gradient, gradient, transpose_b=True)

    def changed() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        # In float32 the solver can fail on the many zeros that idle units leave.
        new = tf.cast(tf.linalg.eigh(tf.cast(scatter, tf.float64))[1], tf.float32)
        return tf.square(tf.matmul(new, axes, transpose_a=True)) @ square, scatter, new

    is_due = tf.logical_or(step < 4, step % _PERIOD == 0)
    return tf.cond(is_due, changed, lambda: (square, scatter, axes))


class Soap(Adam):
    """A kernel counts as a matrix with a column for each output, and a bias as one row."""

    def __init__(self, beta_2: float = 0.98, **kwargs: Any) -> None:
        super().__init__(beta_2=beta_2, **kwargs)

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self._scatters, self._axes = [], []
        for side in (side for variable in variables for side in _shape(variable)):
            shape = (side * (side <= _WIDEST),) * 2
            self._scatters.append(self.add_variable(shape, "zeros", "float32"))
            self._axes.append(self.add_variable(shape, "identity", "float32"))

    def descend(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        shape, first = _shape(variable), 2 * variable_index(self, variable)
        step, decay = tf.cast(self.iterations + 1, tf.float32), tf.constant(self.beta_2)
        means, squares = adam_moments(self, variable)
        self.assign_add(means, (1 - self.beta_1) * (gradient - means))
        gradient, mean, square = (tf.reshape(each, shape) for each in (gradient, means, squares))
        sides = list(zip(self._scatters, self._axes, strict=True))[first : first + 2]
        left, right = (tf.convert_to_tensor(axes) for _, axes in sides)
        mean /= 1 - self.beta_1**step
        direction, square = _preconditioned(gradient, mean, square, left, right, decay, step)
        self.assign_sub(variable, learning_rate * tf.reshape(direction, variable.shape))
        for stored in sides:
            if stored[0].shape[0]:
                old = map(tf.convert_to_tensor, stored)
                square, *new = _update_eigenbasis(gradient, square, *old, decay, step)
                for each, value in zip(stored, new, strict=True):
                    self.assign(each, value)
            gradient, square = tf.transpose(gradient), tf.transpose(square)
        self.assign(squares, tf.reshape(square, variable.shape))


def _shape(variable: Any) -> tuple[int, int]:
    return math.prod(variable.shape[:-1]), math.prod(variable.shape[-1:])
