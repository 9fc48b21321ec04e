"""What the recipes for endless training data share. Worker processes run it without TensorFlow."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Protocol

import numba
import numpy as np

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats import meshes
from data_pipelines.formats.datasets.shape_folders import ShapeFile
from data_pipelines.geometry import mesh, surfaces
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.shading import corner_colors
from run_harness.errors import UserError

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Example:
    """One view of a shape.

    Attributes:
        category: The shape's.
        image: uint8 RGBA, of 128² unless the recipe has another size.
        camera: The image's.
        packed: The frustum grid [row, column, depth / 8], with eight cells in a byte.
    """

    category: str
    image: np.ndarray
    camera: Cameras
    packed: np.ndarray

    @classmethod
    def of(cls, category: str, image: np.ndarray, camera: Cameras, world: np.ndarray) -> "Example":
        """Samples the frustum grid from a world grid."""
        return cls(category, image, camera, np.packbits(frustum_cells(world, camera), -1))

    @property
    def occupancy(self) -> np.ndarray:
        """The boolean frustum grid."""
        return np.unpackbits(self.packed, -1).view(bool)


class Recipe(Protocol):
    """Makes `views` examples of shape number n, which depend on nothing but n and the recipe."""

    @property
    def resolution(self) -> int: ...

    @property
    def views(self) -> int: ...

    def examples(self, number: int) -> Sequence[Example]: ...


@functools.lru_cache(maxsize=2048)
def read_mesh(file: ShapeFile) -> list[Part]:
    """An artist's mesh with z up, or nothing if it cannot be read."""
    try:
        parts = meshes.read(file.path, file.root)
    except UserError as error:
        _LOG.warning("Skipped: %s", error)
        return []
    colors = np.concatenate([corner_colors(part) for part in parts]).astype(np.float32)
    whole = mesh.join(parts)
    used, faces = np.unique(whole.faces, return_inverse=True)
    return [Part(whole.vertices[used], faces, colors).mapped(surfaces.to_z_up(file.up))]


def frustum_cells(grid: np.ndarray, camera: Cameras) -> np.ndarray:
    """`frustum.from_world`, for a process without TensorFlow."""
    return _frustum_cells(grid, camera.pose.astype(float), camera.intrinsics.astype(float))


@numba.njit(cache=True, error_model="numpy")
def _frustum_cells(grid: np.ndarray, pose: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    size = len(grid)
    cells, near = np.zeros((size, size, size), np.bool_), (pose[:, 3] * pose[:, 2]).sum() - 0.5
    for row, column in np.ndindex(size, size):
        u = ((column + 0.5) / size - intrinsics[2]) / intrinsics[0]
        v = ((row + 0.5) / size - intrinsics[3]) / intrinsics[1]
        dx = pose[0, 0] * u - pose[0, 1] * v - pose[0, 2]
        dy = pose[1, 0] * u - pose[1, 1] * v - pose[1, 2]
        dz = pose[2, 0] * u - pose[2, 1] * v - pose[2, 2]
        for cell in range(size):
            depth = near + (cell + 0.5) / size
            x = (pose[0, 3] + 0.5 + dx * depth) * size
            y = (pose[1, 3] + 0.5 + dy * depth) * size
            z = (pose[2, 3] + 0.5 + dz * depth) * size
            if min(x, y, z) >= 0 and max(x, y, z) < size:
                cells[row, column, cell] = grid[int(x), int(y), int(z)]
    return cells


_INSTALLED: list[Recipe] = []


def install(recipe: Recipe) -> None:
    """Keeps a recipe in a worker process, so that its lists of files are sent only once."""
    _INSTALLED[:] = [recipe]


def installed_examples(number: int) -> Sequence[Example]:
    return _INSTALLED[0].examples(number)
