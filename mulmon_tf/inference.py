"""Algorithm 2 of the MulMON appendix."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from jaxtyping import Float

from mulmon_tf.parts import beliefs
from mulmon_tf.parts.interfaces import Belief, Decoded, Evidence, Fit, Pixels, Prior, Refined
from mulmon_tf.parts.shortcut import linearized


@dataclasses.dataclass(frozen=True)
class Parts:
    """What a variant is made of.

    Attributes:
        prior: Gives λ⁰, and random scenes.
        decoder: g_θ²(f_θ¹(z, v)).
        likelihood: p_θ(x | z, v).
        divergence: The information gain of each slot, from λ, the prior and z.
        refiner: λ + f_Φ(·). Its `blank_memory(λ)`, if it has one, is its memory at a new view.
        refines_last: Whether the last inner step refines too, or only scores. A lone step refines.
        view_weight: The weight in the loss of view t (from 0) of T.
        averages_gradients: Whether, in training, the refiner sees the gradients of the whole
            batch's mean loss, and not of each scene's own.
        shortcuts: Whether training reuses the inner loop's pass back through the decoder. No
            gradient may then reach the decoder through the refiner or the divergence's sample.
    """

    prior: Prior
    decoder: Any
    likelihood: Callable[[Decoded, tf.Tensor], Fit]
    divergence: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
    refiner: Callable[[Evidence, Any], Refined]
    refines_last: bool
    view_weight: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
    averages_gradients: bool = False
    shortcuts: bool = False


class Learned(NamedTuple):
    """The belief λ after some views, each scene's loss on them, and its likelihood term."""

    belief: Belief
    loss: Float[tf.Tensor, " batch"]
    nll: Float[tf.Tensor, " batch"]

    def plus(self, later: "Learned", weight: tf.Tensor) -> "Learned":
        """The later belief, with its weighted loss added to this one's."""
        belief = tf.ensure_shape(later.belief, self.belief.shape)
        nll = self.nll + weight * tf.stop_gradient(later.nll)  # It is only logged.
        return Learned(belief, self.loss + weight * later.loss, nll)


def observe(
    parts: Parts,
    prior: Belief,
    image: Float[tf.Tensor, "batch 3 height width"],
    viewpoint: Float[tf.Tensor, "batch v_dims"],
    noise: Float[tf.Tensor, "batch L slots z_dims"],
    information_gain: float | tf.Tensor,
    gradient_scale: float | tf.Tensor = 1.0,
) -> Learned:
    """The inner loop, which folds one view into the belief.

    Args:
        parts: The variant.
        prior: λ^(t-1).
        image: x^t.
        viewpoint: v^t.
        noise: Standard normal, for the sample in each inner step.
        information_gain: α_IG.
        gradient_scale: A factor on the gradients that the refiner sees.
    """
    num_steps = noise.shape[1]
    weights = [each.value for each in parts.decoder.trainable_weights] if parts.shortcuts else []

    def inner_step(step: Any, so_far: Learned, memory: Any, refines: bool = True) -> Any:
        belief, count = so_far.belief, tf.cast(step, tf.float32)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([belief, *weights])
            latents = beliefs.sample(belief, tf.gather(noise, step, axis=1))
            decoded = parts.decoder(latents, viewpoint)
            fit = parts.likelihood(decoded, image)
            gain = tf.reduce_sum(parts.divergence(belief, prior, latents), 1)
            nll, penalty = fit.loss(), information_gain * tf.sign(count) * gain  # 0 at first.
            loss = nll + penalty
        if refines:
            slopes = tape.gradient(loss, [belief, decoded.colors, decoded.masks, latents, *weights])
            gradients = [tf.stop_gradient(gradient_scale * gradient) for gradient in slopes[:3]]
            if parts.shortcuts:
                loss = linearized(nll, latents, weights, slopes[3:]) + penalty
            evidence = Evidence(image, viewpoint, belief, decoded, fit, *gradients)
            belief, memory = parts.refiner(evidence, memory)
        weight = (2 * count + 2) / (num_steps**2 + num_steps)
        memory = () if memory is None else memory
        return step + 1, so_far.plus(Learned(belief, loss, nll), weight), memory

    refinements = num_steps if parts.refines_last else max(num_steps - 1, 1)
    if blank_memory := getattr(parts.refiner, "blank_memory", None):
        state: Any = 0, _before_any(prior), blank_memory(prior)
    else:  # Only a first step shows what its memory is like.
        state = inner_step(0, _before_any(prior), None)
    state = _repeated(inner_step, refinements, refinements, state)
    if refinements < num_steps:
        return inner_step(refinements, state[1], None, refines=False)[1]
    return state[1]


