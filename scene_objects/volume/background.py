"""The background slot: a flat support, and a far dome beyond it.

It has no parameters. What a pixel's spot of it should look like is what the other views see there,
so it takes in shadows and sheen, and can never explain a pixel by that pixel alone.
"""

import numba
import numpy as np
from scipy import ndimage

from scene_objects import threads
from scene_objects.calibration.photos import ViewBatch, projected
from scene_objects.volume.ray_marching import UNEXPLAINED, mismatch

_DOME = 5.0  # In the workspace's radii.
_MOST_WITNESSES = 16
_BINS = 20
_AGREED = 0.33


def costs(photos: ViewBatch, wanted: np.ndarray, clear: np.ndarray | None = None) -> np.ndarray:
    """The cost of explaining each `wanted` pixel as background, in their order.

    Most other views must agree with a pixel, or a plain object would pass for a stain. But two are
    enough for a colour that is nearly always the background's, since objects may hide that spot
    from the rest; and where no view sees it, such a colour is taken on trust.

    Args:
        photos: In the stage's frame.
        wanted: [view, row, column].
        clear: The pixels that no object is known to cover. Without it, more views must agree.
    """
    strict, lenient = _compared(photos, wanted, clear)[wanted].T
    usual, cost = (table[_bins(photos.colors[wanted])] for table in _palette(photos))
    strict, lenient = np.where(strict < 0, UNEXPLAINED, strict), np.where(strict < 0, cost, lenient)
    return (strict + usual * (lenient - strict)).astype(np.float32)


def explains(photos: ViewBatch, wanted: np.ndarray) -> np.ndarray:
    """For each `wanted` pixel, in their order: whether it would pass for the bare support."""
    strict = _compared(photos, wanted, None)[wanted][:, 0]
    return (strict >= 0) & (strict < _AGREED)


def _compared(photos: ViewBatch, wanted: np.ndarray, clear: np.ndarray | None) -> np.ndarray:
    found = np.full((*wanted.shape, 2), -1, np.float32)
    witnesses, share = (photos.valid, 0.5) if clear is None else (photos.valid & clear, 0.3)
    cameras = photos.projections(), photos.unprojections(), _others(photos)
    threads.each(
        lambda view: _costs(photos.colors, witnesses, wanted, *cameras, share, view, found),
        range(len(photos)),
    )
    return found


def _bins(colors: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.minimum(colors * _BINS, _BINS - 1).astype(np.uint8).T)


def _palette(photos: ViewBatch) -> tuple[np.ndarray, np.ndarray]:
    """For each colour: from 0 to 1, how surely it is the background's; and its usual cost there."""
    small = photos.reduced(max(max(photos.size) // 100, 1))
    strict = _compared(small, small.valid, None)[..., 0]
    places, strict = _bins(small.colors[strict >= 0]), strict[strict >= 0]
    sums = np.zeros((3, *[_BINS] * 3))
    for table, values in zip(sums, (1, strict < _AGREED, strict * (strict < _AGREED)), strict=True):
        np.add.at(table, places, np.asarray(values))
    counts, agreed, total = ndimage.gaussian_filter(sums, (0, 0.5, 0.5, 0.5))
    share = agreed / (counts + 1e-4 * len(strict) + 1e-9)
    return np.clip((share - 0.45) / 0.3, 0, 1), total / (agreed + 1e-9)


def picture(photos: ViewBatch, clear: np.ndarray, other: ViewBatch) -> np.ndarray:
    """The background as one other camera would see it: the median of the views' colours."""
    colors = np.full((*other.size, 3), -1, np.float32)
    _picture(
        photos.colors, photos.valid & clear, photos.projections(), other.unprojections()[0], colors
    )
    is_hidden = colors[..., 0] < 0
    if is_hidden.all():
        return np.full_like(colors, 0.5)
    return colors[tuple(ndimage.distance_transform_edt(is_hidden, None, False, True))]


def _others(photos: ViewBatch) -> np.ndarray:
    """For each view, some others from all round."""
    eyes = photos.cameras.position
    order = np.argsort(np.linalg.norm(eyes[:, None] - eyes, axis=-1) - np.eye(len(eyes)), 1)[:, 1:]
    count = min(_MOST_WITNESSES, order.shape[1])
    ranks = np.linspace(0, order.shape[1] - 1, count).round().astype(int)
    return np.ascontiguousarray(order[:, ranks])


@numba.njit(cache=True, inline="always", error_model="numpy")
def _spot(matrix: np.ndarray, row: int, column: int) -> tuple[float, float, float]:
    """Where a pixel's ray meets the support, or else the dome."""
    u, v = column + 0.5, row + 0.5
    x = matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2]
    y = matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2]
    z = matrix[2, 0] * u + matrix[2, 1] * v + matrix[2, 2]
    eye = np.sqrt(matrix[0, 3] ** 2 + matrix[1, 3] ** 2 + matrix[2, 3] ** 2)
    depth = (eye + _DOME) / np.sqrt(x * x + y * y + z * z)
    if z < 0:
        depth = min(depth, -matrix[2, 3] / z)
    return matrix[0, 3] + depth * x, matrix[1, 3] + depth * y, matrix[2, 3] + depth * z


