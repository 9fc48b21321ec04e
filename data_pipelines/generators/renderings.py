"""Endless training pictures in Table 6's categories, with the cameras of ShapeNet's renderings."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from PIL import Image

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats.datasets.shape_folders import ShapeFile
from data_pipelines.generators.categories import draw_shape
from data_pipelines.generators.endless import Example, read_mesh
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering.shading import Lights, Renderer
from data_pipelines.shapes.shape import CATEGORIES, DISTANCE, FOV, IMAGE_SIZE

_ARTISTS_SHARE = 0.3
_R2N2_SIZE = 137


@dataclasses.dataclass(frozen=True)
class RenderingRecipe:
    """Makes a few views of shape number n, which depend on nothing but n and these attributes.

    Half of the views are like those of `data-pipelines shapes`. The others vary as 3D-R2N2's do:
    further away, darker, and resampled.

    Attributes:
        resolution: Of the frustum grids.
        seed: Decides everything.
        views: Of each shape.
        artists: Meshes to mix in with the generated shapes.
    """

    CAMERAS: ClassVar = {"distance": (1.12, 1.68), "elevation": (24.0, 31.0), "fov": (FOV, FOV)}

    resolution: int
    seed: int = 0
    views: int = 3
    artists: Sequence[ShapeFile] = ()

    def examples(self, number: int) -> list[Example]:
        random = np.random.default_rng([self.seed, 8, number])
        category, parts = self._shape(number, random)
        whole, renderer = mesh.join(parts), Renderer(parts)
        grid = voxelize(whole.vertices, whole.faces, self.resolution)
        return [
            Example.of(category, *self._view(renderer, random), grid) for _ in range(self.views)
        ]

    def _shape(self, number: int, random: np.random.Generator) -> tuple[str, list[Part]]:
        if self.artists and random.random() < _ARTISTS_SHARE:
            file = self.artists[int(random.integers(len(self.artists)))]
            if parts := read_mesh(file):
                stretched = parts[0].scaled(np.exp(random.normal(0, 0.15, 3)))
                return file.category, mesh.normalized([_recolored(stretched, random)])
        category = CATEGORIES[number % len(CATEGORIES)]
        return category, draw_shape(category, random)

    def _view(self, renderer: Renderer, random: np.random.Generator) -> tuple[np.ndarray, Cameras]:
        varies = random.random() < 0.5
        distance = random.uniform(*self.CAMERAS["distance"]) if varies else DISTANCE
        elevation = random.uniform(*self.CAMERAS["elevation"])
        camera = Cameras.orbit(random.uniform(0, 360), elevation, distance, FOV)
        image = renderer.picture(camera, _R2N2_SIZE if varies else IMAGE_SIZE, Lights.draw(random))
        if varies:
            image = np.array(
                Image.fromarray(image).resize((IMAGE_SIZE,) * 2, Image.Resampling.BILINEAR)
            )
            colors = _desaturated(image[..., :3] / np.float32(255), random)
            image[..., :3] = 255 * random.uniform(0.5, 1) * colors ** random.uniform(0.6, 1.3)
        return image, camera


def _recolored(part: Part, random: np.random.Generator) -> Part:
    """Keeps the borders between materials, but not their colours, which would name the mesh."""
    if random.random() < 0.25:
        return part.painted(random.uniform(0.3, 0.9) * random.uniform(0.7, 1.1, 3))
    phases = part.color @ random.normal(0, 1.5, (3, 3)) + random.uniform(0, 2 * np.pi, 3)
    return part.painted(_desaturated(0.55 + 0.4 * np.sin(phases), random))


def _desaturated(colors: np.ndarray, random: np.random.Generator) -> np.ndarray:
    grey = colors.mean(-1, keepdims=True)
    return grey + random.uniform(0, 1) * (colors - grey)
