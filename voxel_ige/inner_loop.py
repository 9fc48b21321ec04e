"""IGE-Net's inner loop: gradient descent on the energy, through which training differentiates."""

from collections.abc import Callable

import keras
import tensorflow as tf


class InnerLoop(keras.layers.Layer):
    """Momentum descent with element-wise clipping, whose rate, momentum and clip are learned."""

    def __init__(self, num_steps: int, clip: float = 1.0) -> None:
        super().__init__()
        self.num_steps = num_steps
        self.rate, self.momentum, self.clip = (
            self.add_weight((), keras.initializers.Constant(start), autocast=False)
            for start in (1.0, 0.1, clip)
        )
        self.built = True

    def descend(
        self, energy: Callable[[tf.Tensor], tf.Tensor], logits: tf.Tensor
    ) -> list[tf.Tensor]:
        """Returns the initial logits, and those after each step."""

        def gradient(logits: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(logits)
                value = energy(logits)
            return tape.gradient(value, logits)

        return self.follow(gradient, logits)

    def follow(
        self, gradient: Callable[[tf.Tensor], tf.Tensor], logits: tf.Tensor
    ) -> list[tf.Tensor]:
        """`descend`, given the energy's gradient."""
        estimates, velocity, limit = [logits], tf.zeros([], logits.dtype), tf.abs(self.clip)
        for _ in range(self.num_steps):
            clipped = tf.maximum(tf.minimum(gradient(logits), limit), -limit)
            velocity = velocity * self.momentum + clipped
            logits = logits - velocity * self.rate
            estimates.append(logits)
        return estimates
