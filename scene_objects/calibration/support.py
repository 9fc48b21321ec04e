"""Finds the workspace that the cameras look at, and the support plane in it, if there is one."""

import dataclasses
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import spatial
from scipy.spatial.transform import Rotation

from data_pipelines.geometry.mesh import Part
from run_harness.errors import require
from scene_objects.calibration.photos import ViewBatch

Points = Float[np.ndarray, "point 3"]


@dataclasses.dataclass(frozen=True)
class SupportConfig:
    """RANSAC for the support plane. Lengths are in radii of the workspace.

    Attributes:
        trials: Planes that are tried.
        tolerance: The distance of an inlier from its plane.
        well_below: A support is opaque, so points that are this far under it count against it.
        least_inliers: The share of the workspace's points that a support holds.
        least_in_cutouts: The same where masks have removed the background, and so most supports.
        least_above: A plane with a smaller share of the points above it is an object's top.
        least_aside: The share of a support's inliers that is not under or at the foot of an object.
        least_aside_if_rough: The same for one that is measured only roughly, by shadows or its rim.
        least_rim: The distance from the workspace's axis beyond which a rim is looked for.
        small: A plane that has most inliers this near to their middle may be an object's face.
    """

    trials: int = 2000
    tolerance: float = 0.01
    well_below: float = 0.08
    least_inliers: float = 0.04
    least_in_cutouts: float = 0.4
    least_above: float = 0.01
    least_aside: float = 0.15
    least_aside_if_rough: float = 0.5
    least_rim: float = 0.5
    small: float = 0.4


