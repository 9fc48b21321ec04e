"""Exact voxelization of the cube [-0.5, 0.5]³, as in section 8.1 of the IGE-Net supplement."""

import numba
import numpy as np
from numpy.typing import ArrayLike

from data_pipelines.shapes.shape import MAX_RESOLUTION
from run_harness.errors import UserError, require

_TOUCH = 1e-9  # In voxels: a face this close to a voxel touches it, whatever the rounding.
_CHUNKS = 64


def require_resolution(resolution: int) -> None:
    """Refuses a resolution past the limit."""
    if not 1 <= resolution <= MAX_RESOLUTION:
        raise UserError(f"A resolution of {resolution} is not in 1..{MAX_RESOLUTION}.")


def voxelize(
    vertices: ArrayLike, faces: ArrayLike, resolution: int, fill: bool = True
) -> np.ndarray:
    """Returns the boolean [x, y, z] grid of a mesh that is already in the cube.

    >>> corners = np.array([[-0.4, -0.4, 0.1], [0.4, -0.4, 0.1], [-0.4, 0.4, 0.1]])
    >>> print(data_pipelines.voxelize(corners, np.array([[0, 1, 2]]), 4).sum((0, 1)) > 0)
    [False False  True False]

    The surface is every voxel that a face touches at all, so a face on a boundary marks the voxels
    on both sides. A face with no area marks what its segment or point touches. The faces'
    orientation, order and repetition do not matter, and what lies outside the cube is ignored.

    Args:
        vertices: [vertices, 3].
        faces: [faces, 3] indices of vertices.
        resolution: Voxels along each side.
        fill: Also applies `fill_inside`.
    """
    require_resolution(resolution)
    points, corners = np.asarray(vertices, np.float64), np.asarray(faces)
    if points.shape[1:] != (3,):
        raise UserError(f"Vertices must be [n, 3], not {points.shape}.")
    if corners.shape[1:] != (3,) or (corners.size and corners.dtype.kind not in "iu"):
        raise UserError(f"Faces must be integers [n, 3], not {corners.dtype} {corners.shape}.")
    is_known = (corners >= 0) & (corners < len(points))
    require(is_known.all(), "A face names a vertex that is missing.")
    # In these units the centre of voxel (i, j, k) is the point (i, j, k).
    triangles = ((points + 0.5) * resolution - 0.5)[corners.astype(np.intp)]
    require(np.isfinite(triangles).all(), "A face has a vertex that is not a finite number.")
    grid = np.zeros((resolution,) * 3, bool)
    _mark_surface(triangles, grid)
    if fill:
        _fill(grid)
    return grid


def fill_inside(surface: np.ndarray) -> np.ndarray:
    """Adds each voxel from which all six axis rays meet the surface.

    Unlike a flood fill this survives holes, each of which only empties the voxels that see it.
    """
    grid = np.array(surface, bool, order="C")
    _fill(grid)
    return grid


@numba.njit(cache=True, parallel=True)
def _mark_surface(triangles: np.ndarray, grid: np.ndarray) -> None:
    for chunk in numba.prange(_CHUNKS):
        slabs = np.empty((10, 5))
        for index in range(np.int64(chunk), len(triangles), _CHUNKS):
            _find_slabs(triangles[index], slabs)
            _mark_triangle(triangles[index], slabs, grid)


@numba.njit(cache=True)
def _find_slabs(triangle: np.ndarray, slabs: np.ndarray) -> None:
    """The separating-axis test, as ten rows of (axis, low, high).

    A voxel within the triangle's bounding box meets it exactly when low ≤ axis · centre ≤ high in
    every row. The axes are each edge crossed with z, x and y, and last the normal.
    """
    for row in range(10):
        if row < 9:
            start, end, u, v = row % 3, (row + 1) % 3, row // 3, (row // 3 + 1) % 3
            slabs[row, :3] = 0
            slabs[row, u] = triangle[start, v] - triangle[end, v]
            slabs[row, v] = triangle[end, u] - triangle[start, u]
        else:
            for axis in range(3):
                a, b = triangle[:, (axis + 1) % 3], triangle[:, (axis + 2) % 3]
                slabs[9, axis] = (a[1] - a[0]) * (b[2] - b[0]) - (b[1] - b[0]) * (a[2] - a[0])
        x, y, z = slabs[row, 0], slabs[row, 1], slabs[row, 2]
        low, high = np.inf, -np.inf
        for corner in range(3):
            along = x * triangle[corner, 0] + y * triangle[corner, 1] + z * triangle[corner, 2]
            low, high = min(low, along), max(high, along)
        reach = (abs(x) + abs(y) + abs(z)) * (0.5 + _TOUCH)
        slabs[row, 3], slabs[row, 4] = low - reach, high + reach


