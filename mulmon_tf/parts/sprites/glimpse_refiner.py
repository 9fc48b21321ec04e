"""The refiner of the `quick` variant, which looks only at a window round each object."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mulmon_tf import variants
from mulmon_tf.parts.interfaces import Evidence, Refined
from mulmon_tf.parts.sprites import placed_slots as placed
from mulmon_tf.parts.sprites.seeding import seed_idle_slots
from mulmon_tf.parts.sprites.sprite_decoder import resample, tent
from mulmon_tf.parts.stacks import Perceptron

_KEPT = 0.8  # Of the background's belief in a step, or it drifts over more views than trained on.


class GlimpseRefiner(keras.layers.Layer):
    """Starts idle slots where the picture is unexplained, then corrects every slot.

    It has no memory but the belief, whose variances tell it how far to trust the new view.
    """

    def __init__(
        self,
        prior: placed.PlacedPrior,
        lens: placed.ViewpointDecoder,
        latent_size: int,
        sizes: Mapping[str, int] = variants.quick.sizes,
    ) -> None:
        super().__init__(dtype="float32")
        self.prior, self.lens = prior, lens
        self._side, width = sizes["glimpse"], sizes["refiner"]
        self.patches = [Perceptron([32]), Perceptron([48])]
        self.embedding = Perceptron([width])
        self.blocks = [Perceptron([width, width], "gelu", output_scale=0.5) for _ in range(2)]
        self.head = Perceptron([5 * latent_size], output_scale=0.1)
        self.background = Perceptron([32, 2 * latent_size], "gelu", output_scale=0.1)

    def blank_memory(self, belief: tf.Tensor) -> tuple[()]:
        return ()

    def call(self, evidence: Evidence, memory: Any = None) -> Refined:
        view = self.lens(evidence.viewpoint)
        residual = tf.stop_gradient(evidence.image - evidence.decoded.image())
        objects, is_new = seed_idle_slots(evidence, residual, view, self.prior.idle())
        mean, log_variance = tf.split(objects, 2, -1)
        window = view.window(mean)
        gradient = evidence.belief_gradient[:, 1:] * (1 - is_new)
        slope = _slope(gradient, view, window)
        facts = [
            mean / 2,
            log_variance / 4,
            slope,
            2 * window.direction,
            is_new,
            3 * placed.crowding(mean),
        ]
        glimpse = encode(self.patches, glimpses(evidence, residual, window, is_new, self._side))
        hidden = self.embedding(tf.concat([glimpse, *facts], -1))
        for block in self.blocks:
            hidden += block(hidden)
        outputs = tf.cast(self.head(hidden), tf.float32)
        objects = _update(mean, log_variance, slope, outputs, is_new, view, window)
        return Refined(tf.concat([self._refine_background(evidence), objects], 1), None)

    def _refine_background(self, evidence: Evidence) -> tf.Tensor:
        belief, gradient = evidence.belief[:, :1], evidence.belief_gradient[:, :1]
        change = self.background(tf.concat([belief / 2, tf.asinh(gradient / 100)], -1))
        return tf.clip_by_value(_KEPT * belief + tf.cast(change, tf.float32), -10, 10)


def encode(layers: Sequence[Perceptron], seen: tf.Tensor) -> tf.Tensor:
    """Convolves `glimpses` with 2×2 kernels and stride 2, as dense layers, and flattens them."""
    maps = tf.transpose(tf.reshape(seen, [-1, *seen.shape[2:]]), [0, 2, 3, 1])
    for layer in layers:
        maps = tf.nn.relu(layer(tf.nn.space_to_depth(maps, 2)))
    flat = tf.reshape(maps, [-1, seen.shape[1], maps.shape[1:].num_elements()])
    return tf.cast(flat, tf.float32)


def glimpses(
    evidence: Evidence, residual: tf.Tensor, window: placed.Window, is_new: tf.Tensor, side: int
) -> tf.Tensor:
    """What is in each object's window: [batch, objects, 11, side, side]."""
    size, masks = residual.shape[-1], evidence.decoded.masks
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    places = (window.centre[..., None] + window.extent[..., None] * steps) * size - 0.5
    spacing = tf.maximum(window.extent * size * 2 / (side - 1), 1.0)[..., None, None]
    weights = tf.stop_gradient(tent(places, size, spacing) / spacing)
    shared = [4 * (evidence.image - 0.5), 6 * residual, masks[:, 0], tf.ones_like(masks[:, 0])]
    # Under a mixture, this is the slot's share of a pixel, given its colour, less the slot's mask.
    logit_gradient = masks * evidence.mask_gradient
    logit_gradient = masks * tf.reduce_sum(logit_gradient, 1, keepdims=True) - logit_gradient
    own = [masks, tf.sigmoid(evidence.decoded.logits), tf.clip_by_value(2 * logit_gradient, -3, 3)]
    own = tf.concat(own, 2)[:, 1:] * (1 - is_new[..., None, None])
    rows, columns = weights[:, :, 1], weights[:, :, 0]
    maps = [_crops(tf.concat(shared, 1), rows, columns), resample(own, rows, columns)]
    return tf.stop_gradient(tf.concat(maps, 2))


def _crops(maps: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """`resample`, of [batch, channels, height, width] maps that all slots share."""
    return tf.einsum("bkiy,bcykj->bkcij", rows, tf.einsum("bcyx,bkjx->bcykj", maps, columns))


def _slope(gradient: tf.Tensor, view: placed.CameraTensors, window: placed.Window) -> tf.Tensor:
    """The gradient for the means, squashed, with the position's along the camera's axes."""
    gradient = tf.split(gradient, 2, -1)[0]
    position = gradient[..., placed.POSITION] @ view.axes / 10
    return tf.stop_gradient(tf.asinh(tf.concat([position, gradient[..., 3:]], -1) / 10) / 2)


def _update(
    mean: tf.Tensor,
    log_variance: tf.Tensor,
    slope: tf.Tensor,
    outputs: tf.Tensor,
    is_new: tf.Tensor,
    view: placed.CameraTensors,
    window: placed.Window,
) -> tf.Tensor:
    """Moves the means by a free step, a step down the gradient, and a decay towards zero."""
    free, rate, decay, target, gate = tf.split(outputs, 5, -1)
    step = free - 0.3 * tf.sigmoid(rate - 1) * slope
    sideways = tf.matmul(step[..., :2], view.axes[..., :2], transpose_b=True)
    move = 0.5 * sideways + step[..., 2:3] * window.direction
    rest = step[..., 3:] - tf.sigmoid(decay[..., 3:] - 4) * mean[..., 3:]
    mean = tf.clip_by_value(mean + tf.concat([move, rest], -1), -8, 8)
    target = 5 * tf.tanh(target / 2) - 5
    log_variance += tf.sigmoid(gate + 4 * is_new - 1) * (target - log_variance)
    return tf.concat([mean, log_variance], -1)
