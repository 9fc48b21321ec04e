"""IGE-Net's inner loop: gradient descent on the energy, through which training differentiates."""

from collections.abc import Callable

import keras
import tensorflow as tf
from jaxtyping import Float

Logits = Float[tf.Tensor, "batch row column depth"]
OfLogits = Callable[[Logits], tf.Tensor]


class InnerLoop(keras.layers.Layer):
    """Momentum descent with element-wise clipping, whose rate, momentum and clip are learned."""

    def __init__(self, num_steps: int, rate: float = 1.0, clip: float = 1.0) -> None:
        super().__init__()
        self.num_steps = num_steps
        self.rate, self.momentum, self.clip = (
            self.add_weight((), keras.initializers.Constant(start), autocast=False)
            for start in (rate, 0.1, clip)
        )
        self.built = True

    def descend(self, energy: OfLogits, logits: Logits, fused: bool = False) -> list[Logits]:
        """Returns the initial logits, and those after each step.

        Args:
            energy: A scalar function of the logits.
            logits: The initial estimate.
            fused: Compiles each update with XLA. Training gains from that, but an export must
                also run where there is no compiler.
        """

        def gradient(logits: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(logits)
                value = energy(logits)
            return tape.gradient(value, logits)

        return self.follow(gradient, logits, fused)

    def follow(self, gradient: OfLogits, logits: Logits, fused: bool = False) -> list[Logits]:
        """`descend`, given the energy's gradient."""
        step = _fused_step if fused else _step
        learned = [*map(tf.convert_to_tensor, (self.rate, self.momentum)), tf.abs(self.clip)]
        estimates, velocity = [logits], tf.zeros([], logits.dtype)
        for _ in range(self.num_steps):
            logits, velocity = step(logits, velocity, gradient(logits), *learned)
            estimates.append(logits)
        return estimates


def _step(
    logits: tf.Tensor,
    velocity: tf.Tensor,
    gradient: tf.Tensor,
    rate: tf.Tensor,
    momentum: tf.Tensor,
    clip: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the new logits and velocity."""
    velocity = momentum * velocity + tf.maximum(tf.minimum(gradient, clip), -clip)
    return logits - rate * velocity, velocity


_compiled_step = tf.function(_step, jit_compile=True, autograph=False)


@tf.function(jit_compile=True, autograph=False)
def _step_gradients(inputs: list[tf.Tensor], upstream: list[tf.Tensor]) -> list[tf.Tensor]:
    """The backward pass of `_step`. Automatic differentiation takes nearly twice as long."""
    (_, velocity, gradient, rate, momentum, clip), (d_logits, d_velocity) = inputs, upstream
    clipped = tf.maximum(tf.minimum(gradient, clip), -clip)
    d_velocity -= rate * d_logits
    d_gradient = d_velocity * tf.cast(tf.abs(gradient) <= clip, gradient.dtype)
    return [
        d_logits,
        momentum * (d_velocity if velocity.shape.rank else tf.reduce_sum(d_velocity)),
        d_gradient,
        -tf.reduce_sum(d_logits * (momentum * velocity + clipped)),
        tf.reduce_sum(d_velocity * velocity),
        tf.reduce_sum((d_velocity - d_gradient) * tf.sign(gradient)),
    ]


@tf.custom_gradient
def _fused_step(*inputs: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], Callable[..., list[tf.Tensor]]]:
    """`_step`, in one pass over the grids each way."""
    outputs = _compiled_step(*map(tf.stop_gradient, inputs))
    return outputs, lambda *upstream: _step_gradients(list(inputs), list(upstream))
