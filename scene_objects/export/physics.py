"""A MuJoCo model of the scene, in which each object is a convex hull at rest."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy import optimize, spatial
from scipy.spatial.transform import Rotation

from data_pipelines.geometry import meshing, standing
from data_pipelines.geometry.mesh import Part
from scene_objects.calibration.support import Similarity
from scene_objects.result import SceneObject

_SOLE = 0.06  # Of an object's size: what is this near the support stands on it.
_SAFE_TILT = 8.0


def resting_hulls(parts: Sequence[Part]) -> list[np.ndarray]:
    """The corners of each object's hull, in the stage's frame.

    Hulls of touching objects overlap, and would burst apart, so a plane is put between each two.
    Each also gets a flat base under its centre, unless it lies on another object.
    """
    hulls = [_grounded(meshing.collision_hull(part).vertices) for part in parts]
    planes = [[np.r_[0, 0, -1.0, 0], *spatial.ConvexHull(each).equations] for each in hulls]
    for one, other in combinations(range(len(parts)), 2):
        if _deepest(np.array(planes[one] + planes[other]))[1] > 0:
            between = _between(parts[one].vertices, parts[other].vertices)
            planes[one].append(between + np.array([0, 0, 0, 5e-4]))
            planes[other].append(-between + np.array([0, 0, 0, 5e-4]))
    corners = []
    for hull, own in zip(hulls, map(np.array, planes), strict=True):
        inside, depth = _deepest(own)
        if depth > 1e-4:
            hull = spatial.HalfspaceIntersection(own, inside, qhull_options="QJ").intersections
        corners.append(np.unique(_grounded(hull).round(5), axis=0))
    return corners


def _grounded(corners: np.ndarray) -> np.ndarray:
    """Presses the lowest corners onto the support, and widens them to a base that is safe."""
    size = np.ptp(corners, axis=0).max()
    if corners[:, 2].min() > 2 * _SOLE * size:
        return corners
    centre = _centre_of_mass(corners)
    is_low = corners[:, 2] < corners[:, 2].min() + _SOLE * min(size, 2 * np.ptp(corners[:, 2]))
    corners = np.where(is_low[:, None], corners * [1, 1, 0], corners)
    if standing.tipping_angle(corners[is_low], centre) >= _SAFE_TILT:
        return corners
    turns = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    radius = 1.5 * np.tan(np.radians(_SAFE_TILT)) * centre[2]
    ring = radius * np.c_[np.cos(turns), np.sin(turns), 0 * turns]
    return np.r_[corners, ring + centre * [1, 1, 0]]


def _centre_of_mass(corners: np.ndarray) -> np.ndarray:
    middle = corners.mean(0)
    faces = corners[spatial.ConvexHull(corners, qhull_options="QJ").simplices] - middle
    volumes = np.abs(np.linalg.det(faces))
    return middle + volumes @ faces.sum(1) / (4 * volumes.sum())


def _deepest(planes: np.ndarray) -> tuple[np.ndarray, float]:
    """The point that is farthest behind all of some planes, and how far."""
    limits = np.c_[planes[:, :3], np.ones(len(planes))]
    found = optimize.linprog([0, 0, 0, -1], limits, -planes[:, 3], bounds=(None, None))
    return found.x[:3], float(found.x[3])


def _between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The plane that leaves least of each set of points on the wrong side, with `one` behind it."""
    one, other = (each[:: max(len(each) // 600, 1)] for each in (one, other))
    directions = np.random.default_rng(0).normal(size=(600, 3))
    directions = np.r_[directions, directions * [1, 1, 0], [[0, 0, 1], [0, 0, -1]]]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    ends = np.quantile(one @ directions.T, 0.98, axis=0)
    starts = np.quantile(other @ directions.T, 0.02, axis=0)
    best = (starts - ends).argmax()
    return np.r_[directions[best], -(starts[best] + ends[best]) / 2]


def write(path: Path, objects: Sequence[SceneObject], stage: Similarity) -> None:
    """Writes MJCF. Gravity is 9.81 of the capture's units, along its down."""

    def add(parent: ElementTree.Element, tag: str, **values: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for key, value in values.items():
            if not isinstance(value, str):
                value = " ".join(f"{n:.8g}" for n in np.ravel(np.asarray(value)))
            element.set(key, value)
        return element

    root, radius = ElementTree.Element("mujoco", model="scene"), 1 / stage.scale
    add(root, "option", gravity=-9.81 * stage.up, integrator="implicitfast")
    add(root, "statistic", center=stage.origin, extent=2 * radius)
    assets, world = add(root, "asset"), add(root, "worldbody")
    turn = Rotation.from_matrix(stage.rotation.T).as_quat(scalar_first=True)
    add(world, "light", pos=stage.origin + 3 * radius * stage.up, dir=-stage.up)
    size = [radius, radius, radius / 10]
    add(world, "geom", name="support", type="plane", pos=stage.origin, quat=turn, size=size)
    parts = [stage.of_mesh(each.mesh) for each in objects]
    for each, part, hull in zip(objects, parts, resting_hulls(parts), strict=True):
        middle, light = hull.mean(0), meshing.simplified(part, 3000)
        add(assets, "mesh", name=f"{each.name}_hull", vertex=radius * (hull - middle))
        vertices = radius * (light.vertices - middle)
        add(assets, "mesh", name=each.name, vertex=vertices, face=light.faces, inertia="shell")
        body = add(world, "body", name=each.name, pos=stage.to_capture(middle), quat=turn)
        add(body, "freejoint")
        add(body, "geom", type="mesh", mesh=f"{each.name}_hull", group=3, density=500)
        color = [*each.colors.mean(0), 1]
        only_shown = {"contype": 0, "conaffinity": 0, "density": 0}
        add(body, "geom", type="mesh", mesh=each.name, rgba=color, **only_shown)
    ElementTree.indent(root)
    path.write_bytes(ElementTree.tostring(root, "utf-8"))
