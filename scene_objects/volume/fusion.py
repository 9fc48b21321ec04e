"""What the fitted depths say of space: what is empty, what is surface, and what is unseen."""

import dataclasses

import numba
import numpy as np
from scipy import ndimage

from data_pipelines.geometry.fields import Field
from scene_objects import threads
from scene_objects.calibration.photos import ViewBatch, projected

BAND = 3.0  # In cells: how far behind a surface a view still counts.


@dataclasses.dataclass(frozen=True)
class Evidence:
    """Signed distances on a lattice, in cells up to `BAND` and above 0 inside; and their views."""

    distances: Field
    views: np.ndarray

    @property
    def is_unseen(self) -> np.ndarray:
        return self.views == 0

    def skin(self) -> np.ndarray:
        """The cells just inside a surface that several views agree on."""
        inside = self.distances.values > 0
        beside_air = ndimage.binary_dilation(~inside & (self.views > 0))
        return inside & beside_air & (self.views >= 2)


def fuse(lattice: Field, photos: ViewBatch, depths: np.ndarray) -> Evidence:
    """Averages the views' truncated distances at a lattice's points."""
    shape = lattice.values.shape
    places = lattice.points(np.indices(shape, np.int16).reshape(3, -1).T)
    marked = np.where(photos.valid, depths, np.float32(0))
    parts = threads.each(
        lambda some: _fuse(places[some], photos.projections(), marked, lattice.spacing),
        threads.shares(len(places)),
    )
    values, views = (np.concatenate(each).reshape(shape) for each in zip(*parts, strict=True))
    return Evidence(lattice.holding(values), views)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _fuse(
    points: np.ndarray, matrices: np.ndarray, depths: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    values, views = np.full(len(points), BAND, np.float32), np.zeros(len(points), np.uint16)
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        total, count, hidden = 0.0, 0, 0
        for view in range(len(matrices)):
            u, v, depth = projected(matrices[view], x, y, z)
            if depth > 0 and 0 <= u < depths.shape[2] and 0 <= v < depths.shape[1]:
                behind = (depth - depths[view, int(v), int(u)]) / spacing
                if behind < BAND:
                    total, count = total + max(behind, -BAND), count + 1
                else:
                    hidden += 1
        # One stray ray does not hollow out what all the others find hidden.
        if count > 1 or (count and hidden < 6):
            values[point], views[point] = total / count, count
    return values, views
