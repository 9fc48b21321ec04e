"""Endless training photos for IGE-Net: new shapes, seen as people photograph things."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from data_pipelines import cutouts
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats.datasets.shape_folders import ShapeFile
from data_pipelines.generators import appearance
from data_pipelines.generators.categories import ASSEMBLY, draw_shape
from data_pipelines.generators.endless import Example, read_mesh
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering.shading import GBuffer, Lights, Renderer
from data_pipelines.shapes.shape import CATEGORIES, DISTANCE, FOV, IMAGE_SIZE, SPAN

# How often each is drawn. Chairs and tables get more than the rest of the 13, for their legs.
_WEIGHTS = {
    **dict.fromkeys(CATEGORIES, 2.0),
    **dict.fromkeys(("mug", "cup", "bowl", "jug", "bottle", "shoe", "bag"), 2.0),
    **{"chair": 5.0, "table": 4.0, "stool": 2.5, "machine": 2.0, "mug": 3.0},
    **{"can": 4.0, "carton": 7.0, "fruit": 5.0, "tool": 5.0, "toy": 7.0, ASSEMBLY: 6.0},
}
_ARTISTS_SHARE = 0.35
_PRINTED = {"carton": 0.75, "can": 0.8, "bottle": 0.6, "fruit": 0.5}
_SMALL_SHARE = 1 / 3  # Of larger photos, those that have only the detail of a dataset's pictures.
_OVERSAMPLING = 48  # A photo is drawn larger by so many pixels, and then shrunk.


@dataclasses.dataclass(frozen=True)
class PhotoRecipe:
    """Makes a few photos of shape number n, which depend on nothing but n and these attributes.

    Attributes:
        resolution: Of the frustum grids.
        seed: Decides everything.
        views: Photos of each shape.
        artists: Meshes to mix in with the generated shapes.
        pictures: To print on surfaces, beside the generated labels.
        size: The side of the photos.
    """

    CAMERAS: ClassVar = {"distance": (0.92, 3.37), "elevation": (-8.0, 70.0), "fov": (18.0, 60.0)}

    resolution: int
    seed: int = 0
    views: int = 3
    artists: Sequence[ShapeFile] = ()
    pictures: Sequence[Path] = ()
    size: int = IMAGE_SIZE

    def examples(self, number: int) -> list[Example]:
        random = np.random.default_rng([self.seed, 7, number])
        category, parts = self._shape(random)
        whole = mesh.join(parts)
        own_grid = voxelize(whole.vertices, whole.faces, self.resolution)
        renderer, photos = Renderer(parts, smooth=random.random() < 0.9), []
        for _ in range(self.views):
            # The 13 categories also keep the cameras and the look of ShapeNet's renderings.
            if random.random() < (0.6 if category in CATEGORIES else 0.1):
                camera = Cameras.orbit(
                    random.uniform(0, 360), random.uniform(22, 33), DISTANCE, FOV
                )
                image = renderer.picture(camera, self.size, Lights.draw(random))
                grid = own_grid
            else:
                camera, offset, scale = _photographer(whole, random)
                own = camera.rebased(offset, np.eye(3), 1 / scale)  # In the shape's own frame.
                surface = renderer.g_buffer(own, self.size + _OVERSAMPLING)
                image = self._picture(surface, own_grid, own, _PRINTED.get(category, 0.25), random)
                grid = voxelize(scale * whole.vertices + offset, whole.faces, self.resolution)
            if self.size > IMAGE_SIZE and random.random() < _SMALL_SHARE:
                image = _enlarged_from_small(image)
            photos.append(Example.of(category, image, camera, grid))
        return photos

    def _picture(
        self,
        surface: GBuffer,
        shadows: np.ndarray,
        camera: Cameras,
        printed: float,
        random: np.random.Generator,
    ) -> np.ndarray:
        if not surface.mask.any():  # A sheet, seen edge on.
            return np.zeros((self.size, self.size, 4), np.uint8)
        colors = appearance.painted(surface, random, printed, self.pictures)
        picture = appearance.lit(surface, colors, shadows, camera, random)
        return appearance.developed(picture, self.size, random, hidden=0.05)

    def _shape(self, random: np.random.Generator) -> tuple[str, list[Part]]:
        if self.artists and random.random() < _ARTISTS_SHARE:
            file = self.artists[int(random.integers(len(self.artists)))]
            stretch = np.exp(random.normal(0, [0.06, 0.06, 0.15]))
            if parts := read_mesh(file):
                return "artist", mesh.normalized([part.scaled(stretch) for part in parts])
        shares = np.array(list(_WEIGHTS.values()))
        category = str(random.choice(list(_WEIGHTS), p=shares / shares.sum()))
        return category, draw_shape(category, random)


def _enlarged_from_small(picture: np.ndarray) -> np.ndarray:
    small = Image.fromarray(picture).resize((IMAGE_SIZE,) * 2, Image.Resampling.BILINEAR)
    return np.array(small.resize(picture.shape[:2], Image.Resampling.BILINEAR))


def _photographer(shape: Part, random: np.random.Generator) -> tuple[Cameras, np.ndarray, float]:
    """A hand-held camera; and the offset and scale that frame the shape as `cutouts` would."""
    fov = random.uniform(*PhotoRecipe.CAMERAS["fov"])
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
