"""The z-buffer behind every picture that is not path-traced."""

from typing import NamedTuple

import numba
import numpy as np


class Fragments(NamedTuple):
    """A mesh as a camera sees it.

    Attributes:
        places: [vertices, 3]: each one's column and row in pixels, and its depth.
        faces: [faces, 3].
        nearest: [height, width]: the face at each pixel's centre, or -1.
        depths: [height, width], and infinite where there is no face.
    """

    places: np.ndarray
    faces: np.ndarray
    nearest: np.ndarray
    depths: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        return self.nearest >= 0

    def interpolate(self, values: np.ndarray, background: float = 0.0) -> np.ndarray:
        """Turns [vertices, channels] or [faces, 3, channels] into [height, width, channels]."""
        rows = self.faces if values.ndim == 2 else np.arange(self.faces.size).reshape(-1, 3)
        table = np.ascontiguousarray(values.reshape(-1, values.shape[-1]), np.float32)
        return _interpolate(self.places, self.faces, self.nearest, table, rows, float(background))


def rasterize(
    places: np.ndarray, faces: np.ndarray, height: int, width: int, cull: bool = False
) -> Fragments:
    """With `cull`, faces that turn their backs are left out, which suits a closed mesh."""
    places, faces = np.ascontiguousarray(places, float), np.ascontiguousarray(faces, np.int64)
    return Fragments(places, faces, *_depth_test(places, faces, height, width, cull))


@numba.njit(cache=True, inline="always", error_model="numpy")
def _weights(p: np.ndarray, a: int, b: int, c: int, x: float, y: float) -> tuple[float, ...]:
    """A point's barycentric coordinates in a face, each over its corner's depth."""
    ax, bx, cx, ay, by, cy = p[a, 0], p[b, 0], p[c, 0], p[a, 1], p[b, 1], p[c, 1]
    scale = 1 / ((bx - ax) * (cy - ay) - (by - ay) * (cx - ax))
    u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) * scale
    v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) * scale
    return u * (1 / p[a, 2]), v * (1 / p[b, 2]), (1 - u - v) * (1 / p[c, 2])


@numba.njit(cache=True, error_model="numpy", nogil=True)
def _depth_test(
    places: np.ndarray, faces: np.ndarray, height: int, width: int, cull: bool
) -> tuple[np.ndarray, np.ndarray]:
    nearest = np.full((height, width), -1, np.int32)
    inverse_depths = np.zeros((height, width), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, bx, cx = places[a, 0], places[b, 0], places[c, 0]
        ay, by, cy = places[a, 1], places[b, 1], places[c, 1]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        is_drawn = (-area if cull else abs(area)) > 1e-12
        if not is_drawn or min(places[a, 2], places[b, 2], places[c, 2]) <= 0:
            continue
        top, bottom = max(np.ceil(min(ay, by, cy) - 0.5), 0), min(max(ay, by, cy) + 0.5, height)
        left, right = max(np.ceil(min(ax, bx, cx) - 0.5), 0), min(max(ax, bx, cx) + 0.5, width)
        for row in range(int(top), int(bottom)):
            for column in range(int(left), int(right)):
                u, v, w = _weights(places, a, b, c, column + 0.5, row + 0.5)
                is_inside = min(u, v, w) >= -1e-9 * (u + v + w)
                # Of two faces in the same place, the first stays.
                if is_inside and u + v + w > inverse_depths[row, column] * (1 + 1e-6):
                    nearest[row, column], inverse_depths[row, column] = face, u + v + w
    return nearest, np.float32(1) / inverse_depths


@numba.njit(cache=True, error_model="numpy", nogil=True)
def _interpolate(
    places: np.ndarray,
    faces: np.ndarray,
    nearest: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    background: float,
) -> np.ndarray:
    pixels = np.full((*nearest.shape, table.shape[1]), background, np.float32)
    for y, x in np.ndindex(nearest.shape):
        face = nearest[y, x]
        if face >= 0:
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            u, v, w = _weights(places, a, b, c, x + 0.5, y + 0.5)
            a, b, c, depth = rows[face, 0], rows[face, 1], rows[face, 2], 1 / (u + v + w)
            for k in range(table.shape[1]):
                pixels[y, x, k] = depth * (u * table[a, k] + v * table[b, k] + w * table[c, k])
    return pixels
