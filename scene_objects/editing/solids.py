"""Joins closed meshes into one, and cuts one in two."""

from collections.abc import Sequence

import manifold3d
import numpy as np
from scipy import optimize, sparse, spatial

from data_pipelines.assets import collision
from data_pipelines.geometry import mesh, meshing
from data_pipelines.geometry.mesh import Part

# In diagonals of the box round all the meshes.
_WIDEST_GAP = 0.06  # Meshes that are farther apart stay separate shells.
_CONTACT = 0.015  # What is this little farther than the nearest point is bridged as well.

_SLIVER = 1e-9  # In cubed diagonals.
_LEAST_SHARE = 0.03  # Of the surface, on each side of a cut.
_SHORTNESS = 0.1  # The exponent of a cut's relative length in its cost.
_DIRECTIONS = 60


def merged(parts: Sequence[Part]) -> Part:
    """The union, with the narrow gaps between the meshes filled."""
    centre, diagonal = _extent(mesh.join(parts))
    parts = [each.moved(-centre).scaled(1 / diagonal) for each in parts]
    bridges = [
        bridge
        for number, one in enumerate(parts)
        for other in parts[:number]
        for bridge in _bridges(one, other)
    ]
    union = _union([_to_manifold(each) for each in [*parts, *bridges]])
    return _to_part(union).scaled(diagonal).moved(centre)


def _bridges(one: Part, other: Part) -> list[Part]:
    """The convex hull of each patch in which two surfaces nearly touch."""
    (near, near_normals), (far, far_normals) = (
        meshing.samples(each, 20_000) for each in (one, other)
    )
    gaps, partners = spatial.KDTree(far).query(near, distance_upper_bound=_WIDEST_GAP)
    if np.isinf(gaps.min()):
        return []
    chosen = np.flatnonzero(gaps < gaps.min() + _CONTACT)
    # Both ends reach under their surfaces, so that the bridge overlaps them.
    starts = (near - _CONTACT / 3 * near_normals)[chosen]
    ends = (far - _CONTACT / 3 * far_normals)[partners[chosen]]
    tree = spatial.KDTree(starts)
    _, patches = sparse.csgraph.connected_components(
        tree.sparse_distance_matrix(tree, 2 * _CONTACT)
    )
    points = (np.r_[starts[patches == n], ends[patches == n]] for n in range(patches.max() + 1))
    return [hull for each in points if (hull := collision.solid_hull(each))]


def halves(part: Part) -> list[Part]:
    """Cuts a mesh where two objects most likely meet. The larger half is first.

    Of separate shells, the smallest comes off as it is. Otherwise the cut is a plane.
    """
    centre, diagonal = _extent(part)
    part = part.moved(-centre).scaled(1 / diagonal)
    whole = _to_manifold(part)
    if len(shells := _shells(whole)) > 1:
        groups = shells[:-1], shells[-1:]
    else:
        front, back = map(_shells, whole.split_by_plane(*_parting_plane(part)))
        groups = [front[0], *back[1:]], [back[0], *front[1:]]  # A scrap stays with what it touches.
    solids = sorted(map(_union, groups), key=manifold3d.Manifold.volume, reverse=True)
    return [_to_part(each).scaled(diagonal).moved(centre) for each in solids]


def _parting_plane(part: Part) -> tuple[np.ndarray, float]:
    """The normal and offset that leave the smallest convex hulls, with a bias to short cuts."""
    points, normals = meshing.samples(part, 6000)

    def cost(plane: np.ndarray, count: int) -> float:
        normal = plane[:3] / np.linalg.norm(plane[:3])
        heights = points @ normal - plane[3]
        share = np.mean(is_front := heights > 0)
        if min(share, 1 - share) < _LEAST_SHARE:
            return 1e9
        sides = (points[side][: int(count * side.mean())] for side in (is_front, ~is_front))
        volume = sum(spatial.ConvexHull(each, qhull_options="QJ").volume for each in sides)
        perimeter = np.sqrt(1 - (normals[np.abs(heights) < 0.01] @ normal).clip(-1, 1) ** 2).sum()
        return volume * ((perimeter + 1) / np.sqrt(share * (1 - share))) ** _SHORTNESS

    steps = np.arange(_DIRECTIONS) + 0.5  # A Fibonacci lattice on the hemisphere.
    z, turns = steps / _DIRECTIONS, steps * np.pi * (3 - np.sqrt(5))
    directions = np.c_[np.sqrt(1 - z**2)[:, None] * np.c_[np.cos(turns), np.sin(turns)], z]
    between = np.linspace([1, 0], [0, 1], 14).T
    candidates = [
        np.r_[normal, offset]
        for normal in directions
        for offset in np.quantile(points @ normal, [0.04, 0.96]) @ between
    ]
    start = min(candidates, key=lambda plane: cost(plane, 500))
    options = {"initial_simplex": [start, *(start + np.diag([0.15] * 3 + [0.03]))], "maxfev": 120}
    plane = optimize.minimize(cost, start, (3000,), "Nelder-Mead", options=options).x
    return plane[:3] / np.linalg.norm(plane[:3]), float(plane[3])


def _union(solids: Sequence[manifold3d.Manifold]) -> manifold3d.Manifold:
    return manifold3d.Manifold.batch_boolean(solids, manifold3d.OpType.Add)


def _shells(solid: manifold3d.Manifold) -> list[manifold3d.Manifold]:
    """From the largest, without slivers."""
    shells = (each for each in solid.decompose() if each.volume() > _SLIVER)
    return sorted(shells, key=manifold3d.Manifold.volume, reverse=True)


def _extent(part: Part) -> tuple[np.ndarray, float]:
    low, high = mesh.bounds([part])
    return (low + high) / 2, float(np.linalg.norm(high - low))


def _to_manifold(part: Part) -> manifold3d.Manifold:
    vertices = np.ascontiguousarray(part.vertices, np.float32)
    return manifold3d.Manifold(
        manifold3d.Mesh(vertices, np.ascontiguousarray(part.faces, np.uint32))
    )


def _to_part(solid: manifold3d.Manifold) -> Part:
    """Fills cavities, and collapses very short edges, at which welding would open the mesh."""
    surface = solid.as_original().simplify(1e-5).to_mesh()
    part = Part(surface.vert_properties[:, :3].astype(float), surface.tri_verts.astype(np.int64))
    return mesh.join([shell for shell in meshing.shells(part) if shell.volume > _SLIVER])
