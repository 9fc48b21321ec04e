"""Adam, in one operation for each variable."""

from typing import Any

import keras
import tensorflow as tf

from run_harness.internals import adam_moments, variable_index


class Adam(keras.optimizers.Adam):
    """Has the state and the update of Keras's own, whose many operations are slow to trace."""

    #: For each variable that the optimizer is built for, a factor on the learning rate.
    rate_factors: tuple[float, ...] = ()

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        step = tf.cast(self.iterations + 1, tf.float32)
        betas = {"beta1": tf.constant(self.beta_1), "beta2": tf.constant(self.beta_2)}
        powers = {f"{name}_power": beta**step for name, beta in betas.items()}
        constants = {**betas, **powers, "epsilon": tf.constant(self.epsilon)}
        self._constants = lambda: constants  # Keras would track a dict, and try to save it.
        super().apply(grads, trainable_variables)

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        factor = self.rate_factors[variable_index(self, variable)] if self.rate_factors else 1
        self.descend(gradient, variable, learning_rate if factor == 1 else factor * learning_rate)

    def descend(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        """Updates one variable, at its own rate."""
        if self.amsgrad or variable.dtype != tf.float32:
            super().update_step(gradient, variable, learning_rate)
            return
        mean, square = (each.value.handle for each in adam_moments(self, variable))
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=mean,
            v=square,
            lr=learning_rate,
            grad=gradient,
            **self._constants(),
        )
