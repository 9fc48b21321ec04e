"""What the objects' masks say about a second fit: where each can be, and what each pixel shows."""

import numpy as np
from scipy import ndimage

from data_pipelines.geometry.fields import Field
from scene_objects.calibration.photos import ViewBatch
from scene_objects.instances.slots import Slots

_REACH = 0.3  # Of an object's size: how far beyond its first surface it may turn out to go.
_BELIEF = 0.6
_ENOUGH = 5  # Outlines of one object.
_CLEARANCE = 0.04  # In the workspace's radii.


def hulls(
    lattice: Field, fitted: Field, slots: Slots, photos: ViewBatch, depths: np.ndarray
) -> np.ndarray:
    """The points of a lattice that are in some object's masks, wherever no other is in the way.

    `fitted` is the lattice of the slots' cells, and `depths` are the first fit's.
    """
    found = np.zeros(lattice.values.shape, bool)
    width = 2 * round(lattice.spacing * photos.focal / np.median(photos.cameras.distance)) + 1
    is_any = ndimage.maximum_filter(slots.masks > 0, (1, width, width))
    for number in slots.numbers:
        surface = fitted.points(slots.cells[slots.owners == number])
        own = (surface - lattice.corner) / lattice.spacing
        reach = _REACH * np.ptp(own, axis=0).max() + 2
        low = np.maximum(own.min(0) - reach, 0).astype(int) * [1, 1, 0]
        high = np.minimum(own.max(0) + reach + 1, found.shape).astype(int)
        cells = low + np.indices(np.maximum(high - low, 0)).reshape(3, -1).T
        points, is_outlined = lattice.points(cells), slots.outlined[:, number, None, None]
        is_own = ndimage.maximum_filter(slots.masks == number, (1, width, width))
        outside, outlines = photos.count(~is_any & is_outlined, points), is_outlined.sum()
        is_kept = outside == 0
        if outlines >= _ENOUGH:  # Of fewer, too many may show something in front of the object.
            inside = photos.count(is_own & is_outlined, points)
            is_kept = (inside >= max(3, 0.25 * outlines)) & (outside <= 0.15 * inside)
        is_kept[is_kept] = ~_well_before(points[is_kept], number, slots, photos, depths)
        found[tuple(cells[is_kept].T)] = True
    return found


def _well_before(
    points: np.ndarray, number: int, slots: Slots, photos: ViewBatch, depths: np.ndarray
) -> np.ndarray:
    """From one side alone, all the space before an object is in its masks, yet clearly empty."""
    places, is_within = photos.project(points)
    is_before = places[..., 2] + _CLEARANCE < photos.look_up(depths, places)
    shows = is_within & photos.look_up((slots.masks == number) & np.isfinite(depths), places)
    return (shows & is_before).sum(0) > 0.8 * is_within.sum(0)


def without_holes(depths: np.ndarray, hints: np.ndarray) -> np.ndarray:
    """A ray that an object's mask claims, and that met nothing, is no evidence of empty space."""
    return np.where(np.isinf(depths) & (hints > 0), np.float32(0), depths)


def hints(slots: Slots) -> np.ndarray:
    """See `fitting.fit`. An outline may be a pixel off, and one from the first fit says nothing."""
    is_believed = np.array(
        [own[mask] for own, mask in zip(slots.outlined, slots.masks, strict=True)]
    )
    is_object = ndimage.minimum_filter(is_believed & (slots.masks > 0), (1, 3, 3))
    has_outlines = np.reshape(slots.outlined.any(1), (-1, 1, 1))
    is_clear = ~ndimage.maximum_filter(slots.masks > 0, (1, 3, 3)) & has_outlines
    return np.float32(_BELIEF) * (is_object.astype(np.float32) - is_clear)
