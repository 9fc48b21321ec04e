"""Named encodings that turn cameras into the viewpoint vectors that MulMON takes.

Each takes [..., 16] `Cameras.vectors`, and NumPy or, inside a graph, TensorFlow's NumPy API.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from data_pipelines.cameras.pinhole import Cameras
from run_harness.errors import choose

_UP, _BACK, _POSITION = (np.s_[..., column:12:4] for column in (1, 2, 3))


def _appendix(vectors: Any, xp: ModuleType) -> Any:
    """(cos α, sin α, r), for azimuth α and distance r."""
    position = vectors[_POSITION]
    azimuth = xp.arctan2(position[..., 1], position[..., 0])
    return xp.stack([xp.cos(azimuth), xp.sin(azimuth), xp.sqrt(xp.sum(position**2, -1))], -1)


def _authors(vectors: Any, xp: ModuleType) -> Any:
    """(cos α - 1, sin α, 0), which the authors' checkpoints expect."""
    return _appendix(vectors, xp) * np.array([1, 1, 0], np.float32) - np.eye(3, dtype=np.float32)[0]


def _pose(vectors: Any, xp: ModuleType) -> Any:
    """Position, forward direction and up direction."""
    return xp.concatenate([vectors[_POSITION], -vectors[_BACK], vectors[_UP]], -1)


FROM_CAMERAS: dict[str, Callable[[Any, ModuleType], Any]] = {
    "appendix": _appendix,
    "authors": _authors,
    "pose": _pose,
    "camera": lambda vectors, xp: vectors,
    "none": lambda vectors, xp: xp.zeros_like(vectors[..., :1]),
}

# For data without cameras. "gqn" is (x, y, z, sin yaw, cos yaw, sin pitch, cos pitch); "given" is
# whatever vectors the data holds.
STORED = ("gqn", "given")


def encode(cameras: Cameras, encoding: str) -> np.ndarray:
    """Returns the [..., viewpoint size] vectors of cameras."""
    return choose("camera encoding", encoding, FROM_CAMERAS)(cameras.vectors(), np)


def on_one_ring(cameras: Cameras) -> bool:
    """Tells whether the cameras differ in azimuth alone, so that a 3-D vector loses nothing."""
    unturned = cameras.turned(-cameras.azimuth).pose.reshape(-1, 3, 4)
    spread = np.ptp(unturned, axis=0)
    return bool(spread[:, :3].max() < 0.01 and spread[:, 3].max() < 0.01 * cameras.distance.max())


def from_gqn_poses(poses: Any, xp: ModuleType = np) -> Any:
    """Turns GQN's [..., 5] x, y, z, yaw, pitch into its 7-D viewpoints."""
    yaw, pitch = poses[..., 3:4], poses[..., 4:5]
    angles = [xp.sin(yaw), xp.cos(yaw), xp.sin(pitch), xp.cos(pitch)]
    return xp.asarray(xp.concatenate([poses[..., :3], *angles], -1), np.float32)


def turn_gqn(viewpoint: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Carries one GQN viewpoint round the z axis. GQN's yaw runs clockwise."""
    x, y, z, sin_yaw, cos_yaw, sin_pitch, cos_pitch = viewpoint
    angle = np.radians(degrees)
    place = (x + 1j * y) * np.exp(1j * angle)
    yaw, pitch = np.arctan2(sin_yaw, cos_yaw) - angle, np.arctan2(sin_pitch, cos_pitch)
    return from_gqn_poses(np.stack(np.broadcast_arrays(place.real, place.imag, z, yaw, pitch), -1))
