"""Gives a mesh its grids and pictures, whether we generated it or a user brought it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering.shading import Lights, Renderer
from data_pipelines.shapes.shape import FOV, IMAGE_SIZE, Shape


def dataset_plan(settings: ShapeSettings) -> dict[str, Any]:
    """What the manifest says of any dataset of shapes."""
    return {
        "kind": "shapes",
        "image_size": IMAGE_SIZE,
        "resolutions": sorted(set(settings.resolutions)),
        "seed": settings.seed,
        "generator": dataclasses.asdict(settings),
    }


def voxel_grids(parts: Sequence[Part], settings: ShapeSettings) -> dict[int, np.ndarray]:
    """The filled world grid at each resolution."""
    whole = mesh.join(parts)
    return {n: voxelize(whole.vertices, whole.faces, n) for n in settings.resolutions}


def rendered(
    name: str,
    category: str,
    parts: Sequence[Part],
    settings: ShapeSettings,
    random: np.random.Generator,
) -> Shape:
    """Voxelizes a mesh that is in the cube, and draws it from random cameras."""
    azimuth, elevation, distance = (
        random.uniform(span[0], span[-1], settings.views)
        for span in ((0, 360), settings.elevation, settings.distance)
    )
    cameras, renderer = Cameras.orbit(azimuth, elevation, distance, FOV), Renderer(parts)
    pictures = [
        renderer.picture(cameras[v], IMAGE_SIZE, Lights.draw(random)) for v in range(settings.views)
    ]
    return Shape(name, category, np.stack(pictures), cameras, voxel_grids(parts, settings))
