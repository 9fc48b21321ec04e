"""What the latents of real scenes are like, for drawing random ones."""

import keras
import numpy as np
import tensorflow as tf

_MOMENTUM = 0.99


class RunningGaussian(keras.layers.Layer):
    """A Gaussian with a full covariance, fitted to the latents that training has lately found.

    It takes no part in the loss. Before it has counted anything, it is N(0, I).
    """

    def __init__(self, latent_size: int) -> None:
        super().__init__(dtype="float32")
        self._side = latent_size + 1
        # The running mean of [1, z]ᵀ[1, z]. It is flat, so that packing keeps all its bits.
        start = 1e-4 * np.eye(self._side, dtype=np.float32).ravel()
        self.moments = self.add_weight(start.shape, start, trainable=False)
        self.built = True

    def count(self, latents: tf.Tensor, weights: tf.Tensor) -> None:
        """Takes in [batch, slots, z_dims] latents, with [batch, slots, 1] weights."""
        rows = tf.concat([tf.ones_like(weights), latents], -1)
        moments = tf.reduce_mean(tf.matmul(weights * rows, rows, transpose_a=True), 0)
        moments = tf.stop_gradient(tf.reshape(moments, [-1]))
        self.moments.assign(_MOMENTUM * self.moments + (1 - _MOMENTUM) * moments)

    def draw(self, noise: np.ndarray) -> np.ndarray:
        """Turns [..., z_dims] standard-normal noise into latents."""
        moments = self.moments.numpy().astype(float).reshape(self._side, -1)
        moments /= moments[0, 0]
        mean = moments[0, 1:]
        covariance = moments[1:, 1:] - np.outer(mean, mean) + 1e-3 * np.eye(len(mean))
        return (mean + noise @ np.linalg.cholesky(covariance).T).astype(np.float32)
