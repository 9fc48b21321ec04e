"""Endless training photos for IGE-Net: new shapes, seen as people photograph things."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_pipelines import cutouts
from data_pipelines.cameras import Cameras
from data_pipelines.compiled import kernel
from data_pipelines.formats import meshes
from data_pipelines.formats.shape_folders import ShapeFile
from data_pipelines.generators import appearance
from data_pipelines.generators.categories import ASSEMBLY, draw_shape
from data_pipelines.geometry import mesh, surfaces
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering.rasterizer import Lights, Rasterizer
from data_pipelines.rendering.studio import Studio, Surface, corner_colors
from data_pipelines.shape import CATEGORIES, DISTANCE, FOV, IMAGE_SIZE, SPAN
from run_harness.errors import UserError

_LOG = logging.getLogger(__name__)

# How often each is drawn. Chairs and tables get more than the rest of the 13, for their legs.
_WEIGHTS = {
    **dict.fromkeys(CATEGORIES, 2.0),
    **dict.fromkeys(("mug", "cup", "bowl", "jug", "bottle", "shoe", "bag"), 2.0),
    **{"chair": 5.0, "table": 4.0, "stool": 2.5, "machine": 2.0, "mug": 3.0},
    **{"can": 4.0, "carton": 7.0, "fruit": 5.0, "tool": 5.0, "toy": 7.0, ASSEMBLY: 6.0},
}
_ARTISTS_SHARE = 0.22
_PRINTED = {"carton": 0.75, "can": 0.8, "bottle": 0.6, "fruit": 0.5}
_DRAWN_SIDE = 176

CAMERA_RANGES = {"distance": [0.92, 3.37], "elevation": [-8.0, 70.0], "fov": [18.0, 60.0]}


@dataclasses.dataclass(frozen=True)
class Photo:
    """One example: uint8 RGBA [128, 128, 4], its camera, and its frustum grid."""

    category: str
    image: np.ndarray
    camera: Cameras
    occupancy: np.ndarray


@dataclasses.dataclass(frozen=True)
class PhotoRecipe:
    """Makes a few photos of shape number n, which depend on nothing but n and these attributes.

    Attributes:
        resolution: Of the frustum grids.
        seed: Decides everything.
        views: Photos of each shape.
        artists: Meshes to mix in with the generated shapes.
        pictures: To print on surfaces, beside the generated labels.
    """

    resolution: int
    seed: int = 0
    views: int = 3
    artists: Sequence[ShapeFile] = ()
    pictures: Sequence[Path] = ()

    def photos(self, number: int) -> list[Photo]:
        random = np.random.default_rng([self.seed, 7, number])
        category, parts = self._shape(random)
        whole = mesh.join(parts)
        own_grid = voxelize(whole.vertices, whole.faces, self.resolution)
        studio, photos = Studio(parts, smooth=random.random() < 0.9), []
        for _ in range(self.views):
            # The 13 categories also keep the cameras and the look of ShapeNet's renderings.
            if random.random() < (0.6 if category in CATEGORIES else 0.1):
                camera = Cameras.orbit(
                    random.uniform(0, 360), random.uniform(22, 33), DISTANCE, FOV
                )
                image = Rasterizer(parts).picture(camera, IMAGE_SIZE, Lights.draw(random))
                grid = own_grid
            else:
                camera, offset, scale = _photographer(whole, random)
                own = camera.rebased(offset, np.eye(3), 1 / scale)  # In the shape's own frame.
                surface = studio.surface(own, _DRAWN_SIDE)
                image = self._picture(surface, own_grid, own, _PRINTED.get(category, 0.25), random)
                grid = voxelize(scale * whole.vertices + offset, whole.faces, self.resolution)
            photos.append(Photo(category, image, camera, frustum_cells(grid, camera)))
        return photos

    def _picture(
        self,
        surface: Surface,
        shadows: np.ndarray,
        camera: Cameras,
        printed: float,
        random: np.random.Generator,
    ) -> np.ndarray:
        if not surface.mask.any():  # A sheet, seen edge on.
            return np.zeros((IMAGE_SIZE, IMAGE_SIZE, 4), np.uint8)
        colors = appearance.painted(surface, random, printed, self.pictures)
        picture = appearance.lit(surface, colors, shadows, camera, random)
        return appearance.developed(picture, random, hidden=0.05)

    def _shape(self, random: np.random.Generator) -> tuple[str, list[Part]]:
        if self.artists and random.random() < _ARTISTS_SHARE:
            file = self.artists[int(random.integers(len(self.artists)))]
            stretch = [1, 1, np.exp(random.normal(0, 0.15))]
            if parts := _read(file):
                return "artist", mesh.normalized([part.scaled(stretch) for part in parts])
        shares = np.array(list(_WEIGHTS.values()))
        category = str(random.choice(list(_WEIGHTS), p=shares / shares.sum()))
        return category, draw_shape(category, random)


@functools.lru_cache(maxsize=2048)
def _read(file: ShapeFile) -> list[Part]:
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


def _photographer(shape: Part, random: np.random.Generator) -> tuple[Cameras, np.ndarray, float]:
    """A hand-held camera; and the offset and scale that frame the shape as `cutouts` would."""
    fov = random.uniform(CAMERA_RANGES["fov"][0], CAMERA_RANGES["fov"][1])
    distance = 0.5 / np.tan(np.radians(fov) / 2) / SPAN
    camera = Cameras.orbit(random.uniform(0, 360), random.triangular(-8, 22, 70), distance, fov)
    camera = camera.rolled(random.normal(0, random.choice([0.5, 0.5, 4])))
    right, up, back = camera.pose[:, :3].T
    points, offset, scale = shape.vertices, np.zeros(3), 1.0
    # What is long and seen end on must stay in the grid, and so comes out smaller.
    reach = max(np.abs(points).max(), np.abs(points @ back).max())
    fill, miss = np.exp(random.normal(0, 0.02)), random.normal(0, 0.004, 2)
    for _ in range(3):
        outline = camera.project(scale * points + offset)[:, :2]
        low, high = outline.min(0), outline.max(0)
        across, down = (0.5 + miss - (low + high) / 2) / SPAN
        offset = offset + across * right - down * up
        scale = min(scale * fill / cutouts.side_for(high - low), 0.485 / reach)
    return camera, offset, scale


def frustum_cells(grid: np.ndarray, camera: Cameras) -> np.ndarray:
    """`frustum.from_world`, for a process without TensorFlow."""
    return _frustum_cells(grid, camera.pose.astype(float), camera.intrinsics.astype(float))


@kernel(error_model="numpy")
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


_INSTALLED: list[PhotoRecipe] = []


def install(recipe: PhotoRecipe) -> None:
    """Keeps a recipe in a worker process, so that its lists of files are sent only once."""
    _INSTALLED[:] = [recipe]


def installed_photos(number: int) -> list[Photo]:
    return _INSTALLED[0].photos(number)
