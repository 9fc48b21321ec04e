"""Gaussian slots. A belief λ is [batch, slots, 2 z_dims]: means, then log-variances."""

import math
from typing import Any

import keras
import tensorflow as tf


def __getattr__(name: str) -> Any:
    """`tfd` is TensorFlow Probability's distributions, which take seconds to import."""
    if name != "tfd":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import tensorflow_probability as tfp

    return tfp.distributions


def distribution(belief: tf.Tensor) -> Any:
    """N(z; λ), as TensorFlow Probability has it."""
    mean, log_variance = tf.split(belief, 2, axis=-1)
    return __getattr__("tfd").Normal(mean, tf.exp(log_variance / 2))


def log_density(errors: tf.Tensor, stddev: float | tf.Tensor) -> tf.Tensor:
    """log N(errors; 0, σ²) of each element."""
    log_scale = tf.math.log(tf.cast(stddev * math.sqrt(2 * math.pi), errors.dtype))
    return tf.square(errors) * (-0.5 / stddev**2) - log_scale


def sample(belief: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """z ~ N(z; λ), from standard-normal noise."""
    mean, log_variance = tf.split(belief, 2, axis=-1)
    return mean + tf.exp(log_variance / 2) * noise


def exact_divergence(belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    """The KL divergence of each slot, in closed form: [batch, slots]."""
    shift, log_ratio = tf.split(belief - prior, 2, axis=-1)
    precision = tf.exp(-tf.split(prior, 2, axis=-1)[1])
    terms = tf.square(shift) * precision + tf.math.expm1(log_ratio) - log_ratio
    return tf.reduce_sum(terms, -1) / 2


def sampled_divergence(belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    """The same, estimated at the one sample `latents`."""

    def surprise(gaussian: tf.Tensor) -> tf.Tensor:
        mean, log_variance = tf.split(gaussian, 2, axis=-1)
        return tf.square(latents - mean) * tf.exp(-log_variance) + log_variance

    return tf.reduce_sum(surprise(prior) - surprise(belief), -1) / 2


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