def _before_any(prior: tf.Tensor) -> Learned:
    return Learned(prior, *[tf.zeros_like(prior[:, 0, 0])] * 2)


def _repeated(turn: Callable[..., Any], count: Any, most: int, state: Any) -> Any:
    """A loop in the graph, which is traced once however many turns it takes."""
    options = {"maximum_iterations": most, "parallel_iterations": 1}
    return tf.while_loop(lambda index, *_: index < count, turn, state, **options)


def learn_scene(
    parts: Parts,
    prior: Belief,
    images: Float[tf.Tensor, "batch views 3 height width"],
    viewpoints: Float[tf.Tensor, "batch views v_dims"],
    num_observed: tf.Tensor,
    noise: Float[tf.Tensor, "batch most_observed L slots z_dims"],
    information_gain: float | tf.Tensor,
    gradient_scale: float | tf.Tensor = 1.0,
    wrap: Callable[[Callable[..., Any]], Callable[..., Any]] | None = None,
) -> Learned:
    """The outer loop over the first `num_observed` views: each posterior is the next prior.

    The arguments are those of `observe`, for each view. `wrap` decorates the work on one view.
    """
    learn_view: Callable[..., Any] = functools.partial(
        observe, parts, information_gain=information_gain, gradient_scale=gradient_scale
    )
    if wrap:
        learn_view = wrap(learn_view)

    def add_view(view: tf.Tensor, so_far: Learned) -> tuple[tf.Tensor, Learned]:
        given = (tf.gather(each, view, axis=1) for each in (images, viewpoints, noise))
        learned = Learned(*learn_view(so_far.belief, *given))
        weight = parts.view_weight(tf.cast(view, tf.float32), tf.cast(num_observed, tf.float32))
        return view + 1, so_far.plus(learned, weight)

    return _repeated(add_view, num_observed, noise.shape[1], (0, _before_any(prior)))[1]


def query(
    parts: Parts,
    belief: tf.Tensor,
    images: tf.Tensor,
    viewpoints: tf.Tensor,
    noise: tf.Tensor,
    draws: tf.Tensor | None = None,
) -> tf.Tensor:
    """Viewpoint-queried prediction: -log p(x^q | z, v^q) as [batch, queries], in one decode.

    Given [batch, queries, 2, n] `draws` in 0..1, it is an unbiased estimate from n × n pixels.
    """
    latents = beliefs.sample(belief[:, None], noise)
    latents, viewpoint, image = (
        tf.reshape(each, [-1, *each.shape[2:]]) for each in (latents, viewpoints, images)
    )
    if draws is None:
        loss = parts.likelihood(parts.decoder(latents, viewpoint), image).loss()
    else:
        pixels, sampled = _sample_pixels(image, tf.reshape(draws, [-1, *draws.shape[2:]]))
        loss = parts.likelihood(parts.decoder(latents, viewpoint, pixels), sampled).loss()
        loss *= (image.shape[-1] / sampled.shape[-1]) ** 2
    return tf.reshape(loss, [-1, images.shape[1]])


def _sample_pixels(image: tf.Tensor, draws: tf.Tensor) -> tuple[Pixels, tf.Tensor]:
    """One row from each of n equal bands, and one column likewise; and the colours there."""
    size, count = image.shape[-1], draws.shape[-1]
    places = (tf.range(count, dtype=tf.float32) + draws) * (size / count)
    chosen = tf.minimum(tf.floor(places), size - 1)
    picks = tf.one_hot(tf.cast(chosen, tf.int32), size)
    colors = picks[:, :1] @ tf.matmul(image, picks[:, 1:], transpose_b=True)
    return Pixels(*tf.unstack((chosen + 0.5) / size, axis=1)), colors
