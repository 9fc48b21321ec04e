"""The latents of the `fused` variant, which extend those of `placed_slots`.

A view fixes two directions of an object's place and hardly the third, so a belief must keep how
place and size depend on each other. Their log-variances hold the diagonal of a 4×4 precision
matrix, and the means at `CORRELATIONS` the rest of it. No decoder reads those.

The pairs at `TURNING` are the amplitudes of what repeats once, twice or four times round an
object. The networks see them turned to the camera, so what they learn holds from every side.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from mulmon_tf.parts.sprites import placed_slots as placed

PLACE, SHARPNESS, CORRELATIONS = slice(0, 4), slice(8, 9), slice(9, 15)
TURNING, CODE = slice(15, 25), slice(15, None)
SURE = -8.0  # The log-variance of the entries that are set, and not measured.

_EVEN = -5.0  # The log-variance of a lit ground, before any view.
_ORDERS = (1, 1, 2, 2, 4)
_ABOVE_DIAGONAL = np.eye(16, dtype=np.float32)[[1, 2, 3, 6, 7, 11]]


class Gaussian(NamedTuple):
    """A belief's measured entries: place and size jointly, and the appearance entry by entry."""

    place: tf.Tensor
    place_precision: tf.Tensor
    appearance: tf.Tensor
    appearance_precision: tf.Tensor

    @classmethod
    def of(cls, belief: tf.Tensor) -> "Gaussian":
        mean, log_variance = tf.split(belief, 2, -1)
        scale = tf.exp(-log_variance[..., PLACE] / 2)
        upper = tf.einsum("...i,ij->...j", mean[..., CORRELATIONS], _ABOVE_DIAGONAL)
        upper = tf.stack(tf.split(upper, 4, -1), -2)
        correlation = tf.eye(4) + upper + tf.linalg.matrix_transpose(upper)
        precision = correlation * scale[..., None] * scale[..., None, :]
        return cls(mean[..., PLACE], precision, appearance(mean), tf.exp(-appearance(log_variance)))

    def conditionals(self) -> tfd.Normal:
        """Of each measured entry, given all others."""
        diagonal = tf.reduce_sum(self.place_precision * tf.eye(4), -1)
        precision = tf.concat([diagonal, self.appearance_precision], -1)
        return tfd.Normal(tf.concat([self.place, self.appearance], -1), tf.math.rsqrt(precision))

    def belief(self, presence: tf.Tensor, sharpness: tf.Tensor) -> tf.Tensor:
        diagonal = tf.reduce_sum(self.place_precision * tf.eye(4), -1)
        scale = tf.math.rsqrt(diagonal)
        correlation = self.place_precision * scale[..., None] * scale[..., None, :]
        flat = tf.concat(tf.unstack(correlation, axis=-2), -1)
        correlations = tf.einsum("...j,ij->...i", flat, _ABOVE_DIAGONAL)
        color, code = tf.split(self.appearance, [3, -1], -1)
        mean = [self.place, presence, color, sharpness, correlations, code]
        color, code = tf.split(-tf.math.log(self.appearance_precision), [3, -1], -1)
        sure = SURE + tf.zeros_like(presence)
        spread = [-tf.math.log(diagonal), sure, color, sure, sure + 0 * correlations, code]
        return tf.concat([*mean, *spread], -1)


def appearance(latents: tf.Tensor) -> tf.Tensor:
    """The colour, and then the code."""
    return tf.concat([latents[..., placed.COLOR], latents[..., CODE]], -1)


def azimuth(direction: tf.Tensor) -> tf.Tensor:
    """The azimuth of a line of sight: [..., 1]."""
    return tf.stop_gradient(tf.atan2(direction[..., 1:2], direction[..., :1]))


def rotated(values: tf.Tensor, angle: tf.Tensor) -> tf.Tensor:
    """Some `appearance`, of an object that has been turned about the vertical."""
    color, real, imaginary, rest = tf.split(values, [3, len(_ORDERS), len(_ORDERS), -1], -1)
    cos, sin = tf.cos(angle * _ORDERS), tf.sin(angle * _ORDERS)
    pairs = [cos * real - sin * imaginary, sin * real + cos * imaginary]
    return tf.concat([color, *pairs, rest], -1)


def paired(values: tf.Tensor) -> tf.Tensor:
    """Gives both entries of each turning pair of some `appearance` their mean."""
    color, real, imaginary, rest = tf.split(values, [3, len(_ORDERS), len(_ORDERS), -1], -1)
    return tf.concat([color, *[(real + imaginary) / 2] * 2, rest], -1)


