"""The refiner of the `fused` variant: a network measures, and Bayes's rule does the rest."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from mulmon_tf.parts.interfaces import Evidence, Refined
from mulmon_tf.parts.sprites import fused_slots, ground_light, placed_slots as placed
from mulmon_tf.parts.sprites.fused_slots import Gaussian
from mulmon_tf.parts.sprites.glimpse_refiner import encode, glimpses
from mulmon_tf.parts.sprites.seeding import alike, seed_idle_slots
from mulmon_tf.parts.stacks import Perceptron

_POOLED = 6  # The side of the grid on which the background's error is seen.
_PATCH = 0.3
_FARTHEST = 3.0  # Of an object from the origin.


class FusingRefiner(keras.layers.Layer):
    """An iterated Kalman filter whose measurements are learned.

    From a window round each object, a network says how far off the slot is in this view, and how
    sure it is of that. The new belief weighs this against the belief from before the view, which
    is the refiner's memory.
    """

    def __init__(
        self,
        prior: fused_slots.FusedPrior,
        lens: placed.ViewpointDecoder,
        latent_size: int,
        sizes: Mapping[str, int],
    ) -> None:
        super().__init__(dtype="float32")
        self.prior, self.lens = prior, lens
        self._side, width = sizes["glimpse"], sizes["refiner"]
        self._appearance = count = 3 + latent_size - fused_slots.CODE.start
        self.patches = [Perceptron([32]), Perceptron([48])]
        self.embedding = Perceptron([width])
        self.blocks = [Perceptron([width, width], "gelu", output_scale=0.5) for _ in range(2)]
        self.head = Perceptron([3 * (3 + count) + 4], output_scale=0.1, dtype="float32")
        self.background = None
        if not prior.ground_light:
            self.background = Perceptron([64, 2 * count], "gelu", 0.1, dtype="float32")

    def blank_memory(self, belief: tf.Tensor) -> tf.Tensor:
        return belief

    def call(self, evidence: Evidence, memory: tf.Tensor | None = None) -> Refined:
        memory = evidence.belief if memory is None else memory
        view, idle = self.lens(evidence.viewpoint), self.prior.idle()
        residual = tf.stop_gradient(evidence.image - evidence.decoded.image())
        background, change = self._refine_background(evidence, residual, view, memory[:, :1])
        # What the background has just explained must start no object.
        residual -= tf.stop_gradient(change * evidence.decoded.masks[:, 0])
        objects, is_new = seed_idle_slots(evidence, _near(residual), view, idle, _PATCH)
        is_idle = objects[..., placed.PRESENCE] < 0
        objects = tf.where(is_idle, idle, objects)
        earlier = tf.where(tf.logical_or(is_idle, is_new > 0), idle, memory[:, 1:])
        objects = self._refine_objects(evidence, residual, view, objects, earlier, is_new)
        objects = tf.where(is_idle, idle, objects)
        return Refined(tf.concat([background, objects], 1), tf.concat([memory[:, :1], earlier], 1))

    def _refine_objects(
        self,
        evidence: Evidence,
        residual: tf.Tensor,
        view: placed.CameraTensors,
        objects: tf.Tensor,
        earlier: tf.Tensor,
        is_new: tf.Tensor,
    ) -> tf.Tensor:
        mean = tf.split(objects, 2, -1)[0]
        now, before, idle = (
            Gaussian.of(objects),
            Gaussian.of(earlier),
            Gaussian.of(self.prior.idle()),
        )
        window = view.window(mean)
        angle, jacobian = fused_slots.azimuth(window.direction), _jacobian(view, window, mean)
        gradient = tf.split(evidence.belief_gradient[:, 1:], 2, -1)[0] * (1 - is_new)
        slope = _slope(gradient, view, mean, angle)
        known = tf.reduce_sum(tf.square(jacobian) / _diagonal(before)[..., None, :], -1)
        facts = [
            mean[..., : fused_slots.SHARPNESS.stop] / 2,
            fused_slots.rotated(now.appearance, -angle)[..., 3:],
            fused_slots.rotated(before.appearance - now.appearance, -angle),
            tf.asinh(10 * _times(jacobian, before.place - now.place)),
            tf.math.log(tf.concat([known, before.appearance_precision], -1)) / 4,
            slope,
            tf.asinh(gradient[..., placed.PRESENCE] / 3),
            fused_slots.view_features(view, window),
            2 * window.direction,
            is_new,
            3 * placed.crowding(mean),
        ]
        seen = encode(self.patches, glimpses(evidence, residual, window, is_new, self._side))
        hidden = self.embedding(tf.concat([seen, *facts], -1))
        for block in self.blocks:
            hidden += block(hidden)
        sizes = [3 + self._appearance] * 3 + [1, 1, 1, 1]
        free, rate, trust, keep, keep_appearance, presence, sharpness = tf.split(
            self.head(hidden), sizes, -1
        )

        error, appearance_error = tf.split(free - tf.sigmoid(rate - 1.5) * slope, [3, -1], -1)
        trust, appearance_trust = tf.split(5 * tf.tanh(trust / 3), [3, -1], -1)
        weighted = tf.linalg.matrix_transpose(jacobian) * tf.exp(6 + trust)[..., None, :]
        keep = tf.sigmoid(keep + 1)[..., None]
        prior_precisions = keep * before.place_precision, (1 - keep) * idle.place_precision
        precision = weighted @ jacobian + prior_precisions[0] + prior_precisions[1]
        information = _times(weighted, 0.4 * error) + _times(
            prior_precisions[0], before.place - now.place
        )
        information += _times(prior_precisions[1], idle.place - now.place)
        position, size = tf.split(now.place + _solve(precision, information), [3, 1], -1)
        place = tf.concat(
            [tf.clip_by_norm(position, _FARTHEST, [2]), tf.clip_by_value(size, -8, 8)], -1
        )

        measured = now.appearance + fused_slots.rotated(appearance_error, angle)
        appearance = _fuse(before, tf.sigmoid(keep_appearance + 1), measured, appearance_trust)
        presence = tf.clip_by_value(mean[..., placed.PRESENCE] + 2 * presence + 0.5, -4, 4)
        return Gaussian(place, precision, *appearance).belief(presence, sharpness)

    def _refine_background(
        self,
        evidence: Evidence,
        residual: tf.Tensor,
        view: placed.CameraTensors,
        earlier: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Its new belief, and by how much its colours have changed."""
        now, angle = (
            Gaussian.of(evidence.belief[:, :1]),
            fused_slots.azimuth(view.axes[:, None, :, 2]),
        )
        offset, pooled = _background_error(residual, tf.stop_gradient(evidence.decoded.masks[:, 0]))
        if self.background is None:
            left = residual - offset[:, 0, :, None, None]
            light, brighter = ground_light.measure(
                evidence.decoded, left, view, self._appearance - 3
            )
            error, trust = (
                tf.pad(light, [[0, 0], [0, 0], [3, 0]]),
                5 + tf.zeros_like(now.appearance),
            )
        else:
            gradient = fused_slots.appearance(tf.split(evidence.belief_gradient[:, :1], 2, -1)[0])
            slope = tf.asinh(fused_slots.rotated(gradient, -angle) / 100)
            facts = [pooled, slope, fused_slots.rotated(now.appearance, -angle), view.features()]
            error, trust = tf.split(self.background(tf.concat(facts, -1)), 2, -1)
            error, trust, brighter = (
                fused_slots.rotated(error, angle),
                2 + 3 * tf.tanh(trust / 2),
                0.0,
            )
        error += tf.pad(offset / placed.COLOR_SCALE, [[0, 0], [0, 0], [0, self._appearance - 3]])
        appearance = _fuse(Gaussian.of(earlier), 0.7, now.appearance + error, trust)
        flags = tf.zeros_like(angle)
        belief = Gaussian(now.place, now.place_precision, *appearance).belief(flags, flags)
        tint = placed.COLOR_SCALE * (appearance[0] - now.appearance)[:, 0, :3, None, None]
        return belief, tint + brighter


