"""p(x | z, v): at each pixel, a mixture of the slots' Gaussians, weighted by their masks.

The refiner also needs each component's density, which `tfd.MixtureSameFamily` would compute anew.
"""

import dataclasses

import tensorflow as tf
from tensorflow_probability import distributions as tfd

from mulmon_tf.parts.interfaces import Decoded, Fit


def log_density(image: tf.Tensor, mean: tf.Tensor, stddev: float | tf.Tensor) -> tf.Tensor:
    """log N(x; μ, σ²) of each element. Centring first spares the gradient a pass over the maps."""
    return tfd.Normal(tf.zeros([], mean.dtype), tf.cast(stddev, mean.dtype)).log_prob(mean - image)


@dataclasses.dataclass(frozen=True)
class PixelMixture:
    """Σ_k m_k N(x; μ_xk, σ²I): one slot accounts for all three channels of a pixel."""

    stddev: float

    def __call__(self, decoded: Decoded, image: tf.Tensor) -> Fit:
        channels = log_density(image[:, None], decoded.colors, self.stddev)
        slots = tf.reduce_sum(channels, 2, keepdims=True)
        weighted = tf.math.log(decoded.masks + 1e-12) + slots
        return Fit(tf.reduce_logsumexp(weighted, 1, keepdims=True), slots)


@dataclasses.dataclass(frozen=True)
class MixtureAndBlend:
    """The mean of two log-likelihoods: `PixelMixture`'s, and that of N(x; Σ_k m_k μ_xk, σ²I).

    A pixel on an outline has a blend of two colours. The mixture alone gives it whole to the slot
    that can draw that blend, so objects grow. The blend alone lets slots be see-through.
    """

    stddev: float

    def __call__(self, decoded: Decoded, image: tf.Tensor) -> Fit:
        mixture = PixelMixture(self.stddev)(decoded, image)
        blend = tf.reduce_sum(log_density(image, decoded.image(), self.stddev), 1, keepdims=True)
        return Fit((mixture.pixels + blend[:, None]) / 2, mixture.slots)


@dataclasses.dataclass(frozen=True)
class ChannelMixture:
    """The authors' code: a mixture for each channel on its own, with weights m_k + 10⁻⁶."""

    stddev: float

    def __call__(self, decoded: Decoded, image: tf.Tensor) -> Fit:
        slots = log_density(image[:, None], decoded.colors, self.stddev)
        pixels = tf.reduce_logsumexp(tf.math.log(decoded.masks + 1e-6) + slots, 1, keepdims=True)
        return Fit(tf.reduce_sum(pixels, 2, keepdims=True), tf.reduce_sum(slots, 2, keepdims=True))
