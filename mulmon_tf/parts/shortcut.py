"""Saves training a second pass back through the decoder, which the inner loop has just made."""

from collections.abc import Sequence

import tensorflow as tf


def linearized(
    loss: tf.Tensor, latents: tf.Tensor, weights: Sequence[tf.Variable], slopes: Sequence[tf.Tensor]
) -> tf.Tensor:
    """A stand-in for each scene's loss, with the same value and first derivatives.

    Args:
        loss: [batch]. Its scenes must all weigh the same in what is minimised.
        latents: [batch, slots, z_dims].
        weights: All else that the loss depends on.
        slopes: The gradients of its sum, for the latents and then for each weight.
    """

    def change(value: tf.Tensor, slope: tf.Tensor) -> tf.Tensor:
        return tf.stop_gradient(slope) * (value - tf.stop_gradient(value))

    shared = [tf.reduce_sum(change(*pair)) for pair in zip(weights, slopes[1:], strict=True)]
    own = tf.reduce_sum(change(latents, slopes[0]), [1, 2])
    return tf.stop_gradient(loss) + own + tf.add_n(shared) / tf.cast(tf.size(loss), tf.float32)
