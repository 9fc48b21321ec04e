"""From a field to a smooth closed mesh, and from that to a lighter one or a hull."""

import numpy as np
from scipy import sparse, spatial
from skimage import measure

from data_pipelines.geometry.fields import EMPTY, Field
from data_pipelines.geometry.mesh import Part

_HULL_PLANES = 96


def surface(field: Field, every_piece: bool = False) -> Part:
    """The closed surface on which a field crosses 0: the largest, or all."""
    if not (field.values > 0).any():
        return Part(np.zeros((0, 3)), np.zeros((0, 3), int))
    # Vertices stay off the lattice's points, where they would pinch the surface.
    values = np.pad(field.values, 1, constant_values=EMPTY)
    values = np.where(values > 0, np.maximum(values, 0.05) * 1.001, np.minimum(values, -0.05))
    vertices, faces, _, _ = measure.marching_cubes(values, 0.0, gradient_direction="ascent")
    part = Part(field.points(vertices - 1), faces.astype(np.int64))
    return part if every_piece else largest_shell(part)


def neighbour_means(part: Part) -> sparse.csr_array:
    """The matrix that gives each vertex of a closed mesh the mean of its neighbours' values."""
    starts, ends = part.faces.ravel(), part.faces[:, [1, 2, 0]].ravel()
    shares = 1 / np.bincount(starts, minlength=len(part.vertices))[starts]
    return sparse.csr_array((shares, (starts, ends)), shape=(len(part.vertices),) * 2)


def largest_shell(part: Part) -> Part:
    """The connected surface with the most vertices."""
    count, shells = sparse.csgraph.connected_components(neighbour_means(part))
    if count == 1:
        return part
    kept = part.faces[shells[part.faces[:, 0]] == np.bincount(shells).argmax()]
    used, faces = np.unique(kept, return_inverse=True)
    return Part(part.vertices[used], faces)


def shells(part: Part) -> list[Part]:
    """The connected surfaces."""
    count, labels = sparse.csgraph.connected_components(neighbour_means(part))
    groups = (part.faces[labels[part.faces[:, 0]] == label] for label in range(count))
    compacted = (np.unique(faces, return_inverse=True) for faces in groups if len(faces))
    return [Part(part.vertices[used], faces) for used, faces in compacted]


def vertex_normals(part: Part) -> np.ndarray:
    """Unit normals, in which each face counts by its area."""
    a, b, c = (part.vertices[part.faces[:, corner]] for corner in range(3))
    crossed = np.cross(b - a, c - a).repeat(3, 0)
    sums = np.transpose([np.bincount(part.faces.ravel(), n, len(part.vertices)) for n in crossed.T])
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.where(lengths > 0, sums / np.maximum(lengths, 1e-300), [0, 0, 1])


def samples(part: Part, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points spread over the surface, the same each time, and their normals."""
    import trimesh

    triangles = trimesh.Trimesh(part.vertices, part.faces, process=False)
    points, faces = trimesh.sample.sample_surface(triangles, count, seed=0)
    return np.asarray(points), triangles.face_normals[faces]


def smoothed(part: Part, rounds: int = 12) -> Part:
    """Taubin's smoothing, which takes out ripples and keeps the volume."""
    means, vertices = neighbour_means(part), part.vertices
    for rate in (0.6, -0.62) * rounds:
        vertices = vertices + rate * (means @ vertices - vertices)
    return Part(vertices, part.faces)


def deflated(part: Part, field: Field, distance: float) -> Part:
    """Moves a field's surface inwards by a distance, or by less where the shape is thin."""
    means, normals = neighbour_means(part), vertex_normals(part)
    depths = distance * np.arange(1.5, 7)
    inside = field.at(part.vertices[:, None] - normals[:, None] * depths[:, None]) > 0
    thickness = np.logical_and.accumulate(inside, 1).mean(1, keepdims=True)
    moves = -distance * thickness * normals
    for _ in range(6):
        moves = means @ moves
    return Part(part.vertices + moves, part.faces)


def simplified(part: Part, triangles: int) -> Part:
    """A closed mesh of at most so many triangles, or of as few as its holes allow."""
    import manifold3d

    if len(part.faces) <= triangles:
        return part
    centre = part.vertices.mean(0)  # Single precision is too coarse far from the origin.
    vertices = np.ascontiguousarray(part.vertices - centre, np.float32)
    faces = np.ascontiguousarray(part.faces, np.uint32)
    solid = manifold3d.Manifold(manifold3d.Mesh(vertices, faces))
    size = np.linalg.norm(np.ptp(part.vertices, axis=0))
    tolerance = 0.5 * size / triangles
    while solid.num_tri() > triangles and tolerance < 0.3 * size:
        if not (lighter := solid.simplify(tolerance)).num_tri():
            break
        # On a curved surface, the count falls in inverse proportion to the tolerance.
        solid, tolerance = lighter, tolerance * np.clip(lighter.num_tri() / triangles, 1.2, 4)
    result = solid.to_mesh()
    light = Part(result.vert_properties[:, :3] + centre, result.tri_verts.astype(np.int64))
    return largest_shell(light)


def collision_hull(part: Part) -> Part:
    """A convex solid of few faces that holds the whole mesh, and touches it along each axis."""
    turns = np.arange(_HULL_PLANES) * np.pi * (3 - np.sqrt(5))
    heights = np.linspace(-1, 1, _HULL_PLANES + 2)[1:-1]
    spiral = np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(turns), np.sin(turns)], heights]
    exact = spatial.ConvexHull(part.vertices)
    corners = part.vertices[exact.simplices]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    widest = exact.equations[np.argsort(-areas)[:24], :3]  # A flat side stays flat.
    directions = np.concatenate([np.eye(3), -np.eye(3), spiral, widest])
    points = part.vertices[exact.vertices]
    planes = np.c_[directions, -(points @ directions.T).max(0)]
    vertices = spatial.HalfspaceIntersection(planes, points.mean(0)).intersections
    size = np.linalg.norm(np.ptp(points, axis=0))
    return convex_hull(np.unique((vertices / size).round(6), axis=0) * size)


def convex_hull(points: np.ndarray) -> Part:
    """With its faces turned outwards."""
    hull = spatial.ConvexHull(points)
    a, b, c = hull.points[hull.simplices].swapaxes(0, 1)
    is_inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) < 0
    faces = np.where(is_inward[:, None], hull.simplices[:, ::-1], hull.simplices)
    used, faces = np.unique(faces, return_inverse=True)
    return Part(hull.points[used], faces)
