"""Turns a coarse mask into an alpha channel whose edge follows the picture's colours."""

import numpy as np
from PIL import Image
from scipy import ndimage

from voxel_ige.segmenter import regions

_SIDE = 320  # The longest side at which an object's edge is worked out.
_SURE = 2.0  # The logit beyond which a pixel is a sample of its side's colour.
_MOST_EVIDENCE = 4.0  # The most that colour may add to a logit.
_NOISE = 0.003  # The least variance of a colour, whose channels run from 0 to 1.


def matte(picture: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Returns uint8 [height, width] alpha, from logits that are stretched over the picture."""
    alpha = np.zeros(picture.shape[:2], np.uint8)
    if logits.max() <= 0:
        return alpha
    size = np.tile(picture.shape[1::-1], 2)
    around = regions.box(ndimage.binary_dilation(logits > 0, iterations=3)) * size
    around[:2], around[2:] = np.floor(around[:2]), np.ceil(around[2:])
    left, top, right, bottom = around.astype(int)
    extent = around[2:] - around[:2]
    scale = min(1, _SIDE / extent.max())
    work = tuple(np.ceil(extent * scale).astype(int))

    colours = Image.fromarray(picture).resize(work, Image.Resampling.BILINEAR, tuple(around))
    fine = _resize(logits, work, tuple(around / size * len(logits)))
    cell = scale * np.sqrt(alpha.size / logits.size)
    fine = fine + _colour_evidence(np.asarray(colours, np.float32) / 255, fine, cell)
    mask = regions.without_specks(ndimage.gaussian_filter(fine, 0.8) > 0, 0.01)
    mask = ~regions.without_specks(~mask, 0.002)

    soft = _resize(
        ndimage.gaussian_filter(mask.astype(np.float32), 0.8), (right - left, bottom - top)
    )
    alpha[top:bottom, left:right] = 255 * (0.5 + (soft - 0.5) * 1.5 / scale).clip(0, 1)
    return alpha


def _colour_evidence(colours: np.ndarray, logits: np.ndarray, cell: float) -> np.ndarray:
    """How much more each pixel is like the object near it than the background, as a logit."""
    window = 2 * round(2.5 * cell) + 1
    inside, inside_variance, inside_share = _nearby(colours, logits > _SURE, window)
    outside, outside_variance, outside_share = _nearby(colours, logits < -_SURE, window)
    nearer = _squared(colours - outside) - _squared(colours - inside)
    evidence = nearer / (inside_variance + outside_variance + _NOISE)
    both_seen = (20 * np.minimum(inside_share, outside_share)).clip(0, 1)
    return both_seen * evidence.clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)


def _nearby(colours: np.ndarray, samples: np.ndarray, window: int) -> tuple[np.ndarray, ...]:
    """The mean and variance of the samples' colours around each pixel, and their share of it."""
    moments = np.dstack([colours, _squared(colours), samples]) * samples[..., None]
    moments = ndimage.uniform_filter(moments, window, axes=(0, 1))
    means = moments / np.maximum(moments[..., 4:], 1e-3)
    return means[..., :3], (means[..., 3] - _squared(means[..., :3])).clip(0), moments[..., 4]


def _squared(colours: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c->...", colours, colours)


def _resize(values: np.ndarray, size: tuple, box: tuple | None = None) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize(size, Image.Resampling.BILINEAR, box))