def ellipse(appearance: tf.Tensor, direction: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The xx, xy and yy moments, in radii, of the outline of an object's ellipsoid.

    Three entries of the rotated appearance are fixed to mean how long, square and tall it is. A
    decoder and a refiner would take very long to learn such a code on their own.
    """
    _, real, imaginary, rest = tf.split(appearance, [3, len(_ORDERS), len(_ORDERS), -1], -1)
    along, askew, corner = 0.7 * real[..., 2], 0.7 * imaginary[..., 2], real[..., 4]
    tall, middle = tf.exp(tf.tanh(rest[..., 0] / 3)), tf.sqrt(1 + along**2 + askew**2)
    sine, widening = -direction[..., 2], tf.exp(0.2 * tf.tanh(corner / 2))
    height = (middle + along) / tall * sine**2 + tall**2 * (1 - sine**2)
    return (middle - along) / tall * widening**2, askew * sine / tall * widening, height


def view_features(view: placed.CameraTensors, window: placed.Window) -> tf.Tensor:
    """What decides how a thing looks in a window, whichever side the camera is on: [..., 9]."""
    local = window.direction @ view.axes
    angle = azimuth(window.direction)
    ahead = tf.concat([tf.cos(angle), tf.sin(angle), 0 * angle], -1) @ view.axes
    up = view.axes[:, None, 2] + 0 * local
    slope, nearness = 4 * window.direction[..., 2:] + 1.5, 12 / window.depth - 2
    return tf.concat([4 * local[..., :2], 2 * ahead[..., :2], 2 * up, slope, nearness], -1)


class FusedPrior(placed.PlacedPrior):
    """λ⁰, which also learns how an object's height goes with its size."""

    def __init__(self, latent_size: int, ground_light: bool = False) -> None:
        super().__init__(latent_size)
        self.ground_light = ground_light
        self.coupling = self.add_weight((16,), "zeros")

    def idle(self) -> tf.Tensor:
        mean, log_variance = tf.split(super().idle(), 2)
        lower = np.tri(4, k=-1, dtype=np.float32) * tf.reshape(self.coupling, [4, 4])
        root = (tf.eye(4) + 3 * lower) * tf.exp(-log_variance[PLACE] / 2)
        precision = tf.matmul(root, root, transpose_b=True)
        zeros = tf.zeros_like(appearance(mean))
        gaussian = Gaussian(mean[PLACE], precision, zeros, zeros + 1)
        return gaussian.belief(mean[placed.PRESENCE], zeros[:1])

    def initial(self, num_slots: int) -> tf.Tensor:
        background = idle = self.idle()
        if self.ground_light:  # Its error is measured from a sample, which must be near the mean.
            mean, log_variance = tf.split(idle, 2)
            background = tf.concat([mean, tf.minimum(log_variance, _EVEN)], 0)
        return tf.stack([background, *[idle] * (num_slots - 1)])

    def posterior(self, belief: tf.Tensor) -> tfd.MultivariateNormalTriL:
        """Of each slot's latent, with the full covariance of its place and size."""
        mean, log_variance = tf.split(belief, 2, -1)
        precision = tf.cast(Gaussian.of(belief).place_precision, tf.float64)
        root = tf.cast(tf.linalg.cholesky(tf.linalg.inv(precision)), belief.dtype)
        others = tf.exp(log_variance[..., PLACE.stop :] / 2)
        blocks = [
            tf.linalg.LinearOperatorLowerTriangular(root),
            tf.linalg.LinearOperatorDiag(others),
        ]
        return tfd.MultivariateNormalTriL(
            mean, tf.linalg.LinearOperatorBlockDiag(blocks).to_dense()
        )

    def divergence(self, belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> Any:
        """The damped KL divergence of the background, and of each object as far as it is there."""
        is_object = np.arange(belief.shape[1])[:, None] > 0
        was_idle = tf.logical_and(is_object, prior[..., placed.PRESENCE] < 0)
        new, old = Gaussian.of(belief), Gaussian.of(tf.where(was_idle, self.idle(), prior))
        shift = new.place - old.place
        coupling = shift[..., None] * (old.place_precision * (1 - tf.eye(4))) * shift[..., None, :]
        exact = tf.reduce_sum(tfd.kl_divergence(new.conditionals(), old.conditionals()), -1)
        exact += tf.reduce_sum(coupling, [2, 3]) / 2  # The rest of the Mahalanobis term.
        share = tf.where(is_object, placed.presence(belief), 1.0)[..., 0]
        return share * 100 * tf.math.log1p(tf.nn.relu(exact) / 100)