@numba.njit(cache=True, inline="always", error_model="numpy", fastmath=True)
def _seen(
    colors: np.ndarray,
    clear: np.ndarray,
    matrices: np.ndarray,
    view: int,
    x: float,
    y: float,
    z: float,
) -> tuple[float, float, float]:
    """A view's colour at a point, or below 0 if it does not see it."""
    u, v, depth = projected(matrices[view], x, y, z)
    u, v = u - 0.5, v - 0.5
    if depth <= 0 or not (0 <= u < colors.shape[2] - 1 and 0 <= v < colors.shape[1] - 1):
        return -1.0, -1.0, -1.0
    if not clear[view, int(v + 0.5), int(u + 0.5)]:
        return -1.0, -1.0, -1.0
    i, j, red, green, blue = int(v), int(u), 0.0, 0.0, 0.0
    for down in range(2):
        for right in range(2):
            share = (1 - abs(v - i - down)) * (1 - abs(u - j - right))
            red += share * colors[view, i + down, j + right, 0]
            green += share * colors[view, i + down, j + right, 1]
            blue += share * colors[view, i + down, j + right, 2]
    return red, green, blue


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _costs(
    colors: np.ndarray,
    clear: np.ndarray,
    wanted: np.ndarray,
    matrices: np.ndarray,
    inverses: np.ndarray,
    others: np.ndarray,
    share: float,
    view: int,
    found: np.ndarray,
) -> None:
    """A quantile of a pixel's mismatches with the other views, and the second least."""
    ranked = np.empty(others.shape[1])
    for row, column in np.ndindex(wanted.shape[1:]):
        if not wanted[view, row, column]:
            continue
        (x, y, z), own, count = _spot(inverses[view], row, column), colors[view, row, column], 0
        for other in others[view]:
            red, green, blue = _seen(colors, clear, matrices, other, x, y, z)
            if red >= 0:
                cost, place = mismatch(red - own[0], green - own[1], blue - own[2]), count
                while place and ranked[place - 1] > cost:
                    ranked[place], place = ranked[place - 1], place - 1
                ranked[place], count = cost, count + 1
        if count >= 2:
            found[view, row, column, 0] = ranked[max(int(share * count), 1)]
            found[view, row, column, 1] = ranked[1]


@numba.njit(cache=True, error_model="numpy")
def _picture(
    colors: np.ndarray,
    clear: np.ndarray,
    matrices: np.ndarray,
    inverse: np.ndarray,
    found: np.ndarray,
) -> None:
    seen = np.empty((3, len(colors)))
    for row, column in np.ndindex(found.shape[:2]):
        (x, y, z), count = _spot(inverse, row, column), 0
        for view in range(len(colors)):
            seen[0, count], seen[1, count], seen[2, count] = _seen(
                colors, clear, matrices, view, x, y, z
            )
            count += seen[0, count] >= 0
        for channel in range(3 if count else 0):
            found[row, column, channel] = np.median(seen[channel, :count])
