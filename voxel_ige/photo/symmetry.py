"""Most made things are the same on both sides, so the near side can mend the far one."""

import numpy as np
from scipy import optimize
from scipy.special import expit

from data_pipelines.geometry.fields import Field, Frustum

_SYMMETRIC = 0.7  # The overlap with its mirror image, from which a shape counts as symmetric.
_POINTS = 2500
_SHARE = 0.4


def mended(logits: np.ndarray, frustum: Frustum, lattice: Field) -> np.ndarray:
    """Moves a frustum grid towards its mirror image. The lattice, with z up, must hold it."""
    plane = mirror_plane(frustum.onto(lattice, logits))
    if plane is None:
        return logits
    image = frustum.sample(frustum.mirrored(plane).onto(lattice, logits), len(logits))
    return logits + _SHARE * (np.clip(image, -8, 8) - np.clip(logits, -8, 8))


def mirror_plane(field: Field) -> np.ndarray | None:
    """The upright plane, as a unit normal and an offset, that mirrors a shape best, if any does."""
    points = field.points(np.argwhere(field.values > 0))
    if len(points) < 20:
        return None
    middle = points.mean(0)
    points = points[np.random.default_rng(0).permutation(len(points))[:_POINTS]]

    def plane(place: np.ndarray) -> np.ndarray:
        normal = np.array([np.cos(place[0]), np.sin(place[0]), 0])
        return np.r_[normal, 0.2 * place[1] - normal @ middle]

    def miss(place: np.ndarray) -> float:
        return -float(expit(field.at(mirrored(points, plane(place)))).mean())

    start = min((np.array([angle, 0]) for angle in np.arange(24) * np.pi / 24), key=miss)
    options = {"initial_simplex": start + 0.06 * np.eye(3, 2), "maxfev": 30}
    best = optimize.minimize(miss, start, method="Nelder-Mead", options=options)
    return plane(best.x) if -best.fun > _SYMMETRIC * expit(field.at(points)).mean() else None


def mirrored(points: np.ndarray, plane: np.ndarray) -> np.ndarray:
    return points - 2 * (points @ plane[:3] + plane[3])[:, None] * plane[:3]
