"""Starts the `quick` variant's idle slots where a picture is still unexplained."""

import numpy as np
import tensorflow as tf

from mulmon_tf.parts.interfaces import Evidence
from mulmon_tf.parts.sprites import placed_slots as placed

_SEEDS = 3  # In one inner step.
_GRID = 32
_BLUR, _SPACING = 0.04, 0.12  # In fractions of the picture's side.
_LEAST_SURPRISE = 0.1
_DOUBLE = 0.6  # The crowding at which two slots' centres are within one radius or so.


def seed_idle_slots(
    evidence: Evidence,
    residual: tf.Tensor,
    view: placed.CameraTensors,
    idle: tf.Tensor,
    patch: float = 0.0,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives the first few idle slots the place and colour of what is worst explained.

    A slot that doubles an earlier one's object is first made idle.

    Args:
        evidence: Of this inner step.
        residual: The picture minus its reconstruction.
        view: The camera.
        idle: The prior belief of an object.
        patch: How far round a seed, in the picture's sides, its colour starts no other.

    Returns:
        The objects' beliefs, and [batch, objects, 1] with 1 for those just started.
    """
    objects = evidence.belief[:, 1:]
    objects = tf.where(placed.crowding(objects)[..., :1] > _DOUBLE, idle, objects)
    points, colors, strengths = _peaks(
        evidence.image, residual, evidence.decoded.masks[:, 0], patch
    )
    mean, log_variance = tf.split(idle, 2)
    position = _likeliest_on_rays(
        view, points, mean[placed.POSITION], log_variance[placed.POSITION]
    )
    seeds = tf.zeros_like(strengths) + idle
    known = [position, seeds[..., placed.SIZE], tf.ones_like(strengths)]
    known.append((colors - 0.5) / placed.COLOR_SCALE)
    seeds = tf.concat([*known, seeds[..., placed.COLOR.stop :]], -1)

    is_idle = tf.cast(objects[..., placed.PRESENCE] < 0, tf.float32)
    turn = tf.cast(tf.cumsum(is_idle, 1, exclusive=True)[..., 0], tf.int32)
    worthy = tf.cast(tf.linalg.matrix_transpose(strengths) > _LEAST_SURPRISE, tf.float32)
    takes = tf.one_hot(turn, _SEEDS) * is_idle * worthy
    is_new = tf.reduce_sum(takes, -1, keepdims=True)
    return takes @ seeds + (1 - is_new) * objects, is_new


def alike(colors: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Near 1 where colours, along axis 1, could be of one surface, and else near 0."""
    return tf.exp(-tf.square(tf.reduce_sum(tf.square(colors - others), 1, keepdims=True) / 0.06))


def _peaks(
    image: tf.Tensor, residual: tf.Tensor, background: tf.Tensor, patch: float
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The places, colours and heights of the separate peaks of the error: [batch, seeds, ...]."""
    size = image.shape[-1]
    error = tf.reduce_sum(tf.square(residual), 1, keepdims=True)
    unexplained = tf.stop_gradient(error / (error + 0.04) * (0.5 + 0.5 * background))
    line = (np.arange(_GRID, dtype=np.float32) + 0.5) / _GRID
    blur = np.exp(-0.5 * np.square((line[:, None] - (np.arange(size) + 0.5) / size) / _BLUR))
    blur = tf.constant(blur / blur.sum(1).max(), tf.float32)
    maps = blur @ tf.matmul(
        tf.concat([unexplained, unexplained * image], 1), blur, transpose_b=True
    )
    heat, tinted = tf.split(tf.reshape(maps, [-1, 4, _GRID**2]), [1, 3], 1)
    grid = np.stack(np.meshgrid(line, line), -1).reshape(-1, 2)
    left, hues, peaks = heat[:, 0], tinted / (heat + 1e-6), []
    for _ in range(_SEEDS):
        chosen = tf.one_hot(tf.argmax(left, 1), _GRID**2)
        point = chosen @ grid
        color = tf.reduce_sum(chosen[:, None] * hues, -1)
        peaks.append((point, color, tf.reduce_max(left, 1, keepdims=True)))
        distance = tf.reduce_sum(tf.square(grid - point[:, None]), -1)
        left *= 1 - tf.exp(-0.5 * tf.square(distance / _SPACING**2))
        if patch:
            left *= (
                1
                - tf.exp(-0.5 * tf.square(distance / patch**2))
                * alike(hues, color[..., None])[:, 0]
            )
    points, colors, strengths = (tf.stack(each, 1) for each in zip(*peaks, strict=True))
    return points, colors, strengths


def _likeliest_on_rays(
    view: placed.CameraTensors, points: tf.Tensor, mean: tf.Tensor, log_variance: tf.Tensor
) -> tf.Tensor:
    """The position on the ray through each point to which the prior gives most density."""
    rays, precision = view.rays(points), tf.exp(-log_variance)
    depth = tf.reduce_sum(precision * rays * (mean - view.origin), -1, keepdims=True)
    depth /= tf.reduce_sum(precision * rays * rays, -1, keepdims=True)
    return view.origin + tf.maximum(depth, 1.0) * rays
