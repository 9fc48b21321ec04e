"""Uneven light on the ground, which would otherwise pass for objects.

With `--ground_light`, the background's code is the logarithm of the light at so many places on the
plane z = 0. They lie on a sunflower's spiral, in a disc into which the whole plane is squeezed.
"""

import numpy as np
import tensorflow as tf

from mulmon_tf.parts.interfaces import Decoded, Pixels, softmax_over_slots
from mulmon_tf.parts.sprites import fused_slots, placed_slots as placed
from mulmon_tf.parts.sprites.sprite_decoder import stretched

_GAIN = 0.4  # Of the light's logarithm, for each unit of the code.
_SIDE = 16  # Of the grid on which it is drawn and measured.
_SQUEEZE = 6.0  # The distance from the origin that goes 71% of the way to the disc's rim.
_FALL = 6.0  # Light changes most with that distance, so it counts once more.
_TOLERANCES = (0.12, 0.08, 0.06, 0.05)  # The error at which a pixel counts half, in each round.


def gain(latent: tf.Tensor, view: placed.CameraTensors, pixels: Pixels) -> tf.Tensor:
    """What multiplies a [batch, 1, z_dims] background's colours: [batch, 1, 1, rows, columns]."""
    code = latent[..., fused_slots.CODE]
    return _drawn(code, _shares(view, code.shape[-1]), pixels)


def measure(
    decoded: Decoded, residual: tf.Tensor, view: placed.CameraTensors, count: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Fits a change of the light to the background's error, in a way that objects hardly move.

    Returns:
        The change of the code, [batch, 1, count], and of the background's colours.
    """
    size, shares = residual.shape[-1], _shares(view, count)
    nearest = np.rint(np.linspace(0, size - 1, _SIDE)).astype(int)
    chosen = (size * nearest[:, None] + nearest).ravel()
    colors, mask, error = (
        tf.gather(tf.reshape(each, [-1, each.shape[1], size**2]), chosen, axis=2)
        for each in (decoded.colors[:, 0], decoded.masks[:, 0], residual)
    )
    slope, change = _GAIN * colors, tf.zeros_like(shares[:, None, :, 0])
    for tolerance in _TOLERANCES:
        left = error - slope * (change @ shares)
        weights = mask / (1 + tf.reduce_sum(tf.square(left), 1, keepdims=True) / tolerance**2)
        descent, curvature = (
            tf.matmul(tf.reduce_sum(weights * slope * each, 1, True), shares, transpose_b=True)
            for each in (left, slope)
        )
        change += 1.5 * descent / (curvature + 0.05)
    brighter = decoded.colors[:, :1] * (_drawn(change, shares, Pixels.all(size)) - 1)
    return tf.stop_gradient(change), tf.stop_gradient(brighter[:, 0])


def _drawn(code: tf.Tensor, shares: tf.Tensor, pixels: Pixels) -> tf.Tensor:
    return stretched(tf.reshape(tf.exp(_GAIN * code @ shares), [-1, 1, 1, _SIDE, _SIDE]), pixels)


def _shares(view: placed.CameraTensors, count: int) -> tf.Tensor:
    """How much each place counts at each point of the grid: [batch, count, side²]."""
    line = np.linspace(0, 1, _SIDE, dtype=np.float32)
    rays = view.rays(np.stack(np.meshgrid(line, line), -1).reshape(1, -1, 2))
    depth = tf.abs(view.origin[..., 2:]) / tf.maximum(-rays[..., 2:], 0.02)
    x, y, _ = tf.unstack(view.origin + depth * rays, axis=-1)
    shrink = tf.math.rsqrt(x**2 + y**2 + _SQUEEZE**2)[:, None]
    x, y = shrink * x[:, None], shrink * y[:, None]
    outward, angle = np.arange(count)[:, None] / (count - 1), 2.39996 * np.arange(count)[:, None]
    squares = (x - outward**0.5 * np.cos(angle)) ** 2 + (y - outward**0.5 * np.sin(angle)) ** 2
    squares += _FALL * (x**2 + y**2 - outward) ** 2
    return softmax_over_slots(-0.5 * count * squares)
