"""SAM 2.1's picture encoder: the Hiera-T trunk, and the neck that joins its scales."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from data_pipelines.segmentation.layers import Layer, attend, dense, gelu, normalize

# The side of each block's attention window, stage by stage. None is the whole picture.
_WINDOWS = ((8,), (8, 4), (4, 14, None, 14, None, 14, None), (14, 7))
_HEAD_WIDTH = 96


class Features(NamedTuple):
    """A picture at three scales, each [rows, columns, channels]."""

    fine: np.ndarray  # One cell for 4² pixels.
    middle: np.ndarray  # For 8².
    coarse: np.ndarray  # For 16².


def encode(network: Layer, pixels: np.ndarray) -> Features:
    """Encodes a standardised float32 [size, size, 3] picture, whose size is a multiple of 32."""
    trunk, neck = network / "vision_encoder.backbone", network / "vision_encoder.neck.convs"
    patches = sliding_window_view(np.pad(pixels, [(3, 3), (3, 3), (0, 0)]), (7, 7), (0, 1))
    side = len(pixels) // 4
    x = dense(trunk / "patch_embed.projection", patches[::4, ::4].reshape(side, side, -1))
    x += _positions(network, side)

    scales, index = [], 0
    for stage, windows in enumerate(_WINDOWS):
        for place, window in enumerate(windows):
            x = _block(trunk / "blocks" / index, x, window or len(x), stage > 0 and place == 0)
            index += 1
        scales.append(dense(neck / (3 - stage), x))

    return Features(
        fine=dense(network / "mask_decoder.conv_s0", scales[0]),
        middle=dense(network / "mask_decoder.conv_s1", scales[1]),
        coarse=scales[2] + scales[3].repeat(2, 0).repeat(2, 1) + network["no_memory_embedding"],
    )


def _block(layer: Layer, x: np.ndarray, window: int, halves: bool) -> np.ndarray:
    """One transformer block on [side, side, channels]. It may halve the side, and widen."""
    normal = normalize(layer / "layer_norm1", x)
    if halves:
        x = _pool(dense(layer / "proj", normal))
    windows = _cut(dense(layer / "attn.qkv", normal), window, filler=layer["attn.qkv.bias"])
    queries, keys, values = np.split(windows, 3, -1)
    if halves:
        queries = _pool(queries)
    flat = (*windows.shape[:2], -1, x.shape[-1])
    num_heads = x.shape[-1] // _HEAD_WIDTH
    mixed = attend(queries.reshape(flat), keys.reshape(flat), values.reshape(flat), num_heads)
    x = x + dense(layer / "attn.proj", _join(mixed.reshape(queries.shape))[: len(x), : len(x)])
    hidden = gelu(dense(layer / "mlp.proj_in", normalize(layer / "layer_norm2", x)))
    return x + dense(layer / "mlp.proj_out", hidden)


def _cut(x: np.ndarray, window: int, filler: np.ndarray) -> np.ndarray:
    """Cuts a square into [count, count, window, window, channels], padded with `filler`."""
    count = math.ceil(len(x) / window)
    if count * window > len(x):
        padded = np.tile(filler, (count * window, count * window, 1))
        padded[: len(x), : len(x)] = x
        x = padded
    return x.reshape(count, window, count, window, -1).swapaxes(1, 2)


def _join(windows: np.ndarray) -> np.ndarray:
    side = windows.shape[0] * windows.shape[2]
    return windows.swapaxes(1, 2).reshape(side, side, -1)


def _pool(x: np.ndarray) -> np.ndarray:
    """The largest of each 2×2 in [..., rows, columns, channels]."""
    x = np.maximum(x[..., ::2, :, :], x[..., 1::2, :, :])
    return np.maximum(x[..., ::2, :], x[..., 1::2, :])


@functools.lru_cache(maxsize=2)
def _positions(network: Layer, side: int) -> np.ndarray:
    """A smooth code stretched over the picture, plus one that repeats in each window."""
    trunk = network / "vision_encoder.backbone"
    smooth, tile = trunk["pos_embed"][0], trunk["pos_embed_window"][0]
    stretch = _bicubic(smooth.shape[-1], side)
    repeats = side // tile.shape[-1]
    code = stretch @ smooth @ stretch.T + np.tile(tile, (repeats, repeats))
    return np.ascontiguousarray(code.transpose(1, 2, 0), np.float32)


def _bicubic(source: int, target: int) -> np.ndarray:
    """The [target, source] matrix of Keys's cubic with a = −¾, repeating the ends."""
    taps = np.arange(-2, source + 2)
    d = np.abs((np.arange(target)[:, None] + 0.5) * source / target - 0.5 - taps)
    near, far = 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2
    return np.select([d <= 1, d < 2], [near, far]) @ np.eye(source)[taps.clip(0, source - 1)]
