"""The order of the fit: the whole workspace coarsely, and then ever finer round what was found."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from data_pipelines.geometry.fields import Field
from scene_objects.calibration.photos import ViewBatch
from scene_objects.volume import fusion, optimization
from scene_objects.volume.optimization import Volume

_COARSE = 1 / 36  # In the workspace's radii, as is the next.
_HEIGHT = 1.2
_SEEN_BY = 0.5  # The share of the views that must have a point of the workspace in frame.
_MOST_CELLS = 1_000_000
_FINEST = 1.25  # The last lattice's cells, in pixels.
FIRST_ROUNDS, SECOND_ROUNDS = (18, 12, 10), (18, 14)

Tick = Callable[[], object]
Inside = Callable[[np.ndarray], np.ndarray]


def pixel(photos: ViewBatch) -> float:
    """The usual width of a pixel at the workspace's middle."""
    return float(np.median(photos.cameras.distance)) / photos.focal


def workspace(photos: ViewBatch, is_inside: Inside | None) -> tuple[Field, np.ndarray]:
    """A coarse lattice, and its points that enough cameras see and none stands near."""
    # The cameras look at the middle of what is tall.
    eyes, back = photos.cameras.position, photos.cameras.pose[..., 2]
    along = (eyes[:, :2] * back[:, :2]).sum(1) / ((back[:, :2] ** 2).sum(1) + 1e-9)
    height = np.clip(np.median(eyes[:, 2] - along * back[:, 2]), 0, 1.5) + _HEIGHT
    lattice = on_support([-1, -1, 0], [1, 1, height], _COARSE)
    points = lattice.points(np.indices(lattice.values.shape).reshape(3, -1).T)
    allowed = np.hypot(*points[:, :2].T) < 1 if is_inside is None else is_inside(points)
    places, is_seen = photos.project(points[allowed])
    is_far = ((places[..., 2] > 0.22 * photos.cameras.distance[:, None]) | ~is_seen).all(0)
    allowed[allowed] = is_far & (is_seen.sum(0) >= max(_SEEN_BY * len(photos), 3))
    return lattice, allowed.reshape(lattice.values.shape)


def interior(lattice: Field, allowed: np.ndarray) -> Field:
    """1 in the workspace, and 0 at its edge. The support is no edge."""
    padded = np.pad(np.pad(allowed, [(0, 0), (0, 0), (1, 0)], "edge"), 1)
    return lattice.holding(ndimage.binary_erosion(padded)[1:-1, 1:-1, 2:-1])


def on_support(low: ArrayLike, high: ArrayLike, spacing: float) -> Field:
    """A lattice whose lowest layer is the support."""
    lattice = Field.empty(low, high, spacing)
    return Field(lattice.values, lattice.corner * [1, 1, 0], spacing)


def spacings(photos: ViewBatch) -> tuple[float, float]:
    """Of the middle level and of the finest."""
    finest = min(_FINEST * pixel(photos), _COARSE / 2)
    return float(np.sqrt(finest * _COARSE)), finest


def first_fit(photos: ViewBatch, lattice: Field, allowed: np.ndarray, tick: Tick) -> Volume:
    """From fog all over the workspace."""
    fog = Volume.fog(lattice, allowed)
    return _descend(fog, photos, None, spacings(photos), FIRST_ROUNDS, tick)


def second_fit(
    photos: ViewBatch, lattice: Field, allowed: np.ndarray, hints: np.ndarray, tick: Tick
) -> Volume:
    """From fog again, but only where the objects' masks allow, and with those as further terms."""
    fog = Volume.fog(lattice, allowed)
    return _descend(fog, photos, hints, spacings(photos)[1:], SECOND_ROUNDS, tick)


def _descend(
    volume: Volume,
    photos: ViewBatch,
    hints: np.ndarray | None,
    finer: Sequence[float],
    rounds: Sequence[int],
    tick: Tick,
) -> Volume:
    earlier = None
    for spacing, count in zip((0, *finer), rounds, strict=True):
        if spacing:
            if (refined := around_objects(volume, photos, spacing)) is None:
                break
            earlier, volume = volume, refined
        factor = max(int(volume.lattice.spacing / pixel(photos) / 1.1), 1)
        small, clear, own = photos.reduced(factor), None, None
        if hints is not None:
            middles = hints[:, factor // 2 :: factor, factor // 2 :: factor]
            own = middles[:, : small.size[0], : small.size[1]]
            clear = own < 0 if (own < 0).any((1, 2)).all() else None
        if clear is None and earlier:
            clear = on_background(small, earlier.depths(small), earlier.lattice.spacing)
        # Print that is finer than a cell would look like a wrong depth.
        blur = 0.45 * volume.lattice.spacing / pixel(small)
        colors = ndimage.gaussian_filter(small.colors, (0, blur, blur, 0), truncate=2.5)
        optimization.fit(volume, dataclasses.replace(small, colors=colors), clear, own, count, tick)
    return volume


def on_background(photos: ViewBatch, depths: np.ndarray, spacing: float) -> np.ndarray:
    """The pixels that show no object. A surface that lies on the support is the support's."""
    clear = np.isinf(depths)
    for view, depth in enumerate(depths):
        heights = photos.points(view, depth, np.isfinite(depth))[:, 2]
        clear[view, np.isfinite(depth)] = heights < 0.7 * spacing
    return clear


def around_objects(volume: Volume, photos: ViewBatch, spacing: float) -> Volume | None:
    """A finer volume near the surfaces that the views see, if there are any."""
    reduced = photos.reduced(max(int(volume.lattice.spacing / pixel(photos) / 1.5), 1))
    evidence = fusion.fuse(volume.lattice, reduced, volume.depths(reduced))
    kept = evidence.skin() | ((volume.logits.values > -1.5) & (evidence.views >= 3))
    kept = without_dust(kept & (volume.index > 0), 6)
    if not kept.any():
        return None
    cells = ndimage.maximum_filter(kept, 5).sum()
    spacing = max(spacing, volume.lattice.spacing * (cells / _MOST_CELLS) ** (1 / 3))
    return optimization.refined(volume, kept, spacing, 2)


def without_dust(cells: np.ndarray, fewest: int) -> np.ndarray:
    """Drops the small clusters, and those that do not rise above the lowest two layers."""
    labels = ndimage.label(cells, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(labels[..., 2:].ravel(), minlength=labels.max() + 1)
    return cells & (sizes >= fewest)[labels]
