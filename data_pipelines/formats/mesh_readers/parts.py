"""Turns the triangles, colours and textures that a reader has found into parts."""

from collections.abc import Iterator

import numpy as np

from data_pipelines.geometry.mesh import Part

GREY = Part(np.zeros((0, 3)), np.zeros((0, 3), int)).color


def compact(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that faces use, in order, and the faces as indices among those."""
    low = faces.min()
    is_used = np.zeros(faces.max() - low + 1, bool)
    is_used[faces - low] = True
    return low + np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[faces - low]


def painted(vertices: np.ndarray, faces: np.ndarray, color: np.ndarray = GREY) -> Part:
    """A part with one colour [3], or with one for each face [faces, 3] or corner [faces, 3, 3]."""
    used, faces = compact(faces)
    color = np.repeat(color[:, None], 3, 1) if color.ndim == 2 else color.copy()
    return Part(vertices[used], faces, color)


def textured(
    vertices: np.ndarray,
    faces: np.ndarray,
    uv: np.ndarray,
    uv_faces: np.ndarray,
    texture: np.ndarray,
) -> Part:
    """A part whose corners have indices of their own into `uv`. Vertices on a seam are doubled."""
    pairs, faces = np.unique(faces * len(uv) + uv_faces, return_inverse=True)
    points, places = np.divmod(pairs, len(uv))
    return Part(vertices[points], faces.reshape(-1, 3), np.ones(3), uv[places], texture)


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yields each label, from the lowest, with the places that have it."""
    order = np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(members):
            yield int(labels[members[0]]), members


def fractions(colors: np.ndarray) -> np.ndarray:
    """Brings colours to 0..1 from that range or from 0..255. NaN, for no colour, stays.

    Filtered or lit colours overshoot 1 a little, so only 2 or more marks the larger range.
    """
    return np.clip(colors / 255 if (colors >= 2).any() else colors, 0, 1)
