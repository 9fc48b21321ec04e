"""SAM 2.1's picture encoder: the Hiera-T trunk, and the neck that joins its scales."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from jaxtyping import Float

from data_pipelines.images import pytorch_bicubic
from data_pipelines.segmentation.layers import (
    Frozen,
    Linear,
    Normalization,
    Published,
    attend,
    gelu,
)

# The side of each block's attention window, stage by stage. None is the whole picture.
_WINDOWS = ((8,), (8, 4), (4, 14, None, 14, None, 14, None), (14, 7))
_HEAD_WIDTH = 96


class Features(NamedTuple):
    """A picture at three scales, each [rows, columns, channels]."""

    fine: tf.Tensor  # One cell for 4² pixels.
    middle: tf.Tensor  # For 8².
    coarse: tf.Tensor  # For 16².


class Block(Frozen):
    """A transformer block with windowed attention. One that `halves` the side also widens."""

    def __init__(self, weights: Published, window: int | None, halves: bool) -> None:
        super().__init__()
        self._window = window
        self.norms = [Normalization(weights / f"layer_norm{number}") for number in (1, 2)]
        self.shortcut = Linear.of(weights / "proj") if halves else None
        self.projection, self.mixing, self.hidden, self.last = (
            Linear.of(weights / name)
            for name in ("attn.qkv", "attn.proj", "mlp.proj_in", "mlp.proj_out")
        )

    def call(self, x: Float[tf.Tensor, "1 side side channels"]) -> tf.Tensor:
        normal = self.norms[0](x)
        windows = _cut(normal, self._window or x.shape[1])
        queries, keys, values = tf.split(self.projection(windows), 3, -1)
        if self.shortcut:
            x, queries = _pool(self.shortcut(normal)), _pool(queries)
        side, width = x.shape[-2:]
        shape = [windows.shape[0], -1, width]
        flat = tf.reshape(queries, shape), tf.reshape(keys, shape), tf.reshape(values, shape)
        mixed = tf.reshape(attend(*flat, width // _HEAD_WIDTH), queries.shape)
        x += self.mixing(_join(mixed)[:, :side, :side])
        # On a matrix, TensorFlow fuses the GELU into the product before it.
        rows = tf.reshape(self.norms[1](x), [-1, width])
        return x + tf.reshape(self.last(gelu(self.hidden(rows))), x.shape)


class Encoder(Frozen):
    """Encodes a standardised square picture, whose side is a multiple of 32."""

    def __init__(self, weights: Published) -> None:
        super().__init__()
        trunk, neck = weights / "vision_encoder.backbone", weights / "vision_encoder.neck.convs"
        patches, numbers = trunk / "patch_embed.projection", itertools.count()
        self.patches = Linear(patches["weight"].transpose(0, 2, 3, 1), patches["bias"])
        self._smooth, self._tile = trunk["pos_embed"][0], trunk["pos_embed_window"][0]
        self.stages = [
            [
                Block(trunk / "blocks" / next(numbers), window, stage > 0 and place == 0)
                for place, window in enumerate(windows)
            ]
            for stage, windows in enumerate(_WINDOWS)
        ]
        self.neck = [Linear.of(neck / number) for number in (3, 2, 1, 0)]
        self.narrowing = [Linear.of(weights / f"mask_decoder.conv_s{number}") for number in (0, 1)]
        self.no_memory = self.hold(weights["no_memory_embedding"])

    def call(self, pixels: Float[tf.Tensor, "size size 3"]) -> Features:
        # This is the 7×7 convolution. oneDNN's own can be very slow on a batch of one.
        padded = tf.pad(pixels[None], [[0, 0], [3, 3], [3, 3], [0, 0]])
        patches = tf.image.extract_patches(padded, [1, 7, 7, 1], [1, 4, 4, 1], [1] * 4, "VALID")
        x, scales = self.patches(patches) + self._positions(patches.shape[1]), []
        for blocks, lateral in zip(self.stages, self.neck, strict=True):
            for block in blocks:
                x = block(x)
            scales.append(lateral(x[0]))
        return Features(
            fine=self.narrowing[0](scales[0]),
            middle=self.narrowing[1](scales[1]),
            coarse=scales[2] + tf.repeat(tf.repeat(scales[3], 2, 0), 2, 1) + self.no_memory,
        )

    def _positions(self, side: int) -> np.ndarray:
        """A smooth code stretched over the picture, plus one that repeats in each window."""
        stretch = pytorch_bicubic(self._smooth.shape[-1], side)
        repeats = side // self._tile.shape[-1]
        code = stretch @ self._smooth @ stretch.T + np.tile(self._tile, (repeats, repeats))
        return code.transpose(1, 2, 0).astype(np.float32)


def _cut(x: tf.Tensor, window: int) -> tf.Tensor:
    """Cuts a square into [windows, window, window, channels], padded with zeros."""
    count, padding = math.ceil(x.shape[1] / window), [0, -x.shape[1] % window]
    grid = tf.reshape(tf.pad(x[0], [padding, padding, [0, 0]]), [count, window, count, -1])
    return tf.reshape(tf.transpose(grid, [0, 2, 1, 3]), [count**2, window, window, -1])


def _join(windows: tf.Tensor) -> tf.Tensor:
    count, window = math.isqrt(windows.shape[0]), windows.shape[1]
    grid = tf.transpose(tf.reshape(windows, [count, count, window, -1]), [0, 2, 1, 3])
    return tf.reshape(grid, [1, count * window, count * window, -1])


def _pool(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.max_pool2d(x, 2, 2, "VALID")
