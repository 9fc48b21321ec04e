"""What the objects' masks say about a second fit: where each can be, and what each pixel shows."""

import numpy as np
from scipy import ndimage

from data_pipelines.geometry.fields import Field
from scene_objects.photos import Photos
from scene_objects.slots import Slots

_REACH = 0.3  # Of an object's size: how far beyond its first surface it may turn out to go.
_BELIEF = 0.6


def hulls(lattice: Field, fitted: Field, slots: Slots, photos: Photos) -> np.ndarray:
    """The points of a lattice that are in some object's masks, wherever no other is in the way.

    `fitted` is the lattice of the slots' cells.
    """
    found = np.zeros(lattice.values.shape, bool)
    width = 2 * round(lattice.spacing * photos.focal / np.median(photos.cameras.distance)) + 1
    is_any = ndimage.maximum_filter(slots.masks > 0, (1, width, width))
    for number in slots.numbers:
        own = (
            fitted.points(slots.cells[slots.owners == number]) - lattice.corner
        ) / lattice.spacing
        reach = _REACH * np.ptp(own, axis=0).max() + 2
        low = np.maximum(own.min(0) - reach, 0).astype(int) * [1, 1, 0]
        high = np.minimum(own.max(0) + reach + 1, found.shape).astype(int)
        cells = low + np.indices(np.maximum(high - low, 0)).reshape(3, -1).T
        points, is_outlined = lattice.points(cells), slots.outlined[:, number, None, None]
        is_own = ndimage.maximum_filter(slots.masks == number, (1, width, width))
        inside, outside = (photos.count(each & is_outlined, points) for each in (is_own, ~is_any))
        fewest = min(3, slots.outlined[:, number].sum())
        is_kept = (inside >= np.maximum(fewest, 0.25 * is_outlined.sum())) & (
            outside <= 0.15 * inside
        )
        found[tuple(cells[is_kept].T)] = True
    return found


def hints(slots: Slots) -> np.ndarray:
    """See `fitting.fit`. An outline may be a pixel off, and one from the first fit says nothing."""
    is_believed = np.array(
        [own[mask] for own, mask in zip(slots.outlined, slots.masks, strict=True)]
    )
    is_object = ndimage.minimum_filter(is_believed & (slots.masks > 0), (1, 3, 3))
    is_clear = ~ndimage.maximum_filter(slots.masks > 0, (1, 3, 3)) & slots.outlined.any(1).reshape(
        -1, 1, 1
    )
    return np.float32(_BELIEF) * (is_object.astype(np.float32) - is_clear)
