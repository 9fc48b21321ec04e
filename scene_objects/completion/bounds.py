"""The space that the support and the other objects leave to an object."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from scene_objects.completion.features import Bound, Grid

_HULL_PLANES = 200


def free_space(own: np.ndarray, others: Sequence[np.ndarray], floor: float | None) -> Bound:
    """An object stays above the support, and out of other objects' convex hulls but for its own.

    `own` and each of `others` are an object's measured points.
    """
    grid = Grid.round(own, 0.6)
    directions = np.random.default_rng(0).normal(size=(_HULL_PLANES, 3))
    directions = np.r_[
        np.eye(3), -np.eye(3), directions / np.linalg.norm(directions, axis=1)[:, None]
    ]
    extents = np.float32(grid.centres() @ directions.T)

    def convex_hull(points: np.ndarray) -> np.ndarray:
        points = points[:: 1 + len(points) // 1500]
        return (np.float32(np.quantile(points @ directions.T, 0.99, axis=0)) - extents).min(-1)

    def with_shadow(points: np.ndarray) -> np.ndarray:
        """No camera sees under another object, so nothing else would keep that space empty."""
        return points if floor is None else np.r_[points, points * [1, 1, 0] + [0, 0, floor - 1]]

    near = [
        with_shadow(each)
        for each in others
        if ((each > grid.low) & (each < grid.high)).all(1).any()
    ]
    outside = -np.max([np.full(extents.shape[:3], -1e3), *map(convex_hull, near)], 0)
    margins = np.maximum(outside - grid.unit, convex_hull(own) + 0.5 * grid.unit)

    def bound(points: np.ndarray) -> np.ndarray:
        indices = np.moveaxis(grid.indices(points), -1, 0)
        distances = ndimage.map_coordinates(margins, indices, order=1, mode="nearest")
        return distances if floor is None else np.minimum(distances, points[..., 2] - floor)

    return bound
