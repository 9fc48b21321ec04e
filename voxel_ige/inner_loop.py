"""IGE-Net's inner loop: gradient descent on the energy, through which training differentiates."""

from collections.abc import Callable

import keras
import tensorflow as tf


class InnerLoop(keras.layers.Layer):
    """Momentum descent with element-wise clipping, whose rate, momentum and clip are learned."""

    def __init__(self, num_steps: int) -> None:
        super().__init__()
        self.num_steps = num_steps
        self.rate, self.momentum, self.clip = (
            self.add_weight((), keras.initializers.Constant(start), autocast=False)
            for start in (1.0, 0.1, 1.0)
        )
        self.built = True

    def descend(
        self, energy: Callable[[tf.Tensor], tf.Tensor], logits: tf.Tensor
    ) -> list[tf.Tensor]:
        """Returns the initial logits, and those after each step."""
        estimates, velocity, limit = [logits], tf.zeros([], logits.dtype), tf.abs(self.clip)
        for _ in range(self.num_steps):
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(logits)
                value = energy(logits)
            gradient = tape.gradient(value, logits)
            velocity = velocity * self.momentum + tf.maximum(tf.minimum(gradient, limit), -limit)
            logits = logits - velocity * self.rate
            estimates.append(logits)
        return estimates
