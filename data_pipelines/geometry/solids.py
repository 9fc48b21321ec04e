"""Closed solids to model with. Each is a skin over a stack of rings."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from data_pipelines.geometry.mesh import Part


def loft(rings: ArrayLike) -> Part:
    """Skins [rings, sides, 3] points, and caps both ends. Faces point outwards."""
    points = np.asarray(rings, np.float64)
    ends = np.broadcast_to(points[[0, -1]].mean(1, keepdims=True), (2, *points.shape[1:]))
    points = np.concatenate([ends[:1], points, ends[1:]])
    index = np.arange(points.shape[0] * points.shape[1]).reshape(points.shape[:2])
    index[0], index[-1] = index[0, 0], index[-1, 0]
    beside = np.roll(index, -1, axis=1)
    lower = np.stack([index[1:-1], beside[1:-1], beside[2:]], -1)[:-1]
    upper = np.stack([index[:-1], beside[1:], index[1:]], -1)[:-1]
    cap = np.stack([index[-2], beside[-2], index[-1]], -1)[None]
    faces = np.concatenate([lower, upper, cap]).reshape(-1, 3)
    vertices = points.reshape(-1, 3)
    if np.linalg.det(vertices[faces] - vertices.mean(0)).sum() < 0:
        faces = faces[:, ::-1]
    return Part(vertices, faces)


def outline(sides: int = 16, squareness: float = 2.0) -> np.ndarray:
    """[sides, 2] points round a superellipse in -1..1: a circle, or squarer above 2."""
    if sides == 4:
        return np.array([[1.0, 1], [-1, 1], [-1, -1], [1, -1]])
    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    circle = np.stack([np.cos(angle), np.sin(angle)], -1)
    return np.sign(circle) * np.abs(circle).round(12) ** (2 / squareness)


def extrude(section: ArrayLike, heights: ArrayLike, scales: ArrayLike = 1.0) -> Part:
    """Stacks a [sides, 2] section along z, with a scale, or an x and y scale, at each height."""
    levels = np.asarray(heights, np.float64)
    factors = np.asarray(scales, np.float64)
    factors = factors.reshape(len(levels), 1, -1) if factors.ndim else factors
    flat = np.asarray(section) * factors * np.ones((len(levels), 1, 1))
    return loft(np.concatenate([flat, np.ones_like(flat[..., :1]) * levels[:, None, None]], -1))


def lathe(profile: ArrayLike, sides: int = 16) -> Part:
    """Turns [points, 2] of radius and height round the z axis."""
    radii, heights = np.asarray(profile, np.float64).T
    return extrude(outline(sides), heights, radii)


def box(low: ArrayLike, high: ArrayLike) -> Part:
    """The box between two corners."""
    return fitted(extrude(outline(4), [-1, 1]), low, high)


def blob(low: ArrayLike, high: ArrayLike, squareness: float = 2.0, sides: int = 16) -> Part:
    """The ellipsoid in a box, or with a `squareness` above 2 a cushion."""
    meridian = np.roll(outline(sides, squareness), sides // 4, axis=0)[: sides // 2 + 1]
    unit = extrude(outline(sides, squareness), meridian[:, 1], np.maximum(meridian[:, 0], 1e-3))
    return fitted(unit, low, high)


def ball(centre: ArrayLike, radii: ArrayLike, sides: int = 16) -> Part:
    """A sphere, or with three radii an ellipsoid."""
    return blob(np.subtract(centre, radii), np.add(centre, radii), sides=sides)


def fitted(unit: Part, low: ArrayLike, high: ArrayLike) -> Part:
    """Stretches a solid from the cube -1..1 into the box between two corners."""
    return unit.scaled(np.abs(np.subtract(high, low)) / 2).moved(np.add(low, high) / 2)


def tube(path: ArrayLike, radii: ArrayLike, sides: int = 8, smooth: int = 1) -> Part:
    """Sweeps a circle (a square for 4 sides) along [points, 3].

    Args:
        path: The centre line.
        radii: One radius, or one for each point.
        sides: Of the cross-section.
        smooth: Pieces into which a spline divides each stretch of the path.
    """
    points = np.asarray(path, np.float64)
    line = np.column_stack([points, np.broadcast_to(radii, len(points))])
    if smooth > 1:
        knots = np.arange(len(line))
        line = PchipInterpolator(knots, line)(np.linspace(0, knots[-1], smooth * knots[-1] + 1))
    tangents = np.gradient(line[:, :3], axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-12
    across = np.eye(3)[np.abs(tangents).max(0).argmin()]
    rings = []
    for (*centre, radius), tangent in zip(line, tangents, strict=True):
        across = across - tangent * (across @ tangent)
        across /= np.linalg.norm(across) + 1e-12
        rings.append(centre + radius * outline(sides) @ [across, np.cross(tangent, across)])
    return loft(rings)
