"""Finds what the objects stand on, and the space above it that the cameras look at."""

import dataclasses
from typing import Self

import numba
import numpy as np
from scipy import ndimage, optimize
from scipy.spatial.transform import Rotation

from data_pipelines.geometry.mesh import Part
from run_harness.errors import UserError, require
from scene_objects.calibration.photos import ViewBatch, projected

_TRIALS = 1500
_CANDIDATES = 4


@dataclasses.dataclass(frozen=True)
class Similarity:
    """The frame in which the fit works: the support is z = 0, and the workspace's radius is 1.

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

    def to_capture(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation / self.scale + self.origin


def find(
    photos: ViewBatch, points: np.ndarray, box: np.ndarray | None = None
) -> tuple[Similarity, float]:
    """Returns the stage, and how well the views agree on its plane: a correlation, up to 1."""
    points = np.concatenate([points, _measured(photos)])
    centre, radius = _attention(photos, points)
    if box is not None:
        centre, radius = box.mean(0), 0.55 * float(np.linalg.norm(box[1] - box[0]))
    judge, best, found = _Judge(photos, points, centre, radius), -np.inf, None
    for plane, share in _candidates(photos, points, centre, radius):
        for start, held in ((plane, share), (judge.slid(plane), 0.0)):
            polished, agreement = judge.polished(start)
            upright = np.mean(photos.cameras.pose[..., 1] @ polished[:3])
            score = (agreement + 0.1 * held * judge.openness(polished)) * (1 + 0.8 * upright)
            if score > best:
                best, found = score, (polished, agreement)
    if found is None or best <= 0:
        raise UserError(
            "No surface for the objects to stand on was found. Photograph them from above."
        )
    plane, agreement = found
    return Similarity.on_plane(judge.lowest(plane), centre, radius), agreement


def _measured(photos: ViewBatch) -> np.ndarray:
    """A few hundred points from each depth map."""
    found = [
        photos.points(v, depth, (depth > 0) & photos.valid[v])
        for v, depth in enumerate(photos.depths)
    ]
    return np.concatenate([each[:: max(len(each) // 300, 1)] for each in found])


def _attention(photos: ViewBatch, points: np.ndarray) -> tuple[np.ndarray, float]:
    """The point that the cameras look at, and the radius that a picture covers there."""
    cameras = photos.cameras
    back = cameras.pose[..., 2]
    across = np.eye(3) - back[:, :, None] * back[:, None]
    matrix, pull = across.mean(0), np.einsum("nij,nj->i", across, cameras.position) / len(back)
    if len(points) > 10:  # Cameras that all look one way leave the depth to the points.
        matrix, pull = matrix + 0.02 * np.eye(3), pull + 0.02 * np.median(points, 0)
    centre = np.linalg.lstsq(matrix, pull)[0]
    depths = ((cameras.position - centre) * back).sum(1)
    turn = np.linalg.norm(cameras.position - cameras.position.mean(0), axis=1).max()
    require(
        np.median(depths) > 0 and turn > 0.02 * np.median(depths),
        "The cameras do not look at one place from several sides. Walk round the objects, and keep "
        "them in the middle of each picture.",
    )
    radius = float(np.median(depths) * np.clip(0.55 * max(photos.size) / photos.focal, 0.15, 0.7))
    # Cameras that stand close together also keep what is behind that point in their middles.
    places = photos.project(points)[0][..., :2] / photos.size[::-1]
    central = points[(np.abs(places - 0.5).max(-1) < 0.3).mean(0) > 0.7]
    if len(central) > 20:
        reach = 1.1 * np.quantile(np.linalg.norm(central - centre, axis=1), 0.9)
        radius = float(np.clip(reach, radius, 2 * radius))
    return centre, radius


def _candidates(
    photos: ViewBatch, points: np.ndarray, centre: np.ndarray, radius: float
) -> list[tuple[np.ndarray, float]]:
    """Planes with the cameras above them, each with the share of the points that it holds."""
    random, eyes = np.random.default_rng(0), np.c_[photos.cameras.position, np.ones(len(photos))]
    nearness = 1 / (1 + (np.linalg.norm(points - centre, axis=1) / (2 * radius)) ** 2)
    found: list[tuple[np.ndarray, float]] = []
    rows, free = np.c_[points, np.ones(len(points))], nearness / (nearness.sum() + 1e-30)
    while len(found) < _CANDIDATES and np.count_nonzero(free) >= 12:
        a, b, c = points[random.choice(len(points), (3, _TRIALS), p=free / free.sum())]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
        planes = np.c_[normals, -(normals * a).sum(1)][normals.any(1)]
        planes *= np.sign(planes @ eyes.mean(0))[:, None]
        planes = planes[(planes @ eyes.T > 0).mean(1) > 0.85]
        if not len(planes):
            break
        some = random.permutation(len(rows))[:4000]
        plane = planes[((np.abs(planes @ rows[some].T) < 0.015 * radius) @ free[some]).argmax()]
        for _ in range(3):
            held = points[np.abs(rows @ plane) < 0.015 * radius]
            normal = np.linalg.svd(held - held.mean(0), full_matrices=False)[2][-1]
            plane = np.r_[normal, -normal @ held.mean(0)] * np.sign(normal @ plane[:3])
        is_held = np.abs(rows @ plane) < 0.03 * radius
        found.append((plane, float(free[is_held].sum())))
        free = free * ~is_held
    # With no points at all, the way that people hold a camera still tells which way is up.
    level = photos.cameras.level_axis()
    return [*found, (np.r_[level, -level @ centre], 0.0)] if level.any() else found


class _Judge:
    """Says how well all views agree on the fine detail of a plane under the centre."""

    def __init__(
        self, photos: ViewBatch, points: np.ndarray, centre: np.ndarray, radius: float
    ) -> None:
        self._photos, self._centre, self._radius = photos, centre, radius
        self._near = points[np.linalg.norm(points - centre, axis=1) < radius]
        grey = ndimage.gaussian_filter(photos.colors.mean(-1), (0, 1, 1))
        # A faint shadow counts nearly as much as bold print.
        detail = np.tanh((grey - ndimage.gaussian_filter(grey, (0, 2, 2))) / 0.006)
        self._detail, self._matrices = detail * photos.valid, photos.projections()
        spots = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
        spots = spots[np.lexsort((spots[:, 0], (20 * spots[:, 1]).round()))]
        self._spots = np.c_[spots, np.zeros(len(spots))][np.linalg.norm(spots, axis=1) < 1]

    def openness(self, plane: np.ndarray) -> float:
        """Near 1 if nothing is seen under the plane, as under the top of a box something is."""
        if np.mean(self._photos.cameras.position @ plane[:3] + plane[3] > 0) < 0.85:
            return 0.0
        under = np.count_nonzero(self._near @ plane[:3] + plane[3] < -0.04 * self._radius)
        return float(np.exp(-3 * under / (len(self._near) + 20)))

    def agreement(self, plane: np.ndarray) -> float:
        points = Similarity.on_plane(plane, self._centre, self._radius).to_capture(self._spots)
        return _correlation(self._detail, self._matrices, points) * self.openness(plane)

    def slid(self, plane: np.ndarray) -> np.ndarray:
        """A plain table has no points, but the floor and the objects' tops are parallel to it."""
        lowered = np.arange(-0.15, 1.2, 0.008) * self._radius - plane[:3] @ self._centre
        return max((np.r_[plane[:3], offset] for offset in lowered), key=self.agreement)

    def lowest(self, plane: np.ndarray) -> np.ndarray:
        """Goes down from the top of something flat and printed, to what that lies on.

        A support is opaque, so the views cannot agree on much that is well under it. What they
        agree on as far above it tells how much is only blur.
        """
        drops = np.arange(0.03, 0.15, 0.004) * self._radius
        lower, higher = (plane + np.outer(way * drops, [0, 0, 0, 1]) for way in (1, -1))
        under, over = (np.array([self.agreement(p) for p in each]) for each in (lower, higher))
        is_agreed = under > np.maximum(1.5 * over, max(0.3 * self.agreement(plane), 0.02))
        return lower[is_agreed][-1] if is_agreed.any() else plane

    def polished(self, plane: np.ndarray) -> tuple[np.ndarray, float]:
        stage = Similarity.on_plane(plane, self._centre, self._radius)

        def moved(change: np.ndarray) -> np.ndarray:
            normal = np.array([*change[:2], 1]) @ stage.rotation / np.linalg.norm([*change[:2], 1])
            return np.r_[normal, -normal @ stage.to_capture(np.array([0, 0, change[2]]))]

        options = {
            "initial_simplex": np.r_[np.zeros((1, 3)), np.diag([0.015, 0.015, 0.005])],
            "maxfev": 100,
            "xatol": 2e-4,
        }
        found = optimize.minimize(
            lambda x: -self.agreement(moved(x)), np.zeros(3), method="Nelder-Mead", options=options
        )
        return moved(found.x), -float(found.fun)


@numba.njit(cache=True, error_model="numpy", fastmath=True)
def _correlation(detail: np.ndarray, matrices: np.ndarray, points: np.ndarray) -> float:
    """Of the values that any two views have at the same point."""
    sums, squares, counts = np.zeros((3, len(points)))
    for view, m in enumerate(matrices):
        for point in range(len(points)):
            u, v, depth = projected(m, points[point, 0], points[point, 1], points[point, 2])
            u, v = u - 0.5, v - 0.5
            if depth > 0 and 0 <= u < detail.shape[2] - 1 and 0 <= v < detail.shape[1] - 1:
                i, j = int(v), int(u)
                upper = detail[view, i, j] + (u - j) * (detail[view, i, j + 1] - detail[view, i, j])
                lower = detail[view, i + 1, j] * (1 - u + j) + detail[view, i + 1, j + 1] * (u - j)
                value = upper + (v - i) * (lower - upper)
                sums[point] += value
                squares[point] += value**2
                counts[point] += 1
    pairs = len(points) * len(matrices) ** 2
    return (sums**2 - squares).sum() / ((squares * np.maximum(counts - 1, 0)).sum() + 0.003 * pairs)
