"""A shape for IGE-Net: pictures of it, their cameras, and its voxels."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from data_pipelines.cameras.pinhole import Cameras

IMAGE_SIZE = 128
MAX_RESOLUTION = 512
DISTANCE = 1.166
ELEVATION = 27.5
FOV = float(np.degrees(2 * np.arctan(16 / 35)))  # A focal length of 35/32 of the picture's width.
# The share of the picture's side that a length of 1 covers at the origin.
SPAN = 35 / 32 / DISTANCE

# Table 6's, in its order.
CATEGORIES = (
    "plane",
    "bench",
    "cabinet",
    "car",
    "telephone",
    "chair",
    "sofa",
    "rifle",
    "lamp",
    "monitor",
    "speaker",
    "table",
    "watercraft",
)


@dataclasses.dataclass(frozen=True)
class Shape:
    """A shape that stands with z up in the cube [-0.5, 0.5]³.

    Attributes:
        name: Its id.
        category: Its category's name.
        images: [views, 128, 128, 4] uint8 RGBA.
        cameras: One for each view.
        grids: The boolean [x, y, z] world grid at each resolution.
    """

    name: str
    category: str
    images: np.ndarray
    cameras: Cameras
    grids: Mapping[int, np.ndarray]
