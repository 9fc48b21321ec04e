"""PatchMatch multi-view stereo (Bleyer et al., 2011), in two levels.

Patches are compared by normalised cross-correlation, which exposure and gloss hardly change. Only
depths that several views agree on are kept, so a depth map has holes, as a sensor's has.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from jaxtyping import Float
from scipy import ndimage
from skimage import measure

from scene_objects import threads
from scene_objects.calibration.photos import ViewBatch, projected

# The kernels are compiled with these.
_STRIDE = 3  # Pixels between the patches' centres.
_SIDE, _STEP = 6, 1.8  # A patch's samples along a side, and the pixels between them.
_SOURCES = 5  # The most views that a patch is compared with.
_LEAST_TEXTURE = 0.004  # The standard deviation of a patch's grey.
_STEEPEST = 5.0  # The tangent of the angle at which a patch is seen.
_ON_SUPPORT = 0.15  # A patch that matches the support at a lower cost is not searched further.


@dataclasses.dataclass(frozen=True)
class StereoConfig:
    """How depth is measured.

    Attributes:
        best_angle: The degrees between a view and the source views that it prefers.
        coarse_sweeps: Propagation passes at half size.
        fine_sweeps: Those at full size.
        most_cost: One minus the correlation, up to which a patch is matched.
        agreement: The pixels' widths by which two views' depths of one point may differ.
        sensor_agreement: The same for a sensor's depths, as a share of the depth.
        many_views: With so many, two other views must confirm a depth, and not one.
    """

    best_angle: float = 18.0
    coarse_sweeps: int = 4
    fine_sweeps: int = 1
    most_cost: float = 0.45
    agreement: float = 1.5
    sensor_agreement: float = 0.015
    many_views: int = 16


class Level(NamedTuple):
    """Each patch's plane and cost, as `_patch_match` gives them, and the depths that agree."""

    planes: Float[np.ndarray, "view patch_row patch_column 4"]
    depths: Float[np.ndarray, "view row column"]


