"""Named encodings that turn cameras into the viewpoint vectors that MulMON takes."""

from collections.abc import Callable

import numpy as np

from data_pipelines.cameras import Cameras
from run_harness.errors import choose


def _appendix(cameras: Cameras) -> np.ndarray:
    """(cos α, sin α, r), for azimuth α and distance r."""
    azimuth = np.radians(cameras.azimuth)
    return np.stack([np.cos(azimuth), np.sin(azimuth), cameras.distance], -1)


def _authors(cameras: Cameras) -> np.ndarray:
    """(cos α - 1, sin α, 0), which the authors' checkpoints expect."""
    return _appendix(cameras) * [1, 1, 0] - [1, 0, 0]


def _pose(cameras: Cameras) -> np.ndarray:
    """Position, forward direction and up direction."""
    return np.concatenate([cameras.position, -cameras.pose[..., 2], cameras.pose[..., 1]], -1)


FROM_CAMERAS: dict[str, Callable[[Cameras], np.ndarray]] = {
    "appendix": _appendix,
    "authors": _authors,
    "pose": _pose,
    "camera": Cameras.vectors,
    "none": lambda cameras: np.zeros_like(cameras.position[..., :1]),
}

# For data without cameras. "gqn" is (x, y, z, sin yaw, cos yaw, sin pitch, cos pitch); "given" is
# whatever vectors the data holds.
STORED = ("gqn", "given")


def encode(cameras: Cameras, encoding: str) -> np.ndarray:
    """Returns the [..., viewpoint size] vectors of cameras."""
    return choose("camera encoding", encoding, FROM_CAMERAS)(cameras).astype(np.float32)


def on_one_ring(cameras: Cameras) -> bool:
    """Tells whether the cameras differ in azimuth alone, so that a 3-D vector loses nothing."""
    unturned = cameras.turned(-cameras.azimuth).pose.reshape(-1, 3, 4)
    spread = np.ptp(unturned, axis=0)
    return bool(spread[:, :3].max() < 0.01 and spread[:, 3].max() < 0.01 * cameras.distance.max())


def from_gqn_poses(poses: np.ndarray) -> np.ndarray:
    """Turns GQN's [..., 5] x, y, z, yaw, pitch into its 7-D viewpoints."""
    yaw, pitch = poses[..., 3:4], poses[..., 4:5]
    angles = [np.sin(yaw), np.cos(yaw), np.sin(pitch), np.cos(pitch)]
    return np.concatenate([poses[..., :3], *angles], -1).astype(np.float32)


def turn_gqn(viewpoint: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Carries one GQN viewpoint round the z axis. GQN's yaw runs clockwise."""
    x, y, z, sin_yaw, cos_yaw, sin_pitch, cos_pitch = viewpoint
    angle = np.radians(degrees)
    place = (x + 1j * y) * np.exp(1j * angle)
    yaw, pitch = np.arctan2(sin_yaw, cos_yaw) - angle, np.arctan2(sin_pitch, cos_pitch)
    return from_gqn_poses(np.stack(np.broadcast_arrays(place.real, place.imag, z, yaw, pitch), -1))
