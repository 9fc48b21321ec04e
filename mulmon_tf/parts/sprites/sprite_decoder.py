"""The decoder of the `quick` variant: a small picture of each object, pasted where it projects."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from mulmon_tf import variants
from mulmon_tf.parts.interfaces import Decoded, Pixels
from mulmon_tf.parts.sprites import placed_slots as placed
from mulmon_tf.parts.stacks import Perceptron

OUTSIDE = -10.0  # The silhouette's logit beyond the window.
_NEAR_ENOUGH = 0.2  # Of a background's colour, for training to do the rest.


def tent(places: tf.Tensor, count: int, width: float | tf.Tensor = 1.0) -> tf.Tensor:
    """Weights [..., places, count] that interpolate linearly between `count` samples."""
    return tf.nn.relu(1 - tf.abs(places[..., None] - tf.range(count, dtype=tf.float32)) / width)


def resample(maps: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Applies [batch, slots, new, old] weights along both axes of [batch, slots, channels, ...]."""
    _, slots, channels, height, width = maps.shape
    flat = tf.reshape(maps, [-1, slots, channels * height, width])
    wide = tf.matmul(flat, columns, transpose_b=True)
    wide = tf.reshape(wide, [-1, slots, channels, height, columns.shape[-2]])
    return rows[:, :, None] @ wide


class SpriteDecoder(keras.layers.Layer):
    """Draws each object in a window round its projected centre, nearer ones in front.

    An object's network works in a frame that is centred and scaled, so all that it learns holds
    everywhere in the picture. Shadows darken the background's colour and leave its mask alone.
    They fall only below an object's centre, so that no grey object can pass for one.
    """

    def __init__(
        self,
        lens: placed.ViewpointDecoder,
        image_size: int,
        sizes: Mapping[str, int] = variants.quick.sizes,
    ) -> None:
        super().__init__(dtype="float32")
        self.lens = lens
        self._side, self._backdrop_side = sizes["sprite"], sizes["backdrop"]
        wide, narrow = sizes["decoder"], sizes["decoder"] // 3
        self.sprite = Perceptron(
            [wide, wide, 2 * narrow, 4 * self._side**2], "gelu", output_scale=0.2
        )
        self.shadow = Perceptron([narrow, narrow, self._side**2], "gelu", output_scale=0.2)
        self.backdrop = Perceptron(
            [narrow, narrow, 3 * self._backdrop_side**2], "gelu", output_scale=0.2
        )
        self._image_size = image_size
        line = np.linspace(-placed.WINDOW, placed.WINDOW, self._side, dtype=np.float32)
        self._disc = 5 * (1 - np.hypot(line, line[:, None]))
        self._below = np.clip(2 * line[:, None], 0, 1)

    def call(
        self, latents: tf.Tensor, viewpoint: tf.Tensor, pixels: Pixels | None = None
    ) -> Decoded:
        pixels = pixels or Pixels.all(self._image_size)
        view, objects = self.lens(viewpoint), latents[:, 1:]
        window, present = view.window(objects), placed.presence(objects)[..., None, None]
        geometry = tf.concat([2 * window.direction, objects[..., : placed.SIZE.stop] / 2], -1)
        code = objects[..., placed.APPEARANCE]
        sprites = draw(self.sprite, [geometry, code], self._side)
        shading, outline = tf.split(sprites, [3, 1], 2)
        shadow = tf.sigmoid(2 * draw(self.shadow, [geometry, code], self._side) - 3)
        shadow *= present * self._below
        outline = 8 * outline + self._disc - OUTSIDE
        pasted = self._paste(tf.concat([shading / 2, outline, shadow], 2), window, pixels)
        shading, outline, shadow = tf.split(pasted, [3, 1, 1], 2)

        colors = shading + 0.5 + placed.COLOR_SCALE * objects[..., placed.COLOR, None, None]
        light = 1 - tf.reduce_sum(shadow, 1, keepdims=True)
        colors = tf.concat([self._background(latents[:, :1], view, pixels) * light, colors], 1)
        return layered(colors, outline, present, window.depth)

    def tint_background(self, latent: tf.Tensor, viewpoint: tf.Tensor, color: np.ndarray) -> None:
        """Shifts all backgrounds so that this one has about that colour, if it is far from it.

        Otherwise an object's slot would take the background, and the background draw the objects.
        """
        drawn = self._background(latent, self.lens(viewpoint), Pixels.all(self._image_size))
        gap = color - np.median(drawn, (0, 1, 3, 4))
        if np.abs(gap).max() > _NEAR_ENOUGH:
            self.backdrop.dense[-1].bias.assign_add(np.repeat(2 * gap, self._backdrop_side**2))

    def _paste(self, sprites: tf.Tensor, window: placed.Window, pixels: Pixels) -> tf.Tensor:
        return resample(sprites, *window_weights(window, pixels, self._side))

    def _background(
        self, latent: tf.Tensor, view: placed.CameraTensors, pixels: Pixels
    ) -> tf.Tensor:
        inputs = [2 * view.features(), latent[..., placed.BACKGROUND] / 2]
        return stretched(0.5 + draw(self.backdrop, inputs, self._backdrop_side) / 2, pixels)


def draw(network: Perceptron, inputs: list[tf.Tensor], side: int) -> tf.Tensor:
    """A network's output for each slot, as [batch, slots, channels, side, side]."""
    values = tf.cast(network(tf.concat(inputs, -1)), tf.float32)
    return tf.reshape(values, [-1, values.shape[1], values.shape[2] // side**2, side, side])


def window_weights(window: placed.Window, pixels: Pixels, side: int) -> list[tf.Tensor]:
    """How the rows, and the columns, of some pixels sample a sprite in each window."""
    weights = []
    for axis, places in ((1, pixels.rows), (0, pixels.columns)):
        offsets = (places[:, None] - window.centre[..., axis, None]) / window.extent[
            ..., axis, None
        ]
        weights.append(tent((offsets + 1) * (side - 1) / 2, side))
    return weights


def stretched(maps: tf.Tensor, pixels: Pixels) -> tf.Tensor:
    """Samples maps that span the whole picture."""
    side = maps.shape[-1]
    return resample(maps, *(tent(places[:, None] * (side - 1), side) for places in pixels))


def layered(colors: tf.Tensor, outline: tf.Tensor, present: tf.Tensor, depth: tf.Tensor) -> Decoded:
    """Puts objects before the background, given their silhouettes' logits less `OUTSIDE`."""
    opacity = 0.9999 * present * tf.sigmoid(outline + OUTSIDE)
    clear = tf.math.log1p(-opacity)
    logits = tf.math.log(opacity + 1e-12) - clear
    logits = tf.concat([tf.zeros_like(logits[:, :1]) - OUTSIDE, logits], 1)
    return Decoded(colors, logits, _occlude(opacity, clear, depth))


def _occlude(opacity: tf.Tensor, clear: tf.Tensor, depth: tf.Tensor) -> tf.Tensor:
    """The masks of the background and the objects: each shows through all that is nearer."""
    _, count, _, height, width = opacity.shape
    nearer = tf.sigmoid(10 * (depth - tf.linalg.matrix_transpose(depth))) * (1 - tf.eye(count))
    nearer = tf.concat([tf.ones_like(nearer[:, :1]), nearer], 1)
    through = tf.exp(nearer @ tf.reshape(clear, [-1, count, height * width]))
    through = tf.reshape(through, [-1, count + 1, 1, height, width])
    masks = through * tf.concat([tf.ones_like(opacity[:, :1]), opacity], 1)
    return masks / tf.reduce_sum(masks, 1, keepdims=True)
