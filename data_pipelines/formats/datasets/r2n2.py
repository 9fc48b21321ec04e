"""3D-R2N2's renderings of ShapeNet, and the 32³ binvox files that go with them."""

from pathlib import Path

import numpy as np

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats import binvox
from data_pipelines.geometry import surfaces
from data_pipelines.shapes import shape
from run_harness.errors import reading

_GREATEST_DISTANCE = 1.75


def read_views(folder: Path) -> tuple[list[np.ndarray], Cameras]:
    """Reads a `rendering` folder."""
    path = folder / "rendering_metadata.txt"
    with reading(path, "3D-R2N2's cameras"):
        azimuth, elevation, _, ratio, _ = np.loadtxt(path, ndmin=2, encoding="utf-8-sig").T
        if not (np.isfinite([azimuth, elevation, ratio]).all() and (ratio > 0).all()):
            raise ValueError("a camera is not a number, or has no distance")
    # The last column is not the field of view that was rendered. With z up, azimuth runs backwards.
    cameras = Cameras.orbit(-azimuth, elevation, _GREATEST_DISTANCE * ratio, shape.FOV)
    return [images.read(folder / f"{view:02}.png") for view in range(len(cameras))], cameras


def read_grid(path: Path) -> tuple[np.ndarray, float]:
    """Returns the grid with z up, and its side in the model's units.

    The shape is centred in the grid, whatever the header's `translate` says.
    """
    content = binvox.read(path)
    return surfaces.turn_grid(content.grid, surfaces.to_z_up("y")), content.scale


def into_cube(grid: np.ndarray, scale: float, resolution: int) -> np.ndarray:
    """Resamples a centred grid of side `scale` into the world's cube, by the nearest voxel."""
    centres = (np.arange(resolution) + 0.5) / resolution - 0.5
    index = np.clip(np.floor((centres / scale + 0.5) * len(grid)), -1, len(grid)).astype(int) + 1
    return np.pad(grid, 1)[np.ix_(index, index, index)]
