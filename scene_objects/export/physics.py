"""The objects as rigid bodies, and a MuJoCo scene in which they start at rest."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from scipy import spatial
from scipy.spatial.transform import Rotation

from data_pipelines.assets import bodies, collision
from data_pipelines.assets.bodies import Body, add
from data_pipelines.geometry import meshing
from data_pipelines.geometry.mesh import Part
from scene_objects.calibration.support import Similarity
from scene_objects.result import Extraction, SceneObject

_REACH = 0.15  # In longest sides of an object: the gap across which it rests on something.
_CLEARANCE = 1e-3  # In the same unit: what is left between pieces that overlapped.


def own_frame(pose: np.ndarray, size: np.ndarray, metres_per_unit: float) -> Similarity:
    """To the frame of an object's asset, from the pose and size of its box."""
    return Similarity(pose[:3, 3] - pose[:3, 2] * size[2] / 2, pose[:3, :3].T, metres_per_unit)


def rigid_body(one: SceneObject, result: Extraction, density: float) -> tuple[Body, Similarity]:
    """Also returns the change from the result's frame to the body's."""
    assert one.texture
    frame = own_frame(*one.box(result.stage.up), result.scale.metres_per_unit)
    part = frame.of_mesh(one.mesh)
    pieces = [*map(frame.of_mesh, one.pieces)] or collision.decomposed(part)
    mass = one.mass or density * one.volume * frame.scale**3
    return Body(one.name, part, one.texture, pieces, mass), frame


@dataclasses.dataclass
class _Placed:
    """A body in the scene. Its colliders are in the scene's frame, and the first is its base."""

    body: Body
    rotation: np.ndarray
    position: np.ndarray
    colliders: list[Part | None] = dataclasses.field(default_factory=list)
    rests_on: "_Placed | None" = None

    @property
    def size(self) -> float:
        return float(np.ptp(self.body.mesh.vertices, axis=0).max())

    @property
    def centre(self) -> np.ndarray:
        return self.rotation @ self.body.inertial[0] + self.position

    def in_scene(self, part: Part) -> Part:
        return part.mapped(self.rotation).moved(self.position)


def write(path: Path, objects: Sequence[tuple[Body, Similarity]], scene: Similarity) -> list[str]:
    """Writes MJCF, beside the folder `assets`. Returns a warning for each object that floats."""
    placed = [
        _Placed(body, scene.rotation @ frame.rotation.T, scene.of_points(frame.origin))
        for body, frame in objects
    ]
    _stack(placed)
    stands = _seat(placed)
    _separate(placed, list(stands.values()))

    points = np.concatenate([each.in_scene(each.body.mesh).vertices for each in placed])
    extent = float(np.linalg.norm(np.ptp(points, axis=0)))
    root = Element("mujoco", model="scene")
    add(root, "option", gravity=[0, 0, -9.81], integrator="implicitfast")
    add(root, "statistic", center=[0, 0, points[:, 2].max() / 2], extent=extent)
    add(add(root, "visual"), "headlight", ambient=[0.55] * 3, diffuse=[0.3] * 3, specular=[0] * 3)
    assets, world = add(root, "asset"), add(root, "worldbody")
    add(world, "light", pos=[0, 0, 3 * extent], dir=[0, 0, -1], diffuse=[0.3] * 3)
    size = [extent, extent, extent / 10]
    add(world, "geom", name="support", type="plane", size=size, friction=bodies.FRICTION)
    for name, stand in stands.items():
        bodies.add_collider(assets, world, f"{name}_stand", stand)
    for each in placed:
        own = [p.moved(-each.position).mapped(each.rotation.T) for p in each.colliders if p]
        element = each.body.add_to_mjcf(assets, world, own, f"assets/{each.body.name}/")
        quaternion = Rotation.from_matrix(each.rotation).as_quat(scalar_first=True)
        element.attrib.update(pos=bodies.as_text(each.position), quat=bodies.as_text(quaternion))
    bodies.write_xml(path, root)
    return [f"{name}: Nothing is under it, so scene.xml puts it on a stand." for name in stands]


