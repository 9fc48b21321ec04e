"""The grid round one object, and the evidence on it that the energy is conditioned on."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import interpolate, ndimage

from scene_objects.volume.fusion import Observations

SIDE = 32
CHANNELS = 12
RANGE = 2.0  # Signed distances are in units of this many cells, and cut off at ±1.
_MARGIN = 0.1
_MOST_ASPECT = 3.0

# The signed distance of [..., 3] points from the edge of the space that an object may take.
Bound = Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Grid:
    """`SIDE`³ cells that fill a box, and so need not be cubes."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def round(cls, points: Float[np.ndarray, "point 3"], margin: float = _MARGIN) -> Self:
        low, high = points.min(0), points.max(0)
        sides = np.maximum(high - low, (high - low).max() / _MOST_ASPECT) * (1 + 2 * margin)
        return cls((low + high - sides) / 2, (low + high + sides) / 2)

    @classmethod
    def round_hull(
        cls, observations: Observations, points: np.ndarray, bound: Bound, floor: float | None
    ) -> Self:
        """Fits the part of the carved hull that is connected to some points of the surface."""
        if floor is not None and points[:, 2].min() - floor < 0.6 * np.ptp(points, axis=0).max():
            points = np.r_[points, [[*points[:, :2].mean(0), floor]]]  # A foot may have no depths.
        reach = np.ptp(points, axis=0).max() * np.array([0.45, 0.45, 0.3])
        wide = cls(points.min(0) - reach, points.max(0) + reach)
        centres = wide.centres()
        carved = observations.fuse(centres, wide.unit).carved_hull(wide.unit)
        is_inside = np.minimum(carved, bound(centres)) > -0.3 * wide.unit
        labels = ndimage.label(is_inside, np.ones((3, 3, 3)))[0]
        touched = labels[tuple(wide.indices(points).round().astype(int).clip(0, SIDE - 1).T)]
        return cls.round(np.r_[points, centres[is_inside & np.isin(labels, touched)]])

    @property
    def unit(self) -> float:
        """The side of a cube with a cell's volume."""
        return float(np.cbrt(np.prod(self.high - self.low))) / SIDE

    def centres(self) -> Float[np.ndarray, "x y z 3"]:
        along = (np.moveaxis(np.indices((SIDE,) * 3), 0, -1) + 0.5) / SIDE
        return self.low + along * (self.high - self.low)

    def indices(self, points: np.ndarray) -> np.ndarray:
        return (points - self.low) / (self.high - self.low) * SIDE - 0.5

    def interpolate(self, values: np.ndarray, axes: list[np.ndarray]) -> np.ndarray:
        """Cubic splines of the cells' values, at the product of some coordinates on each axis."""
        spline = interpolate.CubicSpline(np.arange(SIDE), np.eye(SIDE), bc_type="natural")
        for low, high, along in zip(self.low, self.high, axes, strict=True):
            weights = spline(np.clip((along - low) / (high - low) * SIDE - 0.5, 0, SIDE - 1))
            values = np.tensordot(values, weights.astype(np.float32), (0, 1))
        return values


def features(
    observations: Observations, grid: Grid, bound: Bound, floor: float | None
) -> Float[np.ndarray, "x y z channel"]:
    """Each channel is in -1..1, and none changes when the scene is turned about z or mirrored.

    The first is the estimate without a learned prior. `floor` is the height of the support.
    """
    centres, reach = grid.centres(), RANGE * grid.unit
    evidence, allowed = observations.fuse(centres, 0.75 * reach), bound(centres)
    hulls = evidence.carved_hull(reach), *evidence[:3]
    middle, half = (grid.low + grid.high) / 2, (grid.high - grid.low).max() / 2
    eyes = observations.views.cameras.position - middle
    eyes /= np.linalg.norm(eyes, axis=1, keepdims=True)
    channels = [
        *(np.minimum(hull, allowed) / reach for hull in hulls),
        evidence.tsdf / reach,
        evidence.near / (evidence.near + 2),
        evidence.free / (evidence.free + 2),
        evidence.visible,
        1 if floor is None else (centres[..., 2] - floor) / (3 * reach),
        (centres - middle) @ eyes.mean(0) / half,  # It tells which side the cameras are on.
        np.linalg.norm(centres - middle, axis=-1) / half - 1,  # It tells the cells' proportions.
        eyes[:, 2].min(),
    ]
    return np.stack(np.broadcast_arrays(*channels), -1).clip(-1, 1).astype(np.float32)
