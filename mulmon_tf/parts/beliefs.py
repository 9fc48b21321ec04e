"""Gaussian slots. A belief λ is [batch, slots, 2 z_dims]: means, then log-variances."""

import keras
import tensorflow as tf
from tensorflow_probability import distributions as tfd


def distribution(belief: tf.Tensor) -> tfd.Normal:
    """N(z; λ), with each entry of z on its own."""
    mean, log_variance = tf.split(belief, 2, axis=-1)
    return tfd.Normal(mean, tf.exp(log_variance / 2))


def posterior(belief: tf.Tensor) -> tfd.MultivariateNormalDiag:
    """N(z; λ), with each slot's latent as one event."""
    entries = distribution(belief)
    return tfd.MultivariateNormalDiag(entries.loc, entries.scale)


def sample(belief: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """z ~ N(z; λ), reparameterised. The noise is an input, so that any device draws the same z."""
    entries = distribution(belief)
    return entries.loc + entries.scale * noise


def exact_divergence(belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    """The KL divergence of each slot, in closed form: [batch, slots]."""
    return tf.reduce_sum(tfd.kl_divergence(distribution(belief), distribution(prior)), -1)


def sampled_divergence(belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    """The same, estimated at the one sample `latents`."""
    log_ratio = distribution(belief).log_prob(latents) - distribution(prior).log_prob(latents)
    return tf.reduce_sum(log_ratio, -1)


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
