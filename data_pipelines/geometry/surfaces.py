"""From a grid back to a mesh, and between up axes."""

import numpy as np
from skimage import measure

from data_pipelines.geometry.mesh import Part
from run_harness.errors import choose

# Rotations that take a frame with this axis up to ours, in which z is up.
_TO_Z_UP = {
    "x": [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
}


def to_z_up(up: str) -> np.ndarray:
    """The rotation that turns an axis, such as "y" or "-z", to +z."""
    rotation = np.array(choose("up axis", up.lower().lstrip("+-"), _TO_Z_UP), float)
    return rotation * [[1], [-1], [-1]] if up.startswith("-") else rotation


def turn_grid(grid: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Applies a rotation by quarter turns to a grid centred on the origin."""
    flipped = tuple(np.flatnonzero(rotation.sum(1) < 0).tolist())
    return np.flip(grid.transpose(np.abs(rotation).argmax(1)), flipped)


def extract(occupancy: np.ndarray) -> Part:
    """The closed surface on which a world grid of values in 0..1 crosses one half."""
    if not (occupancy > 0.5).any():
        return Part(np.zeros((0, 3)), np.zeros((0, 3), int))
    # Vertices stay off the grid's points and faces have no saddle at exactly one half, either of
    # which would pinch the surface.
    values = np.pad(occupancy.astype(np.float32), 1) - 0.5
    values = np.where(values > 0, np.maximum(values, 0.01) * 1.001, np.minimum(values, -0.01))
    vertices, faces, _, _ = measure.marching_cubes(values, 0.0, gradient_direction="ascent")
    return Part((vertices - 0.5) / len(occupancy) - 0.5, faces)
