"""Masks as people save them: label maps, soft mattes, cut-outs and JPEGs."""

from pathlib import Path

import numpy as np

from data_pipelines import images
from run_harness.errors import require

_PACKING = np.array([65536, 256, 1])
_MOST_COLORS = 64  # A cut-out with more is a photo, and its colours are no ids.


def coverage(path: Path, upright: bool = True) -> np.ndarray:
    """Opacities in 0..1. Every id of a label map is opaque."""
    values, alpha, is_lossy = _read(path, upright)
    if alpha is not None:
        return alpha / alpha.max()
    grey = values.max(-1)
    if _is_blended(values, is_lossy):
        return grey / np.float32(grey.max())
    return (grey > 0).astype(np.float32)


def object_ids(path: Path, upright: bool = True) -> np.ndarray:
    """Integers, with 0 for the background. A soft or JPEG mask has one object, or is refused."""
    values, alpha, is_lossy = _read(path, upright)
    if alpha is not None:
        inside = alpha > alpha.max() / 2
        ids = _packed(values) * inside
        is_colored = ids[inside].all() and len(np.unique(ids)) <= _MOST_COLORS
        return ids if is_colored and not _is_blended(ids[..., None], False) else 255 * inside
    if not _is_blended(values, is_lossy):
        return _packed(values)
    grey, peak = values.max(-1), values.max()
    plateaus = values[_is_flat(grey, 0.025 * peak) & (grey > 0.1 * peak)]
    color = np.median(plateaus if len(plateaus) else values[grey == peak], 0)
    others = np.abs(plateaus - color).max(-1) > 0.2 * peak
    require(
        peak > 127 and others.sum() <= 0.02 * len(others),
        f"{path} has object ids that are blended, by soft edges or JPEG compression. Save it as a "
        "PNG with hard edges.",
    )
    white = 255 if peak < 256 else 65535  # The id that the same mask has with a hard edge.
    return (grey > color.max() / 2) * _packed(white * (color > peak / 2))


def _read(path: Path, upright: bool) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """[height, width, 1 or 3] values, the alpha if it varies, and whether they are inexact."""
    image, kind = images.decode(path, upright=upright)
    alpha = None
    if image.mode in ("LA", "RGBA") and np.ptp(channel := np.asarray(image)[..., -1]):
        alpha = channel.astype(np.float32)
    values = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image)
    if values.dtype.kind == "f" and (values % 1).any() and values.max() <= 1:
        values = images.to_bytes(values)
    return np.atleast_3d(values).astype(np.int32), alpha, kind in ("JPEG", "MPO", "HEIF", "AVIF")


def _packed(values: np.ndarray) -> np.ndarray:
    return values @ _PACKING[-values.shape[-1] :]


def _is_blended(values: np.ndarray, is_lossy: bool) -> bool:
    """An id fills an area. A blend's values lie along thin lines, or climb in small steps."""
    ids = _packed(values)
    edges = [(ids[:, 1:] != ids[:, :-1]), (ids[1:] != ids[:-1])]
    beside = np.concatenate([ids[:, 1:][edges[0]], ids[1:][edges[1]]])
    levels = np.unique(beside[beside > 0])
    if is_lossy or len(levels) < 3:
        return is_lossy and bool(ids.any())
    if values.max() < 128 and len(levels) <= 16:
        return False
    is_block = ~(edges[0][1:] | edges[0][:-1] | edges[1][:, 1:])  # Four equal pixels.
    blocks, pixels = (_counts(each, levels) for each in (ids[1:, 1:][is_block], ids))
    if np.sum(blocks < 0.1 * pixels) > max(len(levels) / 2, 2):
        return True
    grey = values.max(-1)
    steps = np.abs(np.concatenate([np.diff(grey, axis=1 - a)[edges[a]] for a in (0, 1)]))
    return len(levels) > 32 and np.mean(steps <= 0.03 * grey.max()) > 0.9


def _counts(ids: np.ndarray, levels: np.ndarray) -> np.ndarray:
    ordered = np.sort(ids[ids > 0])
    return np.searchsorted(ordered, levels, "right") - np.searchsorted(ordered, levels)


def _is_flat(grey: np.ndarray, tolerance: float) -> np.ndarray:
    from scipy import ndimage

    side = max(5, max(grey.shape) // 100)
    return ndimage.morphological_gradient(grey, side) <= tolerance
