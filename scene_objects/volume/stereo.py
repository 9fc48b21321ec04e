"""Measures depth from the pictures alone, where they have texture: PatchMatch stereo.

The fit compares single colours, which a change of exposure or gloss upsets. A patch's correlation
survives both. Only what several views agree on is kept, so the result is sparse, like a sensor's.
"""

import dataclasses
from collections.abc import Sequence

import numba
import numpy as np
from scipy import ndimage
from skimage import measure

from scene_objects import threads
from scene_objects.calibration.photos import ViewBatch

_STRIDE = 3  # Pixels between the patches' middles.
_SIDE, _STEP = 6, 1.8  # A patch's samples along a side, and the pixels between them.
_SOURCES = 5  # The most views that a patch is compared with.
_BEST_ANGLE = 18.0  # Degrees between two views.
_SWEEPS, _FINE_SWEEPS = 6, 1
_MANY_VIEWS = 16  # With so many, two others must confirm a point, and not one.
_FAINT = 0.004  # A patch whose grey varies less has no texture.
_STEEPEST = 5.0  # The tangent of the angle at which a patch is seen.
_SURE, _MATCHED = 0.15, 0.45  # One minus a correlation.
_SAME = 1.5  # Pixels' widths between two views' depths of one point.
_SENSED = 0.015  # The same for a sensor, as a share of the depth.


