"""Pictures of a shape after each inner step, for TensorBoard."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_pipelines import images, sheets
from data_pipelines.cameras import Cameras
from data_pipelines.geometry import surfaces
from data_pipelines.rendering.rasterizer import Rasterizer
from voxel_ige.world_grids import occupancy

_CLAY = (0.45, 0.62, 0.85)
_FINEST = 64
_TURNS = {"from the camera": 0, "turned 90°": 90, "turned 180°": 180}


def render(grid: np.ndarray, cameras: Cameras, size: int = 128) -> list[np.ndarray]:
    """Draws the surface of a world grid of probabilities from each camera, over white."""
    rasterizer = Rasterizer([surfaces.extract(grid).painted(_CLAY)])
    return [images.flatten(rasterizer.picture(cameras[view], size)) for view in range(len(cameras))]


def steps_sheet(
    picture: np.ndarray,
    estimates: Sequence[tf.Tensor],
    camera: Cameras,
    title: str = "",
    truth: np.ndarray | None = None,
    side: int = 160,
) -> np.ndarray:
    """A column for the picture, each inner step and the true grid; a row for each side."""
    size = min(estimates[0].shape[0], _FINEST)
    grids = [occupancy(logits, camera.vectors(), size).numpy() for logits in estimates]
    labels = ["input", "initial estimate", *(f"step {step}" for step in range(1, len(grids)))]
    if truth is not None:
        grids.append(truth[:: (skip := max(len(truth) // _FINEST, 1)), ::skip, ::skip])
        labels.append("truth")
    columns = [render(grid, camera.turned(list(_TURNS.values())), side) for grid in grids]
    rows = {
        name: [None if row else picture, *(column[row] for column in columns)]
        for row, name in enumerate(_TURNS)
    }
    return sheets.sheet(rows, labels, title, side)