def _near(residual: tf.Tensor) -> tf.Tensor:
    """Leaves out an error that comes down from the picture's top edge: that is beyond the table."""
    top = tf.reduce_mean(residual[:, :, :2], 2, keepdims=True)
    is_closer = tf.reduce_sum(tf.square(residual - top) - tf.square(residual) / 2, 1, keepdims=True)
    return residual * (1 - alike(residual, top) * tf.cast(is_closer < 0, tf.float32))


def _background_error(residual: tf.Tensor, mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Its typical error, which unexplained objects hardly move, and the rest on a coarse grid."""
    size = residual.shape[-1]
    weights, offset = mask, tf.zeros([])
    for _ in range(3):
        total = tf.reduce_sum(weights, [2, 3], keepdims=True) + 1e-3
        offset = tf.reduce_sum(weights * residual, [2, 3], keepdims=True) / total
        weights = mask / (1 + 200 * tf.reduce_sum(tf.square(residual - offset), 1, keepdims=True))
    cells = np.arange(size) * _POOLED // size == np.arange(_POOLED)[:, None]
    cells = tf.constant(cells * _POOLED / size, tf.float32)
    pooled = cells @ tf.matmul(weights * (residual - offset), cells, transpose_b=True)
    return offset[:, None, :, 0, 0], 40 * tf.reshape(pooled, [-1, 1, 3 * _POOLED**2])


def _fuse(
    before: Gaussian, keep: tf.Tensor | float, measured: tf.Tensor, trust: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The appearance and its precision. What is forgotten of earlier views reverts to N(0, I)."""
    weight, kept = tf.exp(4 + fused_slots.paired(trust)), keep * before.appearance_precision
    precision = weight + kept + (1 - keep)
    return tf.clip_by_value(
        (weight * measured + kept * before.appearance) / precision, -8, 8
    ), precision


def _jacobian(view: placed.CameraTensors, window: placed.Window, mean: tf.Tensor) -> tf.Tensor:
    """How place and size move a window right and down, in radii, and scale it: [..., 3, 4]."""
    right, down, forward = (view.axes[:, None, :, axis] for axis in range(3))
    aside = tf.clip_by_value((window.centre - view.principal) / view.focal, -2, 2)
    radius, zero = placed.radius(mean), tf.zeros_like(window.depth)
    rows = [
        [(right - aside[..., :1] * forward) / radius, zero],
        [(down - aside[..., 1:] * forward) / radius, zero],
        [-forward / window.depth, zero + 0.25],
    ]
    return tf.stop_gradient(tf.stack([tf.concat(row, -1) for row in rows], -2))


def _slope(
    gradient: tf.Tensor, view: placed.CameraTensors, mean: tf.Tensor, angle: tf.Tensor
) -> tf.Tensor:
    """The loss's squashed gradient for a window's place and scale, and for the appearance."""
    sideways = (gradient[..., placed.POSITION] @ view.axes)[..., :2] * placed.radius(mean)
    parts = [sideways / 30, gradient[..., placed.SIZE] / 10]
    parts.append(fused_slots.rotated(fused_slots.appearance(gradient), -angle) / 10)
    return tf.stop_gradient(tf.asinh(tf.concat(parts, -1)) / 2)


def _diagonal(gaussian: Gaussian) -> tf.Tensor:
    return tf.reduce_sum(gaussian.place_precision * tf.eye(4), -1)


def _times(matrix: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(matrix * vector[..., None, :], -1)


def _solve(matrix: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    """Gauss-Jordan elimination of small positive definite systems, which never raises an error."""
    rows = tf.concat([matrix, vector[..., None]], -1)
    for index, is_pivot in enumerate(np.eye(matrix.shape[-1], dtype=np.float32)[..., None]):
        pivot = rows[..., index : index + 1, :]
        pivot /= pivot[..., index : index + 1]
        rows -= (rows[..., index : index + 1] - is_pivot) * pivot
    return rows[..., -1]