def _stack(placed: Sequence[_Placed]) -> None:
    """Finds what each object rests on, and lowers those that nearly touch the support onto it."""
    lower: list[_Placed] = []
    for each in sorted(placed, key=lambda each: each.position[2]):
        height, reach = each.position[2], _REACH * each.size
        gaps = [_gap(np.r_[each.centre[:2], height], other) for other in lower]
        if gaps and min(gaps) < reach and height > max(min(gaps), reach / 3):
            each.rests_on = lower[int(np.argmin(gaps))]
        elif height < reach:
            each.position[2] = 0
        each.colliders = [each.in_scene(part) for part in each.body.colliders]
        lower.append(each)


def _seat(placed: Sequence[_Placed]) -> dict[str, Part]:
    """Widens each base for what it carries, and puts a level plate under each that is raised.

    The plate is a part of the object beneath, or else it is fixed. Returns the fixed ones.
    """

    def carried(one: _Placed) -> list[_Placed]:
        return [one, *(top for each in placed if each.rests_on is one for top in carried(each))]

    stands = {}
    for each in placed:
        stack = carried(each)
        centre = np.average([one.centre for one in stack], 0, [one.body.mass for one in stack])
        base = collision.sole(each.body.mesh, (centre - each.position) @ each.rotation)
        each.colliders[0] = base = each.in_scene(base)
        if (height := each.position[2]) > 0:
            middle = np.r_[base.vertices.mean(0)[:2], height]
            rim = middle + (base.vertices - middle) * [1.1, 1.1, 0]
            depth = np.array([0, 0, min(_REACH / 3 * each.size, height)])
            plate = meshing.convex_hull(np.r_[rim, rim - depth])
            if each.rests_on:
                each.rests_on.colliders.append(plate)
            else:
                stands[each.body.name] = plate
    return stands


def _gap(point: np.ndarray, other: _Placed) -> float:
    """About how far a point is from an object that is under it, or infinity if it is not under."""
    hulls = [spatial.ConvexHull(part.vertices) for part in other.colliders if part]
    outline = spatial.ConvexHull(np.concatenate([hull.points[:, :2] for hull in hulls]))
    if (outline.equations @ [*point[:2], 1]).max() > 0:
        return np.inf
    return min(float((hull.equations @ [*point, 1]).max()) for hull in hulls)


def _separate(placed: Sequence[_Placed], stands: Sequence[Part]) -> None:
    """Clips the pieces of neighbours where they overlap, or they would burst apart.

    Two pieces lose the same depth, but a base is kept whole, and so is an object on another.
    """
    for one, other in itertools.combinations(placed, 2):
        clearance = _CLEARANCE * min(one.size, other.size)
        for i, j in np.argwhere(_boxes_meet(one.colliders, other.colliders)):
            first, second = one.colliders[i], other.colliders[j]
            if not (first and second):
                continue
            normal, depth = collision.penetration(first, second)
            if depth < clearance / 100:
                continue
            share = 0.5 + ((j == 0) * 0.5 - (i == 0) * 0.5)
            share = 1 if other.rests_on is one else 0 if one.rests_on is other else share
            end = (first.vertices @ normal).max() - share * depth
            one.colliders[i] = collision.clipped(first, np.r_[normal, clearance * share - end])
            plane = np.r_[-normal, end + clearance * (1 - share)]
            other.colliders[j] = collision.clipped(second, plane)
    for each in placed if stands else ():
        for i, j in np.argwhere(_boxes_meet(each.colliders, stands)):
            if piece := each.colliders[i]:
                normal, depth = collision.penetration(piece, stands[j])
                plane = np.r_[normal, depth - (piece.vertices @ normal).max()]
                each.colliders[i] = collision.clipped(piece, plane)


def _boxes_meet(some: Sequence[Part | None], others: Sequence[Part | None]) -> np.ndarray:
    def corners(parts: Sequence[Part | None]) -> np.ndarray:
        points = (part.vertices if part else np.full((1, 3), np.nan) for part in parts)
        return np.array([[each.min(0), each.max(0)] for each in points]).swapaxes(0, 1)

    (low, high), (other_low, other_high) = corners(some), corners(others)
    return ((low[:, None] < other_high) & (other_low < high[:, None])).all(-1)
