"""A shape as logits on a lattice: above 0 inside, and smooth enough to interpolate."""

import dataclasses
from typing import Self

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from data_pipelines.cameras.pinhole import Cameras

EMPTY = -12.0  # The logit of what is surely outside.


@dataclasses.dataclass(frozen=True)
class Field:
    """Values at the points `corner + spacing * (i, j, k)`."""

    values: np.ndarray
    corner: np.ndarray
    spacing: float

    @classmethod
    def empty(cls, low: ArrayLike, high: ArrayLike, spacing: float) -> Self:
        """A lattice at the centres of the cells that fill a box."""
        counts = np.maximum(np.ceil(np.subtract(high, low) / spacing - 1e-6), 1).astype(int)
        corner = (np.add(low, high) - (counts - 1) * spacing) / 2
        return cls(np.full(counts, EMPTY, np.float32), corner, spacing)

    def holding(self, values: np.ndarray) -> Self:
        """Other values on the same lattice."""
        return dataclasses.replace(self, values=values.astype(np.float32, copy=False))

    def points(self, indices: ArrayLike) -> np.ndarray:
        return self.corner + self.spacing * np.asarray(indices)

    def at(self, points: np.ndarray) -> np.ndarray:
        """Interpolates at [..., 3] points."""
        indices = np.moveaxis((points - self.corner) / self.spacing, -1, 0)
        return ndimage.map_coordinates(self.values, indices, order=1, cval=EMPTY)

    def resampled(self, lattice: "Field") -> "Field":
        """Interpolates at the points of another lattice."""
        scale = [lattice.spacing / self.spacing] * 3
        offset = (lattice.corner - self.corner) / self.spacing
        shape = lattice.values.shape
        values = ndimage.affine_transform(self.values, scale, offset, shape, order=1, cval=EMPTY)
        return lattice.holding(values)

    def bounds(self, level: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The box round the cells above a level, of which there must be one."""
        inside = self.values > level
        spans = [np.flatnonzero(inside.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
        low, high = np.array([(span[0] - 0.5, span[-1] + 0.5) for span in spans]).T
        return self.points(low), self.points(high)


@dataclasses.dataclass(frozen=True)
class Frustum:
    """Where a grid [row, column, depth] lies: in a camera's view, between two depths."""

    camera: Cameras
    near: float
    far: float

    @classmethod
    def round_origin(cls, camera: Cameras) -> Self:
        """IGE-Net's own, which is 1 deep and has the origin half way."""
        middle = float(camera.position @ camera.pose[:, 2])
        return cls(camera, middle - 0.5, middle + 0.5)

    def rebased(self, origin: np.ndarray, rotation: np.ndarray, scale: float) -> Self:
        """See `Cameras.rebased`."""
        camera = self.camera.rebased(origin, rotation, scale)
        return type(self)(camera, scale * self.near, scale * self.far)

    def mirrored(self, plane: np.ndarray) -> Self:
        """Its image in a plane, given as a unit normal and an offset."""
        reflection = np.eye(3) - 2 * np.outer(plane[:3], plane[:3])
        return self.rebased(2 * plane[3] * reflection @ plane[:3], reflection, 1)

    def onto(self, lattice: Field, grid: np.ndarray, outside: float = EMPTY) -> Field:
        """Interpolates a frustum grid at a lattice's points."""
        values = np.empty(lattice.values.shape, np.float32)
        grid = np.ascontiguousarray(grid, np.float32)
        _from_frustum(grid, *self._seen_from_camera(lattice), np.float32(outside), values)
        return lattice.holding(values)

    def sample(self, field: Field, resolution: int) -> np.ndarray:
        """Interpolates a field at the centres of a frustum grid's cells."""
        grid = np.empty((resolution,) * 3, np.float32)
        _to_frustum(np.ascontiguousarray(field.values), *self._seen_from_camera(field), grid)
        return grid

    def _seen_from_camera(self, lattice: Field) -> tuple[np.ndarray, ...]:
        """The lattice's corner and steps as right, down and forward; then the lens and depths."""
        axes = self.camera.pose[:, :3] * [1, -1, -1]
        numbers = np.array([*self.camera.intrinsics, self.near, self.far], float)
        corner = (lattice.corner - self.camera.position) @ axes
        return corner, np.ascontiguousarray(lattice.spacing * axes), numbers


@numba.njit(cache=True, inline="always", fastmath=True)
def _trilinear(values: np.ndarray, x: float, y: float, z: float) -> float:
    """Beyond the outermost points, it keeps their values."""
    last_x, last_y, last_z = values.shape[0] - 1, values.shape[1] - 1, values.shape[2] - 1
    x, y, z = min(max(x, 0), last_x), min(max(y, 0), last_y), min(max(z, 0), last_z)
    i, j, k = int(x), int(y), int(z)
    i2, j2, k2 = min(i + 1, last_x), min(j + 1, last_y), min(k + 1, last_z)
    x, y, z = x - i, y - j, z - k
    a = values[i, j, k] + z * (values[i, j, k2] - values[i, j, k])
    b = values[i, j2, k] + z * (values[i, j2, k2] - values[i, j2, k])
    c = values[i2, j, k] + z * (values[i2, j, k2] - values[i2, j, k])
    d = values[i2, j2, k] + z * (values[i2, j2, k2] - values[i2, j2, k])
    a, c = a + y * (b - a), c + y * (d - c)
    return a + x * (c - a)


@numba.njit(cache=True, error_model="numpy", fastmath=True, nogil=True)
def _from_frustum(
    grid: np.ndarray,
    corner: np.ndarray,
    steps: np.ndarray,
    numbers: np.ndarray,
    outside: float,
    values: np.ndarray,
) -> None:
    fx, fy, cx, cy, near, far = numbers
    rows, columns, depths = grid.shape
    for i, j in np.ndindex(values.shape[:2]):
        x = corner[0] + i * steps[0, 0] + j * steps[1, 0]
        y = corner[1] + i * steps[0, 1] + j * steps[1, 1]
        z = corner[2] + i * steps[0, 2] + j * steps[1, 2]
        for k in range(values.shape[2]):
            depth = max(z + k * steps[2, 2], 1e-9)
            u = cx + fx * (x + k * steps[2, 0]) / depth
            v = cy + fy * (y + k * steps[2, 1]) / depth
            w = (depth - near) / (far - near)
            if min(u, v, w) < 0 or max(u, v, w) > 1:
                values[i, j, k] = outside
            else:
                row, column = v * rows - 0.5, u * columns - 0.5
                values[i, j, k] = _trilinear(grid, row, column, w * depths - 0.5)


@numba.njit(cache=True, error_model="numpy", fastmath=True, nogil=True)
def _to_frustum(
    values: np.ndarray, corner: np.ndarray, steps: np.ndarray, numbers: np.ndarray, grid: np.ndarray
) -> None:
    fx, fy, cx, cy, near, far = numbers
    size, back = len(grid), steps / (steps[0] ** 2).sum()
    start = -(back * corner).sum(1)
    for row, column in np.ndindex(size, size):
        u, v = ((column + 0.5) / size - cx) / fx, ((row + 0.5) / size - cy) / fy
        dx = back[0, 0] * u + back[0, 1] * v + back[0, 2]
        dy = back[1, 0] * u + back[1, 1] * v + back[1, 2]
        dz = back[2, 0] * u + back[2, 1] * v + back[2, 2]
        for cell in range(size):
            depth = near + (far - near) * (cell + 0.5) / size
            x, y, z = start[0] + dx * depth, start[1] + dy * depth, start[2] + dz * depth
            beyond = max(x - values.shape[0], y - values.shape[1], z - values.shape[2])
            is_outside = min(x, y, z) < -0.5 or beyond > -0.5
            grid[row, column, cell] = EMPTY if is_outside else _trilinear(values, x, y, z)