@dataclasses.dataclass(frozen=True)
class Similarity:
    """The frame in which the pipeline works: the support is z = 0, and the workspace's radius is 1.

    A point p of the capture is at scale · rotation (p - origin).
    """

    origin: np.ndarray
    rotation: np.ndarray
    scale: float

    @classmethod
    def on_plane(cls, plane: np.ndarray, near: np.ndarray, radius: float) -> Self:
        """A plane is its unit normal and an offset, whose product with (x, y, z, 1) is a height."""
        rotation = Rotation.align_vectors([0, 0, 1], plane[:3])[0].as_matrix()
        return cls(near - (plane @ [*near, 1]) * plane[:3], rotation, 1 / radius)

    @property
    def up(self) -> np.ndarray:
        return self.rotation[2]

    def of(self, photos: ViewBatch) -> ViewBatch:
        return photos.rebased(self.origin, self.rotation, self.scale)

    def of_points(self, points: np.ndarray) -> np.ndarray:
        return self.scale * (points - self.origin) @ self.rotation.T

    def of_mesh(self, part: Part) -> Part:
        return dataclasses.replace(part, vertices=self.of_points(part.vertices))

    def moved_onto(self, plane: np.ndarray) -> Self:
        """The frame of the same scale on a plane that is given in this one."""
        normal = plane[:3] @ self.rotation
        offset = plane[3] / self.scale - normal @ self.origin
        return self.on_plane(np.r_[normal, offset], self.origin, 1 / self.scale)

    def to_capture(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation / self.scale + self.origin


def workspace(
    photos: ViewBatch, points: Points, up: np.ndarray, box: np.ndarray | None = None
) -> Similarity:
    """An upright frame at the point that the cameras look at, as wide as a picture is there."""
    cameras = photos.cameras
    back = cameras.pose[..., 2]
    across = np.eye(3) - back[:, :, None] * back[:, None]
    matrix, vector = across.mean(0), np.einsum("nij,nj->i", across, cameras.position) / len(back)
    if len(points) > 10:  # Parallel optical axes leave the depth to the points.
        matrix, vector = matrix + 0.02 * np.eye(3), vector + 0.02 * np.median(points, 0)
    centre = np.linalg.lstsq(matrix, vector)[0]
    depth = np.median(((cameras.position - centre) * back).sum(1))
    baseline = np.linalg.norm(cameras.position - cameras.position.mean(0), axis=1).max()
    require(
        depth > 0 and baseline > 0.02 * depth,
        "The cameras do not look at one place from several sides. Walk round the objects, and keep "
        "them in the middle of each picture.",
    )
    radius = float(depth * np.clip(0.55 * max(photos.size) / photos.focal, 0.15, 0.7))
    # Cameras that stand close together also keep what is behind that point in their middles.
    places = photos.project(points)[0][..., :2] / photos.size[::-1]
    central = points[(np.abs(places - 0.5).max(-1) < 0.3).mean(0) > 0.7]
    if len(central) > 20:
        reach = 1.1 * np.quantile(np.linalg.norm(central - centre, axis=1), 0.9)
        radius = float(np.clip(reach, radius, 2 * radius))
    if box is not None:
        centre, radius = box.mean(0), max(0.55 * float(np.linalg.norm(box[1] - box[0])), radius / 2)
    return Similarity.on_plane(np.r_[up, -up @ centre], centre, radius)


def find_plane(
    points: Points, eyes: Points, config: SupportConfig = SupportConfig()
) -> Float[np.ndarray, "4"] | None:
    """The plane with the most inliers that has the cameras and some points above it, and few below.

    Args:
        points: Dense points, in the workspace's frame.
        eyes: The cameras' positions.
        config: The thresholds.
    """
    random = np.random.default_rng(0)
    points = random.permutation(points[np.linalg.norm(points, axis=1) < 1.5])[:6000]
    if len(points) < 50:
        return None
    weights = 1 / (1 + (points**2).sum(1)) ** 2
    weights /= weights.sum()
    a, b, c = points[random.choice(len(points), (3, config.trials), p=weights)]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    normals *= np.sign((normals * (eyes.mean(0) - a)).sum(1))[:, None]
    offsets = -(normals * a).sum(1, keepdims=True)
    heights = np.matmul(normals, points.T, dtype=np.float32) + offsets.astype(np.float32)
    distances = np.abs(heights)
    inliers, near, around = ((distances < n * config.tolerance) @ weights for n in (1, 3, 9))
    above, below = ((sign * heights > config.well_below) @ weights for sign in (2, -1))
    is_possible = ((normals @ eyes.T + offsets > 0).mean(1) > 0.85) & (above > config.least_above)
    # A support is a peak among the heights, where a plane that cuts through an object is not.
    # The peak is wider where only shadows can be measured, as on a plain table.
    is_sharp = 2 * inliers > near
    is_possible &= is_sharp | (1.5 * near > around)
    # Of a table and the wall behind it, the table faces the way that the cameras take for up.
    scores = (inliers - 2 * below) * (1 + 0.8 * normals[:, 2]) * is_possible
    best = scores.argmax()
    if is_possible[best] and inliers[best] - 2 * below[best] >= config.least_inliers:
        plane = refit_plane(np.r_[normals[best], offsets[best]], points, config.tolerance)
        least = config.least_aside if is_sharp[best] else config.least_aside_if_rough
        if _share_aside(plane, points, config.tolerance) > least:
            return plane
    return _through_rim(points, config)


def _share_aside(plane: np.ndarray, points: Points, tolerance: float) -> float:
    """Of a plane's inliers, those three tolerances clear of the footprint of what is above it."""
    heights = points @ plane[:3] + plane[3]
    feet = points - heights[:, None] * plane[:3]
    # What is far above it, such as the next shelf, stands on nothing.
    footprint = spatial.KDTree(feet[(heights > 3 * tolerance) & (heights < 12 * tolerance)])
    gaps = footprint.query(feet[np.abs(heights) < tolerance], k=[3])[0]
    return float(np.sum(np.isfinite(gaps) & (gaps > 3 * tolerance)) / max(len(gaps), 1))


def _through_rim(points: Points, config: SupportConfig) -> np.ndarray | None:
    """The support of which only the rim is measured, and that roughly, as of a plain turntable.

    It is nearly level, has little below it, and most points near it are well aside of the objects.
    """
    outer = points[np.hypot(*points[:, :2].T) > config.least_rim]
    if len(outer) < 0.1 * len(points):
        return None
    level = np.array([0, 0, 1, -np.sort(outer[:, 2])[len(outer) // 2]])
    plane = refit_plane(level, outer, 2 * config.well_below)
    is_aside = _share_aside(plane, points, config.well_below) > config.least_aside_if_rough
    is_lowest = np.mean(points @ plane[:3] + plane[3] < -2 * config.well_below) < 0.05
    return plane if is_aside and is_lowest and plane[2] > 0.9 else None


def refit_plane(plane: np.ndarray, points: Points, tolerance: float) -> np.ndarray:
    """Least squares on a plane's inliers, which are chosen again each time."""
    for _ in range(4):
        inliers = points[np.abs(points @ plane[:3] + plane[3]) < tolerance]
        normal = np.linalg.svd(inliers - inliers.mean(0), full_matrices=False)[2][-1]
        plane = np.r_[normal, -normal @ inliers.mean(0)] * np.sign(normal @ plane[:3])
    return plane