@numba.njit(cache=True)
def _mark_triangle(triangle: np.ndarray, slabs: np.ndarray, grid: np.ndarray) -> None:
    """Solves the slabs for a run of y in each row and of z in each column; no voxel is tried."""
    x_low, x_high = _extent(triangle[:, 0], len(grid))
    y_range, z_range = _extent(triangle[:, 1], len(grid)), _extent(triangle[:, 2], len(grid))
    for x in range(int(np.ceil(x_low)), int(np.floor(x_high)) + 1):
        y_low, y_high = y_range
        for row in range(3):
            y_low, y_high = _narrow(
                y_low, y_high, slabs[row, 1], slabs[row, 0] * x, slabs[row, 3], slabs[row, 4]
            )
        if y_low > y_high:
            continue
        for y in range(int(np.ceil(y_low)), int(np.floor(y_high)) + 1):
            z_low, z_high = z_range
            for row in range(3, 10):
                fixed = slabs[row, 0] * x + slabs[row, 1] * y
                z_low, z_high = _narrow(
                    z_low, z_high, slabs[row, 2], fixed, slabs[row, 3], slabs[row, 4]
                )
            if z_low <= z_high:
                for z in range(int(np.ceil(z_low)), int(np.floor(z_high)) + 1):
                    grid[x, y, z] = True


@numba.njit(cache=True, inline="always")
def _extent(values: np.ndarray, size: int) -> tuple[float, float]:
    low = min(values[0], values[1], values[2]) - 0.5 - _TOUCH
    high = max(values[0], values[1], values[2]) + 0.5 + _TOUCH
    return min(max(low, 0.0), size), max(min(high, size - 1.0), -1.0)


@numba.njit(cache=True, inline="always", error_model="numpy")
def _narrow(
    first: float, last: float, slope: float, fixed: float, low: float, high: float
) -> tuple[float, float]:
    """The part of first..last in which low ≤ fixed + slope · t ≤ high."""
    if slope == 0:
        return (first, last) if low <= fixed <= high else (np.inf, -np.inf)
    one, other = (low - fixed) / slope, (high - fixed) / slope
    return max(first, min(one, other)), min(last, max(one, other))


@numba.njit(cache=True, parallel=True)
def _fill(grid: np.ndarray) -> None:
    size_x, size_y, size_z = grid.shape
    cells = grid.view(np.uint8)
    # Bits 1 and 2 of a cell: there is surface on both sides of it along x; along y.
    for y in numba.prange(size_y):
        _mark_between(cells[:, y], 2)
    for x in numba.prange(size_x):
        _mark_between(cells[x], 4)
        for y in range(size_y):
            column, first, last = cells[x, y], 0, size_z - 1
            while first < size_z and not column[first] & 1:
                first += 1
            while last > first and not column[last] & 1:
                last -= 1
            for z in range(size_z):
                column[z] = (column[z] >= 6) & (first <= z) & (z <= last)


@numba.njit(cache=True)
def _mark_between(plane: np.ndarray, bit: int) -> None:
    """Sets a bit in each cell that lies between two surface cells of its column, or is one."""
    rows, columns = plane.shape
    first, last = np.full(columns, rows, np.int16), np.full(columns, -1, np.int16)
    for row in range(rows):
        for column in range(columns):
            if plane[row, column] & 1:
                first[column], last[column] = min(first[column], row), row
    for row in range(first.min(), last.max() + 1):
        for column in range(columns):
            if first[column] <= row <= last[column]:
                plane[row, column] |= bit
