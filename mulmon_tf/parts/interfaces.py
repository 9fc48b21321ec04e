"""What the parts hand to each other."""

from typing import Any, NamedTuple, Protocol

import tensorflow as tf
from jaxtyping import Float

# λ: the means of the slots' latents, then their log-variances.
Belief = Float[tf.Tensor, "batch slots 2*z_dims"]


class Prior(Protocol):
    """What a variant believes before any view.

    If its beliefs are not diagonal, its `posterior(belief)` gives them as a TFP distribution.
    """

    def initial(self, num_slots: int) -> tf.Tensor:
        """λ⁰: [slots, 2 z_dims]."""

    def record(self, belief: tf.Tensor) -> None:
        """Takes note of the beliefs that a training step arrived at."""

    def imagine(self, noise: tf.Tensor) -> tf.Tensor:
        """The latents of random scenes, from [scenes, slots, z_dims] noise."""


class Pixels(NamedTuple):
    """Where to draw: at each crossing of some rows and columns.

    Both are [batch or 1, count], in fractions of the picture's side.
    """

    rows: tf.Tensor
    columns: tf.Tensor

    @classmethod
    def all(cls, size: int) -> "Pixels":
        """The centres of all pixels, in a picture of any size."""
        line = (tf.range(size, dtype=tf.float32)[None] + 0.5) / size
        return cls(line, line)


class Decoded(NamedTuple):
    """The slots as seen from one viewpoint.

    Attributes:
        colors: μ_xk.
        logits: m̂_k. Its sigmoid is the slot's silhouette, as if nothing hid it.
        masks: m_k, which sum to 1 over the slots.
    """

    colors: Float[tf.Tensor, "batch slots 3 height width"]
    logits: Float[tf.Tensor, "batch slots 1 height width"]
    masks: Float[tf.Tensor, "batch slots 1 height width"]

    def image(self) -> tf.Tensor:
        """Σ m_k μ_xk: [batch, 3, height, width]."""
        return tf.reduce_sum(self.masks * self.colors, 1)


def softmax_over_slots(logits: tf.Tensor) -> tf.Tensor:
    """Along axis 1, where XLA cannot differentiate `tf.nn.softmax` inside a `tf.while_loop`."""
    weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, 1, keepdims=True)))
    return weights / tf.reduce_sum(weights, 1, keepdims=True)


class Fit(NamedTuple):
    """Log-likelihoods of a picture, summed over colour channels.

    Attributes:
        pixels: Under the mixture.
        slots: Under each slot's colour alone.
    """

    pixels: Float[tf.Tensor, "batch 1 1 height width"]
    slots: Float[tf.Tensor, "batch slots 1 height width"]

    def loss(self) -> tf.Tensor:
        """-log p(x | z, v) of each scene."""
        return -tf.reduce_sum(self.pixels, [1, 2, 3, 4])


class Evidence(NamedTuple):
    """All that a refiner may look at: the appendix's x, v and a(·). Gradients are constants."""

    image: tf.Tensor
    viewpoint: tf.Tensor
    belief: Belief
    decoded: Decoded
    fit: Fit
    belief_gradient: tf.Tensor
    color_gradient: tf.Tensor
    mask_gradient: tf.Tensor


class Refined(NamedTuple):
    """A refiner's new λ, and its memory for the next step in the same view."""

    belief: Belief
    memory: Any
