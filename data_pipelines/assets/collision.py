"""Convex collision geometry, on which an object stands still. Up is +z, and the floor z = 0."""

import coacd
import numpy as np
from scipy import spatial

from data_pipelines.geometry import meshing, standing
from data_pipelines.geometry.mesh import Part

_CONCAVITY = 0.04  # The depth of a hollow that may be filled, in longest sides of the mesh.
_TRIANGLES = 1000  # Of the simplified mesh that is decomposed.
_SOLE = 0.06  # In the same unit as `_CONCAVITY`: what is this near the floor stands on it.
_SAFE_TILT = 8.0  # Degrees by which an object can tip before it falls.


def decomposed(part: Part) -> list[Part]:
    """An approximate convex decomposition by CoACD (Wei et al., SIGGRAPH 2022)."""
    centre, side = part.vertices.mean(0), np.ptp(part.vertices, axis=0).max()
    shells = meshing.shells(part.moved(-centre).scaled(1 / side))
    pieces = [piece for shell in shells for piece in _pieces(shell)]
    return [piece.scaled(side).moved(centre) for piece in pieces]


def _pieces(shell: Part) -> list[Part]:
    surface = spatial.KDTree(meshing.samples(shell, 20_000)[0])
    on_hull, _ = meshing.samples(meshing.convex_hull(shell.vertices), 1000)
    if surface.query(on_hull)[0].max() < _CONCAVITY:
        return [meshing.collision_hull(shell)]
    light = meshing.simplified(shell, _TRIANGLES)
    coacd.set_log_level("off")
    pieces = coacd.run_coacd(
        coacd.Mesh(light.vertices, light.faces),
        threshold=2 * _CONCAVITY / np.ptp(light.vertices, axis=0).max(),  # Its longest side is 2.
        preprocess_mode="off",
        resolution=1000,
        mcts_nodes=8,
        mcts_iterations=20,
        mcts_max_depth=2,
        merge=False,
    )
    # Each piece shrinks a little, so that programs that weld vertices keep the pieces apart.
    shrunk = (points + 1e-4 * (points.mean(0) - points) for points, _ in pieces)
    return [hull for points in shrunk if (hull := solid_hull(points))]


def solid_hull(points: np.ndarray) -> Part | None:
    """The convex hull, unless it is too flat for a simulator to accept."""
    if len(points) < 4:
        return None
    extents = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return meshing.convex_hull(points) if extents[2] > 1e-3 * extents[0] else None


def sole(part: Part, centre: np.ndarray) -> Part:
    """A thin, flat base for a mesh whose lowest point is on the floor.

    The underside of a scanned object is a guess, and it is seldom flat. The base spans the lowest
    vertices, and is widened under the `centre` of mass if the object would tip easily.
    """
    extents = np.ptp(part.vertices, axis=0)
    level = _SOLE * min(extents.max(), 2 * extents[2])
    feet = part.vertices[part.vertices[:, 2] < level] * [1, 1, 0]
    turns = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    directions = np.c_[np.cos(turns), np.sin(turns), 0 * turns]
    feet = feet[(feet @ directions.T).argmax(0)]  # Few corners give steady contacts.
    if standing.tipping_angle(feet, centre) < _SAFE_TILT:
        radius = 1.5 * np.tan(np.radians(_SAFE_TILT)) * centre[2]
        feet = np.r_[feet, centre * [1, 1, 0] + radius * directions]
    return meshing.convex_hull(np.r_[feet, feet + np.array([0, 0, level / 4])])


def clipped(piece: Part, plane: np.ndarray) -> Part | None:
    """What is left of a convex piece where `plane` · (x, y, z, 1) is negative."""
    heights = piece.vertices @ plane[:3] + plane[3]
    if heights.max() <= 0:
        return piece
    starts, ends = piece.faces.ravel(), piece.faces[:, [1, 2, 0]].ravel()
    is_cut = (heights[starts] < 0) & (heights[ends] >= 0)
    starts, ends = starts[is_cut], ends[is_cut]
    shares = (heights[starts] / (heights[starts] - heights[ends]))[:, None]
    cuts = (1 - shares) * piece.vertices[starts] + shares * piece.vertices[ends]
    return solid_hull(np.r_[piece.vertices[heights < 0], cuts])


def penetration(one: Part, other: Part) -> tuple[np.ndarray, float]:
    """The face's normal along which two convex pieces overlap least, and by how much.

    The normal points from the first piece to the second. The overlap is negative if they are apart.
    """
    normals = np.r_[_normals(one), -_normals(other)]
    overlaps = (one.vertices @ normals.T).max(0) - (other.vertices @ normals.T).min(0)
    return normals[overlaps.argmin()], float(overlaps.min())


def _normals(piece: Part) -> np.ndarray:
    a, b, c = piece.vertices[piece.faces].swapaxes(0, 1)
    lengths = np.linalg.norm(normals := np.cross(b - a, c - a), axis=1)
    is_sound = lengths > 1e-6 * lengths.max()
    return normals[is_sound] / lengths[is_sound, None]
