"""Draws a shape more as a camera sees it: smooth, printed on, and shadowed by itself."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from data_pipelines.cameras import Cameras
from data_pipelines.compiled import kernel
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.rasterizer import rasterize

_CREASE = float(np.cos(np.radians(38)))


@dataclasses.dataclass(frozen=True)
class Surface:
    """What a camera sees of a shape. All but `mask` have a row for each pixel in the mask."""

    mask: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    colors: np.ndarray


class Studio:
    """One shape, ready to be looked at from any camera. A texture gives each face one colour."""

    def __init__(self, parts: Sequence[Part], smooth: bool = True) -> None:
        whole = mesh.join(parts)
        self._vertices, self._faces = whole.vertices.astype(float), whole.faces.astype(np.int64)
        self._colors = np.concatenate([corner_colors(part) for part in parts]).astype(np.float32)
        self._normals = _corner_normals(self._vertices, self._faces, _CREASE if smooth else 0.9999)

    def surface(self, camera: Cameras, size: int) -> Surface:
        """Samples the shape at the centres of size² pixels."""
        screen = camera.project(self._vertices) * [size, size, 1]
        faces, weights = rasterize(screen[self._faces], size)
        mask = faces >= 0
        corners = self._vertices[self._faces], self._normals, self._colors
        return Surface(mask, *_interpolate(faces, weights, mask.sum(), *corners, camera.position))


def corner_colors(part: Part) -> np.ndarray:
    """[faces, 3, 3]: the part's colours, times its texture at the middle of each face."""
    colors = np.broadcast_to(part.color, (len(part.faces), 3, 3))
    if part.texture is None or part.uv is None:
        return colors
    uv = np.nan_to_num(part.uv[part.faces].mean(1), posinf=0, neginf=0)
    sides = np.array(part.texture.shape[:2])
    rows, columns = ((uv[:, ::-1] * [-1, 1] % 1 * sides).astype(int) % sides).T
    return colors * part.texture[rows, columns, None] / 255


@kernel(error_model="numpy")
def _corner_normals(vertices: np.ndarray, faces: np.ndarray, crease: float) -> np.ndarray:
    """At each corner, the mean normal of the faces there that no crease parts from its own."""
    origins = vertices[faces[:, 0]]
    flat = np.cross(vertices[faces[:, 1]] - origins, vertices[faces[:, 2]] - origins)
    flat /= np.sqrt((flat**2).sum(1)).reshape(-1, 1) + 1e-30
    # Each vertex's corners, as a linked list.
    first, following = np.full(len(vertices), -1), np.empty(faces.size, np.int64)
    for corner in range(faces.size):
        vertex = faces[corner // 3, corner % 3]
        following[corner], first[vertex] = first[vertex], corner
    normals = np.zeros((len(faces), 3, 3), np.float32)
    for corner in range(faces.size):
        face, place = divmod(corner, 3)
        other = first[faces[face, place]]
        while other >= 0:
            one, two = flat[face], flat[other // 3]
            if one[0] * two[0] + one[1] * two[1] + one[2] * two[2] > crease:
                for axis in range(3):
                    normals[face, place, axis] += two[axis]
            other = following[other]
        normal = normals[face, place]
        length = np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2) + 1e-12
        for axis in range(3):
            normal[axis] /= length
    return normals


@kernel(error_model="numpy")
def _interpolate(
    faces: np.ndarray,
    weights: np.ndarray,
    count: int,
    corners: np.ndarray,
    corner_normals: np.ndarray,
    corner_colors: np.ndarray,
    eye: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The point, the normal that faces the eye, and the colour, at each pixel with a face."""
    found, pixel = np.zeros((3, count, 3), np.float32), 0
    for row, column in np.ndindex(faces.shape):
        face = faces[row, column]
        if face < 0:
            continue
        total = weights[row, column, 0] + weights[row, column, 1] + weights[row, column, 2]
        facing, length = 0.0, 1e-12
        for axis in range(3):
            for corner in range(3):
                share = weights[row, column, corner] / total
                found[0, pixel, axis] += share * corners[face, corner, axis]
                found[1, pixel, axis] += share * corner_normals[face, corner, axis]
                found[2, pixel, axis] += share * corner_colors[face, corner, axis]
            facing += found[1, pixel, axis] * (eye[axis] - found[0, pixel, axis])
            length += found[1, pixel, axis] ** 2
        for axis in range(3):
            found[1, pixel, axis] *= (1 if facing > -0.1 else -1) / np.sqrt(length)
        pixel += 1
    return found[0], found[1], found[2]


@kernel(error_model="numpy", fastmath=True)
def irradiance(
    points: np.ndarray, normals: np.ndarray, grid: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """[points, lamps]: how much each distant lamp lights a point, past a world grid's voxels."""
    size = len(grid)
    light = np.zeros((len(points), len(directions)), np.float32)
    for point in range(len(points)):
        # A ray starts clear of the voxels that its own surface touches.
        x = (points[point, 0] + 0.5) * size + 2 * normals[point, 0]
        y = (points[point, 1] + 0.5) * size + 2 * normals[point, 1]
        z = (points[point, 2] + 0.5) * size + 2 * normals[point, 2]
        for lamp in range(len(directions)):
            dx, dy, dz = directions[lamp, 0], directions[lamp, 1], directions[lamp, 2]
            cosine = dx * normals[point, 0] + dy * normals[point, 1] + dz * normals[point, 2]
            reach = 1.5
            while cosine > 0:
                i, j, k = x + reach * dx, y + reach * dy, z + reach * dz
                if min(i, j, k) < 0 or max(i, j, k) >= size or reach > size / 2:
                    light[point, lamp] = cosine
                    break
                if grid[int(i), int(j), int(k)]:
                    break
                reach += 1.2 + 0.08 * reach
    return light
