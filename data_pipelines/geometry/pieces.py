"""Makes one solid of a field that came in several."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import graph

from data_pipelines.geometry.fields import EMPTY, Field

_SPECK = 0.002  # Of the whole volume. A smaller piece is dropped, unless it is long.
_LONG = 0.08  # Of the lattice's diagonal, as is the next.
_BRIDGE_RADIUS = 0.011
_SOLID = 4.0


class Mended(NamedTuple):
    """A field of one piece, and how many others were joined to it or dropped."""

    field: Field
    joined: int
    dropped: int


def one_piece(field: Field, widest_gap: float = 0.25) -> Mended:
    """Bridges each loose piece to the largest, by the likeliest way. Specks and voids go.

    So does a piece that is farther off than `widest_gap`, in diagonals of the lattice.
    """
    values, diagonal = field.values.copy(), float(np.linalg.norm(field.values.shape))
    labels, count = ndimage.label(values > 0)
    volumes = np.bincount(labels[labels > 0], minlength=count + 1)
    largest, boxes = int(volumes.argmax()), ndimage.find_objects(labels)
    loose = []
    for label in set(range(1, count + 1)) - {largest}:
        box = boxes[label - 1]
        length = np.linalg.norm([side.stop - side.start for side in box])
        if volumes[label] >= _SPECK * volumes.sum() or length >= _LONG * diagonal:
            loose.append(label)
    joined = _bridge(values, labels, largest, loose, widest_gap) if loose else 0
    return Mended(without_litter(field.holding(values)), joined, max(count - 1 - joined, 0))


def without_litter(field: Field) -> Field:
    """Keeps the largest piece, and fills the voids in it."""
    labels, count = ndimage.label(field.values > 0)
    values = field.values.copy()
    if count > 1:
        values[(labels > 0) & (labels != np.bincount(labels[labels > 0]).argmax())] = -1
    labels, count = ndimage.label(np.pad(values <= 0, 1, constant_values=True))
    values[(labels > 1)[1:-1, 1:-1, 1:-1]] = _SOLID
    return field.holding(values)


def _bridge(
    values: np.ndarray, labels: np.ndarray, largest: int, loose: list[int], widest_gap: float
) -> int:
    """Draws bridges into `values`, and returns how many pieces they reach."""
    # The search runs on every other point, and a way through another piece is nearly free.
    coarse = ndimage.maximum_filter(np.pad(values, (0, 1), "edge"), 2)[::2, ::2, ::2]
    costs = np.where(coarse > 0, 0.05, 1 - np.maximum(coarse, EMPTY) / 4)
    search = graph.MCP_Geometric(costs)
    cells_of = ndimage.value_indices(labels, ignore_value=0)
    body = np.zeros(coarse.shape, bool)  # Pieces may share a coarse cell.
    body[tuple((np.array(cells_of[largest]) + 1) // 2)] = True
    reach, _ = search.find_costs(np.argwhere(body & ~ndimage.binary_erosion(body)))
    joined, diagonal = 0, np.linalg.norm(values.shape)
    for label in loose:
        cells = np.unique((np.transpose(cells_of[label]) + 1) // 2, axis=0)
        way = np.array(search.traceback(cells[reach[tuple(cells.T)].argmin()]))
        if 2 * (coarse[tuple(way.T)] <= 0).sum() <= widest_gap * diagonal:
            _draw_tube(values, 2 * way - 0.5, max(_BRIDGE_RADIUS * diagonal, 2))
            joined += 1
    return joined


def _draw_tube(values: np.ndarray, way: np.ndarray, radius: float) -> None:
    steps = np.linspace(0, len(way) - 1, 3 * len(way))
    for point in np.transpose([np.interp(steps, range(len(way)), axis) for axis in way.T]):
        low = np.maximum(point - radius - 2, 0).astype(int)
        high = np.minimum(point + radius + 3, values.shape).astype(int)
        box = tuple(map(slice, low, high))
        distance = np.linalg.norm(np.moveaxis(np.mgrid[box], 0, -1) - point, axis=-1)
        values[box] = np.maximum(values[box], 2 * (radius - distance))
