"""Gaussian slots. A belief λ is [batch, slots, 2 z_dims]: means, then log-variances."""

from typing import Any

import keras
import tensorflow as tf
import tensorflow_probability as tfp

tfd = tfp.distributions


def distribution(belief: tf.Tensor) -> Any:
    """N(z; λ)."""
    mean, log_variance = tf.split(belief, 2, axis=-1)
    return tfd.Normal(mean, tf.exp(log_variance / 2))


def sample(belief: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """z ~ N(z; λ), from standard-normal noise."""
    gaussian = distribution(belief)
    return gaussian.loc + gaussian.scale * noise


def exact_divergence(belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    """The KL divergence of each slot, in closed form: [batch, slots]."""
    return tf.reduce_sum(tfd.kl_divergence(distribution(belief), distribution(prior)), -1)


def sampled_divergence(belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    """The same, estimated at the one sample `latents`."""
    ratio = distribution(belief).log_prob(latents) - distribution(prior).log_prob(latents)
    return tf.reduce_sum(ratio, -1)


class SharedPrior(keras.layers.Layer):
    """λ⁰, the same for every slot: N(0, I), or learned."""

    def __init__(self, latent_size: int, learned: bool) -> None:
        super().__init__(dtype="float32")
        self._size = 2 * latent_size
        start = keras.initializers.RandomNormal(-0.5, 1.0)
        self.belief = self.add_weight((self._size,), start) if learned else None

    def initial(self, num_slots: int) -> tf.Tensor:
        """The belief before any view: [slots, 2 z_dims]."""
        belief = tf.zeros(self._size) if self.belief is None else self.belief
        return tf.broadcast_to(belief, [num_slots, self._size])

    def record(self, belief: tf.Tensor) -> None:
        """Does nothing: λ⁰ alone gives this prior's random scenes."""

    def imagine(self, noise: tf.Tensor) -> tf.Tensor:
        """The latents of random scenes, from [scenes, slots, z_dims] noise."""
        return sample(self.initial(noise.shape[1]), noise)
