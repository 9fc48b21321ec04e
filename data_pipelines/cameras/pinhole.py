"""Pinhole cameras. World z is up; a camera looks down its own -z, with y up (OpenGL axes)."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

VECTOR_SIZE = 16

# CLE-MV's cameras: a ring of radius 9.915 at height 3.5076.
RING_ELEVATION = float(np.degrees(np.arctan2(3.5076, 9.915)))
RING_DISTANCE = float(np.hypot(3.5076, 9.915))
RING_FOV = 49.13


@dataclasses.dataclass(frozen=True)
class Cameras:
    """Any number of cameras.

    Attributes:
        pose: Camera-to-world matrices: the columns are right, up, back and position.
        intrinsics: fx, fy, cx, cy, in fractions of the picture's width and height
            from its top left corner, so that resizing a picture does not change them.
    """

    pose: Float[np.ndarray, "*cameras 3 4"]
    intrinsics: Float[np.ndarray, "*cameras 4"]

    @classmethod
    def orbit(
        cls, azimuth: ArrayLike, elevation: ArrayLike, distance: ArrayLike, fov: ArrayLike
    ) -> Self:
        """Upright cameras with square pictures, aimed at the origin.

        Angles are in degrees. Azimuth runs from +x towards +y.
        """
        azimuth, elevation, distance, fov = np.broadcast_arrays(
            np.radians(azimuth), np.radians(elevation), np.asarray(distance), np.radians(fov)
        )
        level = np.cos(elevation)
        back = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)
        right = np.stack([-np.sin(azimuth), np.cos(azimuth), np.zeros_like(azimuth)], -1)
        pose = np.stack([right, np.cross(back, right), back, back * distance[..., None]], -1)
        focal = 0.5 / np.tan(fov / 2)
        centre = np.full_like(focal, 0.5)
        return cls(pose, np.stack([focal, focal, centre, centre], -1))

    @classmethod
    def from_vectors(cls, vectors: ArrayLike) -> Self:
        """The inverse of `vectors`."""
        vectors = np.asarray(vectors, np.float64)
        return cls(vectors[..., :12].reshape(*vectors.shape[:-1], 3, 4), vectors[..., 12:])

    @classmethod
    def joined(cls, lists: Sequence["Cameras"]) -> Self:
        """Concatenates lists of cameras."""
        pose = np.concatenate([each.pose for each in lists])
        return cls(pose, np.concatenate([each.intrinsics for each in lists]))

    def vectors(self) -> Float[np.ndarray, "*cameras 16"]:
        """Returns the pose row by row, then the intrinsics."""
        pose = self.pose.reshape(*self.pose.shape[:-2], 12)
        return np.concatenate([pose, self.intrinsics], -1).astype(np.float32)

    def __len__(self) -> int:
        return len(self.pose)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.pose[index], self.intrinsics[index])

    @property
    def position(self) -> np.ndarray:
        return self.pose[..., 3]

    @property
    def distance(self) -> np.ndarray:
        """From the origin."""
        return np.linalg.norm(self.position, axis=-1)

    @property
    def azimuth(self) -> np.ndarray:
        """Of the position, in degrees."""
        return np.degrees(np.arctan2(self.position[..., 1], self.position[..., 0]))

    @property
    def elevation(self) -> np.ndarray:
        """Of the position, in degrees."""
        x, y, z = np.moveaxis(self.position, -1, 0)
        return np.degrees(np.arctan2(z, np.hypot(x, y)))

    @property
    def fov(self) -> np.ndarray:
        """The horizontal field of view, in degrees."""
        return np.degrees(2 * np.arctan(0.5 / self.intrinsics[..., 0]))

    @property
    def roll(self) -> np.ndarray:
        """By how many degrees the picture's right side is raised."""
        return np.degrees(np.arctan2(self.pose[..., 2, 0], self.pose[..., 2, 1]))

    def rolled(self, degrees: float) -> Self:
        """The cameras, turned about their own optical axes."""
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turn = np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        return type(self)(self.pose @ turn, self.intrinsics)

    def quarter_turned(self, turns: int = 1) -> Self:
        """One camera, for its picture after `np.rot90`."""
        (right, up, *rest), (fx, fy, cx, cy) = self.pose.T, self.intrinsics
        for _ in range(turns):
            right, up = -up, right
            fx, fy, cx, cy = fy, fx, cy, 1 - cx
        return type(self)(np.column_stack([right, up, *rest]), np.array([fx, fy, cx, cy]))

    def project(self, points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "*cameras n 3"]:
        """Maps points in the world to x, y in the picture, and depth."""
        local = (points - self.position[..., None, :]) @ self.pose[..., :3]
        depth = -local[..., 2:]
        focal, centre = self.intrinsics[..., None, :2], self.intrinsics[..., None, 2:]
        return np.concatenate([centre + focal * local[..., :2] * [1, -1] / depth, depth], -1)

    def cropped(self, left: float, top: float, right: float, bottom: float) -> Self:
        """The cameras of a part of the picture, given in fractions of its size."""
        span = np.tile([right - left, bottom - top], 2)
        return type(self)(self.pose, (self.intrinsics - [0, 0, left, top]) / span)

    def turned(self, degrees: ArrayLike) -> Self:
        """Returns the cameras carried round the world's z axis."""
        angle = np.radians(degrees)
        rotation = np.zeros((*angle.shape, 3, 3))
        rotation[..., 0, 0] = rotation[..., 1, 1] = np.cos(angle)
        rotation[..., 1, 0], rotation[..., 0, 1] = np.sin(angle), -np.sin(angle)
        rotation[..., 2, 2] = 1
        pose = rotation @ self.pose
        return type(self)(pose, np.broadcast_to(self.intrinsics, (*pose.shape[:-2], 4)))

    def rebased(self, origin: np.ndarray, rotation: np.ndarray, scale: Any) -> Self:
        """The cameras in a world where each point p has become scale · rotation (p - origin)."""
        position = scale * (self.position - origin)
        pose = np.concatenate([self.pose[..., :3], position[..., None]], -1)
        return type(self)(rotation @ pose, self.intrinsics)

    def level_axis(self, damping: float = 1e-3) -> np.ndarray:
        """The up axis that leaves a list of cameras most level; 0 if they cancel out."""
        right, up = self.pose[..., 0], self.pose[..., 1]
        axis = np.linalg.solve(right.T @ right / len(self) + damping * np.eye(3), up.mean(0))
        return axis / (np.linalg.norm(axis) + 1e-30)

    def normalized(self) -> Self:
        """Moves a list of cameras from a capture's own frame into one like CLE-MV's.

        The origin becomes the point nearest to all optical axes, z the direction that leaves the
        pictures most level, and the median distance that of the ring.
        """
        from scipy.spatial.transform import Rotation

        back = self.pose[..., 2]
        across = np.eye(3) - back[:, :, None] * back[:, None]
        if np.linalg.eigvalsh(across.mean(0))[0] < 1e-3:
            raise ValueError("its cameras all look the same way, so no centre can be found")
        origin = np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, self.position))
        rotation = Rotation.align_vectors([[0, 0, 1]], [self.level_axis(1e-4)])[0].as_matrix()
        scale = RING_DISTANCE / np.median(np.linalg.norm(self.position - origin, axis=-1))
        return self.rebased(origin, rotation, scale)

    def ranges(self) -> dict[str, list[float]]:
        """The least and greatest distance, elevation and field of view."""
        measures = {"distance": self.distance, "elevation": self.elevation, "fov": self.fov}
        return {
            name: [round(float(values.min()), 3), round(float(values.max()), 3)]
            for name, values in measures.items()
        }

    def outside(self, ranges: dict[str, list[float]]) -> list[str]:
        """Describes each measure that is far outside the `ranges` of other cameras."""
        descriptions = []
        for name, (least, most) in self.ranges().items():
            low, high = ranges.get(name, (least, most))
            slack = 0.15 * high if name == "distance" else 7.5
            if least < low - slack or most > high + slack:
                descriptions.append(f"{name} {_span(least, most)} (trained on {_span(low, high)})")
        return descriptions


def _span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([f"{low:.4g}", f"{high:.4g}"]))
