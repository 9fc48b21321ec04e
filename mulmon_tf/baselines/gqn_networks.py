"""The networks of the Generative Query Network. They work at a quarter of the picture's side."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras.layers import Conv2D

from mulmon_tf.parts import beliefs

SHRINK = 4

# Decorates a function of tensors, as `TrainableModel.recomputed` does.
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]


def joined(maps: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
    """Gives every place in [batch, side, side, channels] its scene's vector as more channels."""
    tiled = tf.tile(tf.cast(vectors, maps.dtype)[:, None, None], [1, *maps.shape[1:3], 1])
    return tf.concat([maps, tiled], -1)


def repeat(
    turn: Callable[[tf.Tensor, list[tf.Tensor]], Any], count: int, state: list[tf.Tensor]
) -> list[tf.Tensor]:
    """Takes `count` turns in a loop of the graph, which runs them and their gradients in order."""

    def body(index: tf.Tensor, old: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        pairs = zip(turn(index, old), old, strict=True)
        return index + 1, [tf.ensure_shape(new, before.shape) for new, before in pairs]

    options = {"maximum_iterations": count, "parallel_iterations": 1}
    return tf.while_loop(lambda index, _: index < count, body, (0, state), **options)[1]


class Tower(keras.layers.Layer):
    """The representation of one view: two residual blocks, with the viewpoint between them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.stem = Conv2D(channels, 2, 2, activation="relu")
        self.skips = [
            Conv2D(channels, k, s, "same", activation="relu") for k, s in [(2, 2), (3, 1)]
        ]
        self.narrow = [Conv2D(channels // 2, 3, 1, "same", activation="relu") for _ in range(2)]
        self.wide = [Conv2D(channels, k, s, "same", activation="relu") for k, s in [(2, 2), (3, 1)]]
        self.head = Conv2D(channels, 1, activation="relu")

    def call(self, image: tf.Tensor, viewpoint: tf.Tensor) -> tf.Tensor:
        maps = joined(self._block(0, self.stem(image)), viewpoint)
        return self.head(self._block(1, maps))

    def _block(self, index: int, maps: tf.Tensor) -> tf.Tensor:
        return self.skips[index](maps) + self.wide[index](self.narrow[index](maps))


class Memory(NamedTuple):
    """A convolutional LSTM's state."""

    hidden: tf.Tensor
    cell: tf.Tensor


class Core(keras.layers.Layer):
    """A 5×5 convolutional LSTM cell, and the Gaussian over z that its state stands for."""

    def __init__(self, channels: int, latent_size: int) -> None:
        super().__init__()
        self.gates = Conv2D(4 * channels, 5, padding="same")
        self.gaussian = Conv2D(2 * latent_size, 5, padding="same", kernel_initializer="zeros")

    def call(self, inputs: list[tf.Tensor], memory: Memory) -> Memory:
        gates = self.gates(tf.concat([*inputs, memory.hidden], -1))
        admit, keep, content, emit = tf.split(gates, 4, -1)
        cell = tf.sigmoid(keep + 1) * memory.cell + tf.sigmoid(admit) * tf.tanh(content)
        return Memory(tf.sigmoid(emit) * tf.tanh(cell), cell)

    def belief(self, memory: Memory) -> tf.Tensor:
        """Means, then log-variances."""
        return tf.cast(self.gaussian(memory.hidden), tf.float32)


class Drawn(NamedTuple):
    """A batch of pictures, and for each the KL divergence of its latents from their prior."""

    image: tf.Tensor
    divergence: tf.Tensor


class Draw(keras.layers.Layer):
    """Convolutional DRAW: each step samples a map of latents, and adds to a canvas.

    The steps share their weights. A stride-4 convolution of the canvas, or its transpose, is a
    1×1 convolution once the canvas is kept with each 4×4 block of pixels as channels. Painting is
    linear, so the steps hand on the sum of their `strokes`, a sixteenth of the canvas's size.
    """

    def __init__(self, channels: int, latent_size: int) -> None:
        super().__init__(autocast=False)
        self._channels = channels
        self.generator, self.inference = Core(channels, latent_size), Core(channels, latent_size)
        self.paint = Conv2D(SHRINK**2 * channels, 1, use_bias=False)
        self.look = Conv2D(channels, 1)
        self.colors = Conv2D(3, 1)

    def call(
        self,
        context: tf.Tensor,
        noise: tf.Tensor,
        target: tf.Tensor | None = None,
        wrap: Wrap | None = None,
    ) -> Drawn:
        """Draws from the prior or, given the `target` picture, from the posterior.

        Args:
            context: The scene's representation, joined with the query viewpoint.
            noise: [batch, steps, side, side, z].
            target: [batch, height, width, 3].
            wrap: Decorates the work of one step.
        """
        context = tf.cast(context, self.compute_dtype)
        blank = tf.tile(tf.zeros_like(context[..., :1]), [1, 1, 1, self._channels])
        state = [blank, tf.zeros_like(context[:, 0, 0, 0], tf.float32), *[blank] * 4]
        given = [context]
        if target is not None:
            given.append(tf.cast(tf.nn.space_to_depth(target, SHRINK), context.dtype))
        if wrap:
            work = wrap(self._step)
            state = repeat(
                lambda step, old: work(tf.gather(noise, step, axis=1), *old, *given),
                noise.shape[1],
                state,
            )
        else:
            for step in range(noise.shape[1]):
                state = self._step(noise[:, step], *state, *given)
        strokes, divergence = state[:2]
        pixels = self.colors(tf.nn.depth_to_space(self.paint(strokes), SHRINK))
        return Drawn(tf.sigmoid(tf.cast(pixels, tf.float32)), divergence)

    def _step(
        self, noise: tf.Tensor, strokes: tf.Tensor, divergence: tf.Tensor, *rest: tf.Tensor
    ) -> list[tf.Tensor]:
        """`rest` is both cores' memories, the context, and the target's blocks if there is one."""
        generator, inference = Memory(*rest[:2]), Memory(*rest[2:4])
        context, *target = rest[4:]
        belief = prior = self.generator.belief(generator)
        if target:
            seen = [context, *target, self.look(self.paint(strokes)), generator.hidden]
            inference = self.inference(seen, inference)
            belief = self.inference.belief(inference)
        latents = beliefs.sample(belief, noise)
        if target:
            divergence += tf.reduce_sum(beliefs.exact_divergence(belief, prior, latents), [1, 2])
        generator = self.generator([context, tf.cast(latents, context.dtype)], generator)
        return [strokes + generator.hidden, divergence, *generator, *inference]
