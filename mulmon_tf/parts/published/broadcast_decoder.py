"""The published decoder, Table 4: a view transformer, then a spatial broadcast decoder."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from mulmon_tf import variants
from mulmon_tf.parts.interfaces import Decoded, softmax_over_slots
from mulmon_tf.parts.stacks import Perceptron


def coordinates(size: int) -> np.ndarray:
    """[size, size, 2] of y and x, in -1..1."""
    line = np.linspace(-1, 1, size, dtype=np.float32)
    return np.stack(np.meshgrid(line, line, indexing="ij"), -1)


class ViewTransformer(keras.layers.Layer):
    """f_θ¹: what a slot looks like from a viewpoint.

    Args:
        latent_size: z_dims.
        viewpoint_code_size: If given, v first passes through a small network with this output
            size, as in the authors' code.
    """

    def __init__(
        self,
        latent_size: int,
        viewpoint_code_size: int | None,
        sizes: Mapping[str, int] = variants.paper.sizes,
    ) -> None:
        super().__init__(autocast=False)
        widths = [128, viewpoint_code_size] if viewpoint_code_size else []
        self.encoder = Perceptron(widths, dtype="float32")
        self.projector = Perceptron([sizes["transformer"], latent_size], dtype="float32")

    def call(self, latents: tf.Tensor, viewpoint: tf.Tensor) -> tf.Tensor:
        code = tf.tile(self.encoder(viewpoint)[:, None], [1, latents.shape[1], 1])
        return self.projector(tf.concat([latents, code], -1))


class BroadcastConvolution(keras.layers.Conv2D):
    """An unpadded 3×3 convolution of a vector that is tiled over a grid and given coordinates.

    The vector's part is the same at every pixel and the coordinates' the same for every vector,
    so neither is convolved more than once.
    """

    def __init__(self, vector_size: int, grid_size: int, filters: int) -> None:
        super().__init__(filters, 3, activation="relu")
        windows = np.lib.stride_tricks.sliding_window_view(coordinates(grid_size), (3, 3, 2))
        self._patches = windows.reshape(grid_size - 2, grid_size - 2, 18)
        self.build((None, grid_size, grid_size, vector_size + 2))
        self.input_spec = None

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        kernel = tf.cast(self.kernel, vectors.dtype)
        constant = vectors @ tf.reduce_sum(kernel[:, :, :-2], [0, 1]) + self.bias
        ramps = tf.cast(self._patches, vectors.dtype) @ tf.reshape(kernel[:, :, -2:], [18, -1])
        return self.activation(constant[:, None, None] + ramps)


class BroadcastDecoder(keras.layers.Layer):
    """g_θ²(f_θ¹(z, v)). The grid is larger than the picture by what the convolutions trim.

    Args:
        view_transformer: f_θ¹, or None to decode z as it is.
        latent_size: z_dims.
        image_size: Side of the output.
        last_kernel: 3 in Table 4, and 1 in the authors' code.
    """

    def __init__(
        self,
        view_transformer: ViewTransformer | None,
        latent_size: int,
        image_size: int,
        last_kernel: int,
        sizes: Mapping[str, int] = variants.paper.sizes,
    ) -> None:
        super().__init__(autocast=False)
        self._size = image_size
        self.view_transformer = view_transformer
        self.convolutions = [
            BroadcastConvolution(latent_size, image_size + 7 + last_kernel, sizes["decoder"]),
            *[keras.layers.Conv2D(sizes["decoder"], 3, activation="relu") for _ in range(3)],
            keras.layers.Conv2D(4, last_kernel),
        ]

    def call(self, latents: tf.Tensor, viewpoint: tf.Tensor) -> Decoded:
        _, num_slots, latent_size = latents.shape
        if self.view_transformer:
            latents = self.view_transformer(latents, viewpoint)
        maps = tf.reshape(latents, [-1, latent_size])
        for convolution in self.convolutions:
            maps = convolution(maps)
        maps = tf.reshape(tf.cast(maps, tf.float32), [-1, num_slots, self._size, self._size, 4])
        colors, logits = tf.split(tf.transpose(maps, [0, 1, 4, 2, 3]), [3, 1], axis=2)
        return Decoded(colors, logits, softmax_over_slots(logits))