def with_depths(photos: ViewBatch, points: np.ndarray) -> ViewBatch:
    """Adds depths where the photos have none.

    Args:
        photos: In the stage's frame.
        points: Some on the surfaces, to start from.
    """
    sources = _sources(photos, np.median(points, 0) if len(points) else np.zeros(3))
    small = photos.reduced(2)
    rough, rough_depths = _measured(small, sources, _seeds(small, points), _SWEEPS)
    rough = _doubled(rough * [0.5, 0.5, 1, 0], [side // _STRIDE for side in photos.size])
    depths = _measured(photos, sources, rough, _FINE_SWEEPS)[1]
    # Where a picture is blurred or nearly plain, only the larger patches match.
    depths = np.where(depths > 0, depths, _doubled(rough_depths, photos.size) * photos.valid)
    sensed = photos.depths
    if (
        sensed.any((1, 2)).sum() >= _SOURCES
    ):  # Gloss gives a sensor readings that no other view has.
        views = range(len(photos))
        sensed = np.array(threads.each(lambda v: _agreed(photos, photos.depths, v, _SENSED), views))
    return dataclasses.replace(photos, depths=np.where(sensed > 0, sensed, depths))


def _measured(
    photos: ViewBatch, sources: np.ndarray, start: np.ndarray, sweeps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns every patch's plane, as `_match` does, and the depths that views agree on."""
    grey = ndimage.gaussian_filter(photos.colors.mean(-1), (0, 0.6, 0.6))
    grey -= ndimage.gaussian_filter(grey, (0, 3, 3))  # Any two smooth slopes of light correlate.
    matrices, inverses, views = photos.projections(), photos.unprojections(), range(len(photos))

    def of_view(view: int) -> np.ndarray:
        relative = matrices[sources[view]] @ np.r_[inverses[view], [[0, 0, 0, 1]]]
        pictures = photos.colors[view], photos.valid[view], grey[view], grey[sources[view]]
        return _match(*pictures, relative, inverses[view], start[view], sweeps)

    same = _SAME / photos.focal
    planes = np.array(threads.each(of_view, views))
    found = np.array([_depths(each, photos.size) for each in planes]) * photos.valid
    return planes, np.array(threads.each(lambda view: _agreed(photos, found, view, same), views))


def _doubled(maps: np.ndarray, size: Sequence[int]) -> np.ndarray:
    rows, columns = (
        np.minimum(np.arange(n) // 2, m - 1) for n, m in zip(size, maps.shape[1:], strict=False)
    )
    return maps[:, rows][:, :, columns].copy()


def _sources(photos: ViewBatch, middle: np.ndarray) -> np.ndarray:
    """For each view, the others: first those far enough to give depth, yet near enough to match."""
    eyes = photos.cameras.position - middle
    eyes /= np.linalg.norm(eyes, axis=1, keepdims=True)
    angles = np.degrees(np.arccos(np.clip(eyes @ eyes.T, -1, 1)))
    unfitness = np.abs(np.log((angles + 1e-3) / _BEST_ANGLE)) + 100 * np.eye(len(eyes))
    return np.argsort(unfitness, axis=1)[:, : min(2 * _SOURCES + 2, len(eyes) - 1)]


def _seeds(photos: ViewBatch, points: np.ndarray) -> np.ndarray:
    """For each patch, a plane that faces the camera, through the point that is drawn nearest."""
    seeds = np.zeros((len(photos), *(side // _STRIDE for side in photos.size)))
    for own, places, is_within in zip(seeds, *photos.project(points), strict=True):
        places = places[is_within][np.argsort(-places[is_within, 2])]
        rows, columns = np.minimum(places[:, 1::-1] // _STRIDE, np.subtract(own.shape, 1)).T
        own[rows.astype(int), columns.astype(int)] = places[:, 2]
        if own.any():
            own[...] = own[tuple(ndimage.distance_transform_edt(own == 0, None, False, True))]
    seeds = np.where(seeds > 0, seeds, photos.cameras.distance[:, None, None])
    return np.array([0, 0, 1, 0]) / seeds[..., None]


def _depths(planes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Each pixel's depth on the plane of its patch, or 0."""
    rows, columns = np.indices(size)
    own = planes[
        np.minimum(rows // _STRIDE, planes.shape[0] - 1),
        np.minimum(columns // _STRIDE, planes.shape[1] - 1),
    ]
    nearness = own[..., 0] * (columns + 0.5) + own[..., 1] * (rows + 0.5) + own[..., 2]
    is_matched = (own[..., 3] < _MATCHED) & (nearness > 1e-3)
    return (is_matched / np.maximum(nearness, 1e-3)).astype(np.float32)


def _agreed(photos: ViewBatch, depths: np.ndarray, view: int, same: float) -> np.ndarray:
    """A view's depths, where others have found the same point."""
    is_found = depths[view] > 0
    points = photos.points(view, depths[view], is_found)
    places, is_within = photos.project(points)
    misses = np.abs(photos.look_up(depths, places) - places[..., 2])
    witnesses = (is_within & (misses < same * places[..., 2])).sum(0) - 1
    is_agreed = witnesses >= (2 if len(photos) >= _MANY_VIEWS else 1)
    # Chance agreements come in specks, most often on the support, which every patch is offered.
    kinds = np.zeros(is_found.shape, np.uint8)
    kinds[is_found] = is_agreed * (1 + (points[:, 2] > 0.02))
    labels = measure.label(kinds, connectivity=1)
    return depths[view] * ((kinds > 0) & (np.bincount(labels.ravel()) > 4 * _STRIDE**2)[labels])


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _match(
    colors: np.ndarray,
    valid: np.ndarray,
    grey: np.ndarray,
    others: np.ndarray,
    relative: np.ndarray,
    inverse: np.ndarray,
    start: np.ndarray,
    sweeps: int,
) -> np.ndarray:
    """[row, column, 4] of patches: a plane's a, b and c, with 1 / depth = a x + b y + c; its cost.

    A patch that matches the support well is done. Each sweep offers the others their neighbours'
    planes, one from anywhere, and their own with random changes.
    """
    np.random.seed(0)
    (rows, columns), planes = start.shape[:2], start.copy()
    planes[..., 3] = 2
    patch, offers = np.empty((2, _SIDE**2), np.float32), np.empty((8, 3))
    offers[0], per_pixel = -inverse[2, :3] / inverse[2, 3], np.sqrt((inverse[:, 0] ** 2).sum())
    is_open = valid[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE].copy()
    for sweep in range(sweeps):
        way = 1 - 2 * (sweep % 2)
        for place in np.arange(rows * columns)[::way]:
            row, column = divmod(place, columns)
            x, y = (column + 0.5) * _STRIDE, (row + 0.5) * _STRIDE
            if not is_open[row, column] or not _read_patch(colors, grey, x, y, patch):
                continue
            own = planes[row, column]
            offers[1] = own[:3]
            offers[2] = planes[min(max(row - way, 0), rows - 1), column, :3]
            offers[3] = planes[row, min(max(column - way, 0), columns - 1), :3]
            offers[4] = planes[np.random.randint(rows), np.random.randint(columns), :3]
            for offer in range(2 if sweep else 0, 8):
                a, b, c = offers[offer, 0], offers[offer, 1], offers[offer, 2]
                if offer > 4:  # A poor match leaps, and a good one creeps.
                    reach = min(own[3], 1.0) * 0.25 ** (offer - 5) + 0.004
                    a, b, c = _shaken(own, x, y, reach, per_pixel)
                nearness = a * x + b * y + c
                if nearness > 0 and np.hypot(a, b) < _STEEPEST * nearness * per_pixel:
                    cost = _cost(patch, others, relative, x, y, a, b, nearness)
                    if cost < own[3]:
                        own[0], own[1], own[2], own[3] = a, b, c, cost
                if offer == 0 and own[3] < _SURE:
                    is_open[row, column] = False
                    break
    return planes


@numba.njit(cache=True, inline="always", fastmath=True)
def _shaken(
    plane: np.ndarray, x: float, y: float, reach: float, per_pixel: float
) -> tuple[float, float, float]:
    """Moves and tilts a plane at random, about its point at a pixel."""
    nearness = (plane[0] * x + plane[1] * y + plane[2]) * (1 + 0.15 * reach * np.random.randn())
    tilt = (reach + 0.1) * nearness * per_pixel
    a, b = plane[0] + tilt * np.random.randn(), plane[1] + tilt * np.random.randn()
    return a, b, nearness - a * x - b * y


@numba.njit(cache=True, inline="always", error_model="numpy", fastmath=True)
def _read_patch(
    colors: np.ndarray, grey: np.ndarray, x: float, y: float, patch: np.ndarray
) -> bool:
    """Fills in the samples' weights, and their standardised values times those.

    A sample of another colour than the middle's weighs less, so that an object's edge does not
    lend its depth to the table beside it. Returns whether there is any texture.
    """
    half = _STEP * (_SIDE - 1) / 2
    if not (half + 1 < x < grey.shape[1] - half - 1 and half + 1 < y < grey.shape[0] - half - 1):
        return False
    total = mean = square = 0.0
    for sample in range(_SIDE**2):
        u, v = x - half + _STEP * (sample % _SIDE), y - half + _STEP * (sample // _SIDE)
        difference = 0.0
        for channel in range(3):
            difference += abs(colors[int(v), int(u), channel] - colors[int(y), int(x), channel])
        weight, value = 1 / (1 + (difference / 0.2) ** 2) ** 2, _sample(grey, u, v)
        patch[0, sample], patch[1, sample] = weight, value
        total, mean, square = total + weight, mean + weight * value, square + weight * value**2
    mean /= total
    deviation = np.sqrt(max(square / total - mean**2, 1e-12))
    for sample in range(_SIDE**2):
        patch[0, sample] /= total
        patch[1, sample] = patch[0, sample] * (patch[1, sample] - mean) / deviation
    return deviation > _FAINT


@numba.njit(cache=True, inline="always", fastmath=True)
def _sample(grey: np.ndarray, x: float, y: float) -> float:
    u, v = np.float32(x - 0.5), np.float32(y - 0.5)
    j, i = np.uint32(u), np.uint32(v)
    right, down, one = u - np.float32(j), v - np.float32(i), np.uint32(1)
    upper = grey[i, j] + right * (grey[i, j + one] - grey[i, j])
    lower = grey[i + one, j] + right * (grey[i + one, j + one] - grey[i + one, j])
    return upper + down * (lower - upper)


@numba.njit(cache=True, inline="always", error_model="numpy", fastmath=True)
def _cost(
    patch: np.ndarray,
    others: np.ndarray,
    relative: np.ndarray,
    x: float,
    y: float,
    a: float,
    b: float,
    nearness: float,
) -> float:
    """One minus the correlation, as a weighted mean over the two views that match best."""
    least = second = 1.0
    half, count = (_SIDE - 1) / 2, 0
    for view in range(len(others)):
        m = relative[view]
        w = m[2, 0] * x + m[2, 1] * y + m[2, 2] + m[2, 3] * nearness
        u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] + m[0, 3] * nearness) / w
        v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] + m[1, 3] * nearness) / w
        # The plane's homography, to first order: where one step across and one down lead.
        w_x, w_y, step = m[2, 0] + m[2, 3] * a, m[2, 1] + m[2, 3] * b, _STEP / w
        u_x = (m[0, 0] + m[0, 3] * a - u * w_x) * step
        u_y = (m[0, 1] + m[0, 3] * b - u * w_y) * step
        v_x = (m[1, 0] + m[1, 3] * a - v * w_x) * step
        v_y = (m[1, 1] + m[1, 3] * b - v * w_y) * step
        wide, tall = half * (abs(u_x) + abs(u_y)) + 1, half * (abs(v_x) + abs(v_y)) + 1
        is_within = wide < u < others.shape[2] - wide and tall < v < others.shape[1] - tall
        if w <= 0 or not is_within or u_x * v_y - u_y * v_x < 0.12 * _STEP**2:
            continue
        u, v, other = u - half * (u_x + u_y), v - half * (v_x + v_y), others[view]
        mean = square = product = np.float32(0)
        for down in range(_SIDE):
            for across in range(_SIDE):
                value = _sample(other, u + across * u_x + down * u_y, v + across * v_x + down * v_y)
                sample = down * _SIDE + across
                mean, square = mean + patch[0, sample] * value, square + patch[0, sample] * value**2
                product += patch[1, sample] * value
        cost = 1 - product / np.sqrt(np.maximum(square - mean**2, _FAINT**2 / 4))
        least, second = min(least, cost), min(second, max(least, cost))
        count += 1
        if count == _SOURCES:
            break
    return 0.65 * least + 0.35 * second
