"""The decoder of the `fused` variant: sprites that are drawn from latents turned to the camera."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from mulmon_tf.parts.interfaces import Decoded, Pixels
from mulmon_tf.parts.sprites import fused_slots, ground_light, placed_slots as placed
from mulmon_tf.parts.sprites.sprite_decoder import (
    OUTSIDE,
    draw,
    layered,
    resample,
    stretched,
    window_weights,
)
from mulmon_tf.parts.stacks import Perceptron

_FAINTEST = 1e-3  # A little above the presence of an idle slot.
_CAST_REACH = 3.0  # The side of a cast shadow's window, against its object's.
_CAST_DEPTH = 0.2  # The most light that it takes: too little to pass for an object.


class TurningDecoder(keras.layers.Layer):
    """Draws each object in a window round its projected centre, nearer ones in front.

    An outline is an ellipsoid's plus what a network adds. The slot's sharpness scales it: an unsure
    slot can be soft without teaching the network to blur. Shadows darken the background and leave
    its mask alone. A network draws the background, unless it `is_lit`: see `ground_light`.
    """

    def __init__(
        self,
        lens: placed.ViewpointDecoder,
        image_size: int,
        sizes: Mapping[str, int],
        is_lit: bool = False,
    ) -> None:
        super().__init__(dtype="float32")
        self.lens, self._image_size = lens, image_size
        self._side, self._backdrop_side = side, backdrop_side = sizes["sprite"], sizes["backdrop"]
        wide, narrow = sizes["decoder"], sizes["decoder"] // 3
        self.outline = Perceptron([2 * narrow, 2 * narrow, narrow, side**2], "gelu", 0.1)
        self.shading = Perceptron([wide, wide, 2 * narrow, 3 * side**2], "gelu", 0.2)
        self.shadow = Perceptron([narrow, narrow, 2 * side**2], "gelu", 0.2)
        widths = [narrow, narrow, 3 * backdrop_side**2]
        self.backdrop = None if is_lit else Perceptron(widths, "gelu", 0.2)
        line = np.linspace(-placed.WINDOW, placed.WINDOW, side, dtype=np.float32)
        self._line = line
        self._below = np.clip(2 * line[:, None], 0, 1)

    def call(
        self, latents: tf.Tensor, viewpoint: tf.Tensor, pixels: Pixels | None = None
    ) -> Decoded:
        pixels = pixels or Pixels.all(self._image_size)
        view, objects = self.lens(viewpoint), latents[:, 1:]
        present = placed.presence(objects)[..., None, None]
        objects = _unless_idle(objects, present[..., 0, 0])
        window = view.window(objects)
        appearance = fused_slots.rotated(
            fused_slots.appearance(objects), -fused_slots.azimuth(window.direction)
        )
        form = [
            fused_slots.view_features(view, window),
            objects[..., placed.SIZE],
            appearance[..., 3:],
        ]
        lit = [*form, appearance[..., :3], 2 * window.direction, objects[..., placed.POSITION] / 2]

        sharpness = 10 * tf.exp(
            1.5 * tf.tanh(objects[..., fused_slots.SHARPNESS, None, None] - 0.3)
        )
        inside = draw(self.outline, form, self._side) + self._oval(appearance, window.direction)
        outline = _unless_idle(sharpness * inside - OUTSIDE, present)
        weights = window_weights(window, pixels, self._side)
        outline = resample(outline, *weights)
        colors = resample(_unless_idle(draw(self.shading, lit, self._side) / 2, present), *weights)
        colors += 0.5 + placed.COLOR_SCALE * objects[..., placed.COLOR, None, None]

        shadows = present * tf.sigmoid(2 * draw(self.shadow, lit, self._side) - 3)
        near, cast = tf.unstack(shadows, axis=2)
        shade = _summed(near * self._below, *weights)
        wider = window_weights(
            window._replace(extent=_CAST_REACH * window.extent), pixels, self._side
        )
        shade += _CAST_DEPTH * _summed(cast, *wider)
        background = self._background(latents[:, :1], view, pixels) * (1 - shade[:, None, None])
        return layered(tf.concat([background, colors], 1), outline, present, window.depth)

    def tint_background(self, latent: tf.Tensor, viewpoint: tf.Tensor, color: np.ndarray) -> None:
        """Does nothing: the refiner takes the background's colour from each scene."""

    def _oval(self, appearance: tf.Tensor, direction: tf.Tensor) -> tf.Tensor:
        """1 in the middle of `fused_slots.ellipse`, and 0 on it."""
        xx, xy, yy = (
            each[..., None, None, None] for each in fused_slots.ellipse(appearance, direction)
        )
        x, y = self._line, self._line[:, None]
        return 1 - tf.sqrt((yy * x**2 - 2 * xy * (x * y) + xx * y**2) / (xx * yy - xy**2) + 1e-4)

    def _background(
        self, latent: tf.Tensor, view: placed.CameraTensors, pixels: Pixels
    ) -> tf.Tensor:
        color = 0.5 + placed.COLOR_SCALE * latent[..., placed.COLOR, None, None]
        if self.backdrop is None:
            return color * ground_light.gain(latent, view, pixels)
        appearance = fused_slots.rotated(
            fused_slots.appearance(latent), -fused_slots.azimuth(view.axes[:, None, :, 2])
        )
        coarse = draw(self.backdrop, [2 * view.features(), appearance], self._backdrop_side) / 2
        return stretched(coarse + color, pixels)


def _unless_idle(values: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Passes no gradient back for idle slots.

    They are faintly there, so the mixture rewards them for covering whatever is unexplained, such
    as a ground that is still in the wrong colour. The networks would learn to draw fog.
    """
    return tf.where(present > _FAINTEST, values, tf.stop_gradient(values))


def _summed(maps: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """The sum over the slots of resampled [batch, slots, side, side] maps."""
    return tf.einsum("bkyi,bkix->byx", rows, tf.matmul(maps, columns, transpose_b=True))
