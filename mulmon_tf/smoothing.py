"""Inference with all views at hand, which can undo what the filter got wrong in early views.

Algorithm 2 is a filter: it sees each view once, and a slot keeps whatever it first took, even two
objects that overlap in the first view. Smoothing restarts the filter with the views in other
orders, and then refines the likeliest result on all views jointly (semi-amortised inference).
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from jaxtyping import Float

from mulmon_tf.inference import Parts
from mulmon_tf.scene_model import SceneModel

Belief = Float[tf.Tensor, "slots 2*z_dims"]
Images = Float[tf.Tensor, "views height width 3"]
Viewpoints = Float[tf.Tensor, "views v_dims"]

_MOST_VIEWS = 12
_RESTARTS = 6
_SWEEPS = 2
_STEPS = 24
_RATE = 2.0  # In standard deviations of the filter's posterior.
_PRIOR_WEIGHT = 0.02  # That posterior is overconfident, and has already counted the same views.


def compiled(model: SceneModel, parts: Parts, num_slots: int, num_steps: int | None) -> Any:
    """`smooth` for a batch of scenes, as one graph for any number of scenes and views."""
    config, side = model.config, model.config.image_size
    signature = [
        tf.TensorSpec([None, num_slots, 2 * config.latent_size]),
        tf.TensorSpec([None, None, side, side, 3]),
        tf.TensorSpec([None, None, config.viewpoint_size]),
        tf.TensorSpec([], tf.int64),
        tf.TensorSpec([]),
    ]

    @tf.function(input_signature=signature, autograph=False)
    def smooth_batch(priors: Any, images: Any, viewpoints: Any, seed: Any, gain: Any) -> tf.Tensor:
        return tf.map_fn(
            lambda scene: smooth(model, parts, scene[0], scene[1], scene[2], seed, num_steps, gain),
            (priors, images, viewpoints),
            fn_output_signature=tf.TensorSpec(priors.shape[1:]),
            parallel_iterations=1,
        )

    return smooth_batch


def smooth(
    model: SceneModel,
    parts: Parts,
    prior: Belief,
    images: Images,
    viewpoints: Viewpoints,
    seed: tf.Tensor,
    num_steps: int | None,
    information_gain: tf.Tensor,
) -> Belief:
    """Returns the belief after some views of one scene. Of many, it takes evenly spaced ones."""
    total = tf.shape(images)[0]
    count = tf.minimum(total, _MOST_VIEWS)
    chosen = tf.range(count) * total // count
    images, viewpoints = tf.gather(images, chosen), tf.gather(viewpoints, chosen)
    orders = view_orders(count)

    def add_view(turn: tf.Tensor, beliefs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        image, viewpoint = (tf.gather(x, orders[:, turn % count]) for x in (images, viewpoints))
        noise = model.view_noise(beliefs, seed, tf.cast(turn, seed.dtype), num_steps)
        posteriors = model.observe(beliefs, image, viewpoint, noise, information_gain)
        return turn + 1, tf.ensure_shape(posteriors, beliefs.shape)

    def loss(latents: tf.Tensor) -> tf.Tensor:
        decoded = parts.decoder(tf.repeat(latents[None], count, 0), viewpoints)
        fit = parts.likelihood(decoded, tf.transpose(images, [0, 3, 1, 2]))
        return tf.reduce_sum(fit.loss())

    starts = tf.repeat(prior[None], tf.shape(orders)[0], 0)
    beliefs = tf.while_loop(lambda turn, _: turn < _SWEEPS * count, add_view, (0, starts))[1]
    losses = tf.map_fn(loss, tf.split(beliefs, 2, -1)[0], parallel_iterations=1)
    return _descend(loss, beliefs[tf.argmin(losses)])


def view_orders(count: tf.Tensor | int) -> tf.Tensor:
    """[restarts, views]: cycles through the views from evenly spaced starts, in both directions."""
    restarts = tf.minimum(_RESTARTS, count * tf.minimum(tf.maximum(count - 1, 1), 2))
    numbers = tf.range(restarts)[:, None]
    return (numbers * count // restarts + (1 - numbers % 2 * 2) * tf.range(count)) % count


def _descend(loss: Callable[[tf.Tensor], tf.Tensor], belief: tf.Tensor) -> tf.Tensor:
    """Moves a belief's means down a loss with Adam, in units of their standard deviations."""
    mean, log_variance = tf.split(belief, 2, -1)
    stddev = tf.exp(log_variance / 2)

    def step(done: tf.Tensor, offsets: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> Any:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(offsets)
            value = loss(mean + stddev * offsets) + _PRIOR_WEIGHT * tf.nn.l2_loss(offsets)
        gradient = tape.gradient(value, offsets)
        first, second = 0.8 * first + 0.2 * gradient, 0.95 * second + 0.05 * gradient**2
        scale = tf.sqrt(second / (1 - 0.95 ** (done + 1))) + 1e-3
        rate = _RATE * (1 - done / _STEPS) / (1 - 0.8 ** (done + 1))
        return done + 1, offsets - rate * first / scale, first, second

    start = 0.0, *[tf.zeros_like(mean)] * 3
    offsets = tf.while_loop(lambda done, *_: done < _STEPS, step, start)[1]
    return tf.concat([mean + stddev * offsets, log_variance], -1)
