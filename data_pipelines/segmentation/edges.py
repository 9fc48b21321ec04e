"""Turns a coarse mask into an alpha channel whose edge follows the picture's colours."""

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines.segmentation import regions

_SIDE = 320  # The longest side at which an object's edge is worked out.
_BLUR = 0.8  # Smooths the edge, in pixels at that size.
_SURE = 2.0  # The logit beyond which a pixel is a sample of its side's colour.
_MOST_EVIDENCE = 3.0  # The most that each test of colour may add to a logit.
_NOISE = 0.003  # The least variance of a colour, whose channels run from 0 to 1.


def matte(picture: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Returns uint8 [height, width] alpha, from square logits that are stretched over the picture.

    Colour settles what the network left in doubt: the exact edge, thin parts and holes.
    """
    alpha = np.zeros(picture.shape[:2], np.uint8)
    if logits.max() <= 0:
        return alpha
    size = np.tile(picture.shape[1::-1], 2)
    around = regions.box(regions.grown(logits > 0, 3)) * size
    left, top, right, bottom = box = np.r_[np.floor(around[:2]), np.ceil(around[2:])].astype(int)
    extent = box[2:] - box[:2]
    scale = min(1, _SIDE / extent.max())
    reduced = np.ceil(extent * scale).astype(int)

    colours = _resize(picture, reduced, box)
    prior = _resize(logits, reduced, box / size * len(logits))
    fine = prior + _palette_evidence(colours, prior)
    fine += _local_evidence(colours, fine, cell=scale * np.sqrt(alpha.size / logits.size))
    mask = regions.without_specks(ndimage.gaussian_filter(fine, _BLUR) > 0, 0.01)
    mask |= _false_holes(mask, prior)

    soft = _resize(ndimage.gaussian_filter(mask.astype(np.float32), _BLUR), extent)
    # The blurred step is steepened until it is about one of the picture's pixels wide.
    alpha[top:bottom, left:right] = 255 * (0.5 + (soft - 0.5) * 2 * _BLUR / scale).clip(0, 1)
    return alpha


def _palette_evidence(colours: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """How much commoner each pixel's colour is on the object than off it, as a logit."""
    bins = np.ravel_multi_index(tuple(np.moveaxis(colours // 16, -1, 0)), (16, 16, 16))
    shares = []
    for samples in (logits > _SURE, logits < -_SURE):
        counts = np.bincount(bins[samples], minlength=16**3).reshape(16, 16, 16)
        shares.append(ndimage.gaussian_filter(counts / max(counts.sum(), 1), 0.6).ravel() + 1e-4)
    evidence = np.log(shares[0] / shares[1], dtype=np.float32)
    return evidence.clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)[bins]


def _local_evidence(colours: np.ndarray, logits: np.ndarray, cell: float) -> np.ndarray:
    """How much more each pixel is like the object near it than the background, as a logit.

    `cell` is the number of pixels that one of the network's logits spans.
    """
    colours = colours.astype(np.float32) / 255
    window = 2 * round(2.5 * cell) + 1
    inside, inside_variance, inside_share = _nearby(colours, logits > _SURE, window)
    outside, outside_variance, outside_share = _nearby(colours, logits < -_SURE, window)
    nearer = _squared(colours - outside) - _squared(colours - inside)
    evidence = nearer / (inside_variance + outside_variance + _NOISE)
    both_seen = (20 * np.minimum(inside_share, outside_share)).clip(0, 1)
    return both_seen * evidence.clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)


def _false_holes(mask: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The gaps that are specks, or that only colour speaks for, as with a print or a reflection."""
    labels, _ = ndimage.label(~mask)
    areas = np.bincount(labels.ravel())
    belief = np.bincount(labels.ravel(), prior.ravel()) / areas.clip(1)
    is_speck, is_small = areas < 0.002 * mask.sum(), areas < 0.01 * mask.sum()
    return (is_speck | (belief > np.where(is_small, _SURE / 2, _SURE)))[labels]


def _nearby(colours: np.ndarray, samples: np.ndarray, window: int) -> tuple[np.ndarray, ...]:
    """The mean and variance of the samples' colours around each pixel, and their share of it."""
    moments = np.dstack([colours, _squared(colours), samples]) * samples[..., None]
    moments = ndimage.uniform_filter(moments, window, axes=(0, 1))
    means = moments / np.maximum(moments[..., 4:], 1e-3)
    return means[..., :3], (means[..., 3] - _squared(means[..., :3])).clip(0), moments[..., 4]


def _squared(colours: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c->...", colours, colours)


def _resize(values: np.ndarray, size: np.ndarray, box: np.ndarray | None = None) -> np.ndarray:
    part = None if box is None else tuple(box)
    return np.asarray(Image.fromarray(values).resize(tuple(size), Image.Resampling.BILINEAR, part))