def coarse(photos: ViewBatch, points: np.ndarray, config: StereoConfig = StereoConfig()) -> Level:
    """Matches the pictures at half their size, starting from some points on the surfaces."""
    small = photos.reduced(2)
    planes, depths = _match(small, _seeds(small, points), config.coarse_sweeps, False, config)
    patches = [side // _STRIDE for side in photos.size]
    return Level(_doubled(planes * [0.5, 0.5, 1, 0], patches), _doubled(depths, photos.size))


def fine(
    photos: ViewBatch, start: Level, has_support: bool, config: StereoConfig = StereoConfig()
) -> ViewBatch:
    """Returns the photos with depths. Those that they already have come first.

    With `has_support`, every patch is first compared with the plane z = 0.
    """
    depths = _match(photos, start.planes, config.fine_sweeps, has_support, config).depths
    # Where a picture is blurred or nearly plain, only the larger patches match.
    depths = np.where(depths > 0, depths, start.depths * photos.valid)
    sensed = photos.depths
    if sensed.any((1, 2)).sum() >= _SOURCES:  # Gloss gives readings that no other view has.
        sensed = _consistent(photos, sensed, config.sensor_agreement, config)
    return dataclasses.replace(photos, depths=np.where(sensed > 0, sensed, depths))


def _match(
    photos: ViewBatch, start: np.ndarray, sweeps: int, has_support: bool, config: StereoConfig
) -> Level:
    # Any two smooth gradients of light correlate, so the pictures are high-pass filtered.
    grey = photos.colors @ np.full(3, 1 / 3, np.float32)
    grey = _blurred(grey, photos.valid, 0.6) - _blurred(grey, photos.valid, 3)
    matrices, inverses = photos.projections(), photos.unprojections()
    sources = _source_views(photos, config.best_angle)

    def of_view(view: int) -> np.ndarray:
        relative = matrices[sources[view]] @ np.r_[inverses[view], [[0, 0, 0, 1]]]
        pictures = photos.colors[view], photos.valid[view], grey[view], grey[sources[view]]
        return _patch_match(*pictures, relative, inverses[view], start[view], sweeps, has_support)

    planes = np.array(threads.each(of_view, range(len(photos))))
    depths = np.array([_depths(each, photos.size, config.most_cost) for each in planes])
    tolerance = config.agreement / photos.focal
    return Level(planes, _consistent(photos, depths * photos.valid, tolerance, config))


def _blurred(grey: np.ndarray, valid: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur over the valid pixels alone, and 0 at the others."""
    if valid.all():
        return ndimage.gaussian_filter(grey, sigma, axes=(1, 2), truncate=2.5)
    layers = np.array([grey * valid, valid], np.float32)
    sums, weights = ndimage.gaussian_filter(layers, sigma, axes=(2, 3), truncate=2.5)
    return sums * valid / np.maximum(weights, np.float32(1e-6))


def _doubled(maps: np.ndarray, size: Sequence[int]) -> np.ndarray:
    rows, columns = (
        np.minimum(np.arange(n) // 2, m - 1) for n, m in zip(size, maps.shape[1:], strict=False)
    )
    return maps[:, rows][:, :, columns].copy()


def _source_views(photos: ViewBatch, best_angle: float) -> np.ndarray:
    """For each view, the others: first those far enough to give depth, yet near enough to match."""
    eyes = photos.cameras.position / photos.cameras.distance[:, None]
    angles = np.degrees(np.arccos(np.clip(eyes @ eyes.T, -1, 1)))
    penalties = np.abs(np.log((angles + 1e-3) / best_angle)) + 100 * np.eye(len(eyes))
    return np.argsort(penalties, axis=1)[:, : min(2 * _SOURCES + 2, len(eyes) - 1)]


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


def _depths(planes: np.ndarray, size: tuple[int, int], most_cost: float) -> np.ndarray:
    """Each pixel's depth on the plane of its patch, or 0."""
    rows, columns = np.indices(size)
    own = planes[
        np.minimum(rows // _STRIDE, planes.shape[0] - 1),
        np.minimum(columns // _STRIDE, planes.shape[1] - 1),
    ]
    inverse_depth = own[..., 0] * (columns + 0.5) + own[..., 1] * (rows + 0.5) + own[..., 2]
    is_matched = (own[..., 3] < most_cost) & (inverse_depth > 1e-3)
    return (is_matched / np.maximum(inverse_depth, 1e-3)).astype(np.float32)


def _consistent(
    photos: ViewBatch, depths: np.ndarray, tolerance: float, config: StereoConfig
) -> np.ndarray:
    """The depths that other views confirm, to within a share of the depth, without speckles."""
    matrices, inverses = photos.projections(), photos.unprojections()
    fewest = 2 if len(photos) >= config.many_views else 1

    def of_view(view: int) -> np.ndarray:
        relative = matrices @ np.r_[inverses[view], [[0, 0, 0, 1]]]
        is_confirmed = _confirmed(depths, view, relative, tolerance, fewest)
        # Chance matches come in speckles, most often on the support, which every patch is offered.
        kinds = is_confirmed.astype(np.uint8)
        kinds[is_confirmed] += np.abs(photos.points(view, depths[view], is_confirmed)[:, 2]) < 0.02
        labels = measure.label(kinds, connectivity=1)
        return depths[view] * is_confirmed * (np.bincount(labels.ravel()) > 4 * _STRIDE**2)[labels]

    return np.array(threads.each(of_view, range(len(photos))))


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _confirmed(
    depths: np.ndarray, view: int, relative: np.ndarray, tolerance: float, fewest: int
) -> np.ndarray:
    counts = np.zeros(depths.shape[1:], np.uint8)
    for other, matrix in enumerate(relative):
        for row, column in np.ndindex(counts.shape):
            own = depths[view, row, column]
            if own > 0 and other != view and counts[row, column] < fewest:
                u, v, depth = projected(matrix, (column + 0.5) * own, (row + 0.5) * own, own)
                if depth > 0 and 0 <= u < depths.shape[2] and 0 <= v < depths.shape[1]:
                    miss = abs(depths[other, int(v), int(u)] - depth)
                    counts[row, column] += miss < tolerance * depth
    return counts >= fewest


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _patch_match(
    colors: np.ndarray,
    valid: np.ndarray,
    grey: np.ndarray,
    others: np.ndarray,
    relative: np.ndarray,
    inverse: np.ndarray,
    start: np.ndarray,
    sweeps: int,
    has_support: bool,
) -> np.ndarray:
    """[row, column, 4] of patches: a plane's a, b and c, with 1 / depth = a x + b y + c; its cost.

    A patch that matches the support well is done. For the others, each sweep tries the neighbours'
    planes, a random patch's plane, and random perturbations of their own.
    """
    np.random.seed(0)
    (rows, columns), planes = start.shape[:2], start.copy()
    planes[..., 3] = 2
    patch, hypotheses = np.empty((2, _SIDE**2), np.float32), np.empty((8, 3))
    hypotheses[0], per_pixel = -inverse[2, :3] / inverse[2, 3], np.sqrt((inverse[:, 0] ** 2).sum())
    is_open = valid[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE].copy()
    for sweep in range(sweeps):
        way = 1 - 2 * (sweep % 2)
        for place in np.arange(rows * columns)[::way]:
            row, column = divmod(place, columns)
            x, y = (column + 0.5) * _STRIDE, (row + 0.5) * _STRIDE
            if not is_open[row, column] or not _read_patch(colors, grey, x, y, patch):
                continue
            own = planes[row, column]
            hypotheses[1] = own[:3]
            hypotheses[2] = planes[min(max(row - way, 0), rows - 1), column, :3]
            hypotheses[3] = planes[row, min(max(column - way, 0), columns - 1), :3]
            hypotheses[4] = planes[np.random.randint(rows), np.random.randint(columns), :3]
            for trial in range(2 if sweep else 0 if has_support else 1, 8):
                a, b, c = hypotheses[trial, 0], hypotheses[trial, 1], hypotheses[trial, 2]
                if trial > 4:  # The better the match, the smaller the perturbation.
                    reach = min(own[3], 1.0) * 0.25 ** (trial - 5) + 0.004
                    a, b, c = _perturbed(own, x, y, reach, per_pixel)
                inverse_depth = a * x + b * y + c
                if inverse_depth > 0 and np.hypot(a, b) < _STEEPEST * inverse_depth * per_pixel:
                    cost = _cost(patch, others, relative, x, y, a, b, inverse_depth)
                    if cost < own[3]:
                        own[0], own[1], own[2], own[3] = a, b, c, cost
                if trial == 0 and own[3] < _ON_SUPPORT:
                    is_open[row, column] = False
                    break
    return planes


@numba.njit(cache=True, inline="always", fastmath=True)
def _perturbed(
    plane: np.ndarray, x: float, y: float, reach: float, per_pixel: float
) -> tuple[float, float, float]:
    """Moves and tilts a plane at random, about its point at a pixel."""
    inverse_depth = (plane[0] * x + plane[1] * y + plane[2]) * (
        1 + 0.15 * reach * np.random.randn()
    )
    tilt = (reach + 0.1) * inverse_depth * per_pixel
    a, b = plane[0] + tilt * np.random.randn(), plane[1] + tilt * np.random.randn()
    return a, b, inverse_depth - a * x - b * y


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
    return deviation > _LEAST_TEXTURE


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
    inverse_depth: float,
) -> float:
    """One minus the correlation, as a weighted mean over the two views that match best."""
    least = second = 1.0
    half, count = (_SIDE - 1) / 2, 0
    for view in range(len(others)):
        m = relative[view]
        w = m[2, 0] * x + m[2, 1] * y + m[2, 2] + m[2, 3] * inverse_depth
        u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] + m[0, 3] * inverse_depth) / w
        v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] + m[1, 3] * inverse_depth) / w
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
        cost = 1 - product / np.sqrt(np.maximum(square - mean**2, _LEAST_TEXTURE**2 / 4))
        least, second = min(least, cost), min(second, max(least, cost))
        count += 1
        if count == _SOURCES:
            break
    return 0.65 * least + 0.35 * second
