"""Polygons, strips and fans as triangles."""

import mapbox_earcut
import numpy as np

from data_pipelines.formats.mesh_readers import ragged


def checked(indices: np.ndarray, count: int) -> np.ndarray:
    """Returns indices as integers, if each names one of `count` vertices."""
    whole = indices.astype(np.int64)
    if ((whole != indices) | (whole < 0) | (whole >= count)).any():
        raise ValueError(f"a face names a vertex that is not among its {count:,}")
    return whole


def triangulate(
    vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Covers each polygon, convex or not, with triangles that face the same way.

    Args:
        vertices: [vertices, 3].
        corners: The polygons' indices of vertices, end to end.
        sizes: How many corners each has. One with fewer than three is left out.

    Returns:
        The triangles, as places in `corners` [triangles, 3], and the polygon that each is from.
    """
    starts, counts = ragged.starts(sizes), np.maximum(sizes - 2, 0)
    owners = np.repeat(np.arange(len(sizes)), counts)
    seconds = ragged.ranges(starts + 1, counts)
    triangles = np.column_stack([starts[owners], seconds, seconds + 1])
    larger = np.flatnonzero(sizes > 3)
    if not len(larger):
        return triangles, owners

    # A fan covers its polygon exactly unless one of its triangles faces backwards.
    blades = counts[larger]
    areas = _areas(vertices, corners[triangles[sizes[owners] > 3]])
    normals = np.add.reduceat(areas, ragged.starts(blades))
    facing = np.einsum("ij,ij->i", areas, np.repeat(normals, blades, 0))
    is_folded = np.minimum.reduceat(facing, ragged.starts(blades)) < 0
    is_folded &= np.isfinite(normals).all(1)

    slots = ragged.starts(counts)
    quads = larger[is_folded & (blades == 2)]  # Their other diagonal lies inside.
    triangles[slots[quads]] = starts[quads, None] + [1, 2, 3]
    triangles[slots[quads] + 1] = starts[quads, None] + [1, 3, 0]

    is_hard = is_folded & (blades > 2)
    hard = larger[is_hard]
    if not len(hard):
        return triangles, owners
    points = vertices[corners[ragged.ranges(starts[hard], sizes[hard])]]
    ears, ear_counts = _clip_ears(points, sizes[hard], normals[is_hard])
    ears += np.repeat(starts[hard], ear_counts)[:, None]
    areas = _areas(vertices, corners[ears])
    is_backwards = np.einsum("ij,ij->i", areas, np.repeat(normals[is_hard], ear_counts, 0)) < 0
    ears[is_backwards] = ears[is_backwards, ::-1]
    triangles[ragged.ranges(slots[hard], ear_counts)] = ears
    spare = ragged.ranges(slots[hard] + ear_counts, counts[hard] - ear_counts)
    return np.delete(triangles, spare, 0), np.delete(owners, spare)


def _areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each triangle's normal, as long as twice its area."""
    origins = vertices[faces[:, 0]]
    return np.cross(vertices[faces[:, 1]] - origins, vertices[faces[:, 2]] - origins)


def _clip_ears(
    points: np.ndarray, sizes: np.ndarray, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The polygons' triangles end to end, as places in their own outlines, and how many each has.

    Each outline is seen along the axis that is nearest to its normal.
    """
    axes = (np.abs(normals).argmax(1)[:, None] + [1, 2]) % 3
    flat = np.take_along_axis(points, np.repeat(axes, sizes, 0), 1)
    ears = [
        mapbox_earcut.triangulate_float64(outline, np.array([len(outline)], np.uint32))
        for outline in np.split(flat, np.cumsum(sizes)[:-1])
    ]
    ear_counts = np.array([len(each) // 3 for each in ears])
    return np.concatenate(ears).astype(np.int64).reshape(-1, 3), ear_counts


def strips(indices: np.ndarray) -> np.ndarray:
    """The triangles of strips that -1 separates, as places in `indices`.

    Triangles that repeat a vertex only stitch strips together, and are left out.
    """
    places, origins = _windows(indices)
    is_odd = (places[:, 0] - origins) % 2 == 1
    places[is_odd] = places[is_odd][:, [0, 2, 1]]
    first, second, third = indices[places].T
    return places[(first != second) & (second != third) & (third != first)]


def fans(indices: np.ndarray) -> np.ndarray:
    """The triangles of fans that -1 separates, as places in `indices`."""
    places, origins = _windows(indices)
    return np.column_stack([origins, places[:, 1:]])


def _windows(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every three places in a row with no -1 among them, and where their run began."""
    first = np.arange(len(indices))
    origins = np.maximum.accumulate(np.where(indices == -1, first + 1, 0))
    is_whole = origins[2:] <= first[:-2]
    return first[:-2][is_whole, None] + np.arange(3), origins[2:][is_whole]
