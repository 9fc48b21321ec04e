"""Holds a frustum grid to the outline in its picture, which is known exactly."""

import numpy as np
from PIL import Image
from scipy import ndimage

# A voxel is full if the surface touches it at all, so a grid is this many cells too fat.
FATNESS = 0.6

_SLOPE = 6.0  # Logits for each cell, across the outline.
_RESCUED = 1.5


def distances(alpha: np.ndarray, resolution: int) -> np.ndarray:
    """For each column of a grid, how many cells it lies inside a square mask; outside, below 0."""
    side = max(2 * resolution, 192)
    mask = np.asarray(Image.fromarray(alpha).resize((side, side), Image.Resampling.BILINEAR)) > 100
    if mask.all() or not mask.any():
        farthest = resolution if mask.any() else -resolution
        return np.full((resolution, resolution), farthest, np.float32)
    inside, outside = ndimage.distance_transform_edt(mask), ndimage.distance_transform_edt(~mask)
    signed = np.where(mask, inside - 0.5, 0.5 - outside)
    cells = Image.fromarray((signed * resolution / side).astype(np.float32))
    return np.asarray(cells.resize((resolution, resolution), Image.Resampling.BILINEAR))


def ceiling(inside: np.ndarray) -> np.ndarray:
    """[row, column, 1]: the greatest logit that the outline allows."""
    return (_SLOPE * (inside + FATNESS + 0.15))[..., None]


def fitted(logits: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Empties the columns outside the outline, and gives each one inside at least a few cells.

    The network may be sure that a thin leg is there, but not at which depth, and so leave every
    cell empty. Such a column is raised until its likeliest cells are full. Its neighbours have a
    say in which those are, so that a leg stays in one piece. On a finer grid than 64³ the
    raised cells do not join up, and would be bridged into parts that are not there.
    """
    if len(logits) > 64:
        return np.minimum(logits, ceiling(inside))
    peaks = logits.max(-1)
    wanted = np.minimum(ceiling(inside)[..., 0], _RESCUED)
    lacking = np.clip(np.where(inside > -1.5, wanted - peaks, 0), 0, 3)
    agreed = ndimage.gaussian_filter(logits - peaks[..., None], (1.2, 1.2, 0.5))
    rescued = wanted[..., None] + 3 * (agreed - agreed.max(-1, keepdims=True))
    raised = np.where((lacking > 0)[..., None], np.maximum(logits, rescued), logits)
    return np.minimum(raised, ceiling(inside))
