"""Lit pictures and G-buffers of meshes. Each takes milliseconds, as a dataset has 10⁵ views."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numba
import numpy as np
from PIL import Image

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.rasterizer import Fragments, rasterize

_CREASE = float(np.cos(np.radians(38)))


@dataclasses.dataclass(frozen=True)
class Lights:
    """Ambient light, distant lamps, and a highlight from the first of them.

    Attributes:
        directions: [lamps, 3] towards each, as right, up and back from the camera.
        colors: [lamps, 3].
        ambient: Light from everywhere.
        gloss: Strength of the highlight.
    """

    directions: np.ndarray = dataclasses.field(
        default_factory=lambda: np.array([[-0.4, 0.75, 0.53], [0.8, -0.1, 0.6]])
    )
    colors: np.ndarray = dataclasses.field(default_factory=lambda: np.array([[0.7] * 3, [0.2] * 3]))
    ambient: float = 0.35
    gloss: float = 0.0

    @classmethod
    def draw(cls, random: np.random.Generator) -> Self:
        directions = random.normal([[0, 0.8, 0.7], [0, 0, 0.6], [0, 0.3, 0]], 0.6)
        strengths = random.uniform([0.3, 0, 0], [0.85, 0.35, 0.3])[:, None]
        ambient = random.uniform(0.15, 0.6)
        exposure = random.uniform(0.95, 1.3) / (ambient + strengths.sum())
        return cls(
            directions / np.linalg.norm(directions, axis=1, keepdims=True),
            exposure * strengths * random.uniform(0.88, 1.12, (3, 3)),
            exposure * ambient,
            max(random.uniform(-0.4, 0.4), 0),
        )

    def diffuse(self, normals: np.ndarray) -> np.ndarray:
        """The light on [..., 3] unit normals in the camera's axes, by Lambert's law."""
        return self.ambient + np.maximum(normals @ self.directions.T, 0) @ self.colors

    def specular(self, normals: np.ndarray) -> np.ndarray:
        """[...]: the Blinn-Phong highlight."""
        halfway = self.directions[0] + [0, 0, 1]
        return self.gloss * np.maximum(normals @ halfway / np.linalg.norm(halfway), 0) ** 16


@dataclasses.dataclass(frozen=True)
class GBuffer:
    """What a camera sees of a shape. All but `mask` have a row for each pixel in the mask."""

    mask: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    colors: np.ndarray


class Renderer:
    """One shape, ready to be drawn from any camera. Its faces are lit on either side."""

    def __init__(self, parts: Sequence[Part], smooth: bool = True) -> None:
        whole = mesh.join(parts)
        self._vertices, self._faces = whole.vertices.astype(float), whole.faces.astype(np.int64)
        self._parts, self._crease = parts, _CREASE if smooth else 0.9999
        self._corners = self._vertices[self._faces]
        normals = np.cross(*(self._corners[:, 1:] - self._corners[:, :1]).swapaxes(0, 1))
        self._normals = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
        colors = [np.broadcast_to(part.color, (len(part.faces), 3, 3)) for part in parts]
        self._colors = np.concatenate(colors)

    def picture(self, camera: Cameras, size: int, lights: Lights | None = None) -> np.ndarray:
        """Returns flat-shaded uint8 RGBA, from four samples in each pixel."""
        lights, seen = lights or Lights(), fragments(self._vertices, self._faces, camera, 2 * size)
        to_eye = camera.position - self._corners[:, 0]
        facing = self._normals * np.sign((self._normals * to_eye).sum(1, keepdims=True))
        normals, mask = facing @ camera.pose[:, :3], seen.mask
        faces = seen.nearest[mask]
        colors = seen.interpolate(self._colors * lights.diffuse(normals)[:, None])[mask]
        if any(part.texture is not None for part in self._parts):
            colors *= self._texels(faces, seen.interpolate(self._uvs)[mask])
        colors = np.minimum(colors + lights.specular(normals)[faces, None], 1)
        samples = np.zeros((*mask.shape, 4), np.uint8)
        samples[mask] = np.c_[255 * colors + 0.5, np.full(len(colors), 255)]
        return np.array(Image.fromarray(samples).reduce(2))

    def g_buffer(self, camera: Cameras, size: int) -> GBuffer:
        """Samples the centres of size² pixels. A texture gives each face one colour."""
        seen = fragments(self._vertices, self._faces, camera, size)
        points, normals, colors = np.split(seen.interpolate(self._attributes)[seen.mask], 3, 1)
        is_facing = (normals * (camera.position - points)).sum(1, keepdims=True) > -0.1
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6
        return GBuffer(
            seen.mask, points.copy(), np.where(is_facing, normals, -normals), colors.copy()
        )

    @functools.cached_property
    def _attributes(self) -> np.ndarray:
        normals = _corner_normals(self._normals, self._faces, len(self._vertices), self._crease)
        colors = np.concatenate([corner_colors(part) for part in self._parts])
        return np.concatenate([self._corners, normals, colors], -1, dtype=np.float32)

    @functools.cached_property
    def _uvs(self) -> np.ndarray:
        uvs = [np.zeros((len(p.vertices), 2)) if p.uv is None else p.uv for p in self._parts]
        return np.nan_to_num(np.concatenate(uvs), posinf=0, neginf=0)

    def _texels(self, faces: np.ndarray, uvs: np.ndarray) -> np.ndarray:
        ends = np.cumsum([len(part.faces) for part in self._parts])
        owners, texels = np.searchsorted(ends, faces, "right"), np.ones((len(faces), 3))
        for number in np.unique(owners):
            texels[owners == number] = _texture_at(self._parts[number], uvs[owners == number])
        return texels


def fragments(
    vertices: np.ndarray, faces: np.ndarray, camera: Cameras, size: int, cull: bool = False
) -> Fragments:
    """Rasterizes a mesh into the square picture of a pinhole camera."""
    return rasterize(camera.project(vertices) * [size, size, 1], faces, size, size, cull)


def preview(
    part: Part, normals: np.ndarray, colors: np.ndarray, camera: Cameras, size: int, relief: float
) -> np.ndarray:
    """Draws a closed mesh as uint8 RGB on white, from each vertex's normal and colour.

    With a `relief` of 1 the lights alone shade the mesh, and with 0 it shows its bare colours.
    """
    shaded = colors * (1 + relief * (Lights().diffuse(normals @ camera.pose[:, :3]) - 1))
    seen = fragments(part.vertices, part.faces, camera, size, cull=True)
    return seen.interpolate(255 * np.clip(shaded, 0, 1) + 0.5, background=255).astype(np.uint8)


def corner_colors(part: Part) -> np.ndarray:
    """[faces, 3, 3]: the part's colours, times its texture at the middle of each face."""
    colors = np.broadcast_to(part.color, (len(part.faces), 3, 3))
    if part.uv is None:
        return colors
    middles = np.nan_to_num(part.uv[part.faces].mean(1), posinf=0, neginf=0)
    return colors * _texture_at(part, middles)[:, None]


def _texture_at(part: Part, uvs: np.ndarray) -> np.ndarray:
    """The nearest texels, in 0..1. Without a texture they are white."""
    if part.texture is None or part.uv is None:
        return np.ones((len(uvs), 3))
    sides = np.array(part.texture.shape[:2])
    rows, columns = ((uvs[:, ::-1] * [-1, 1] % 1 * sides).astype(int) % sides).T
    return part.texture[rows, columns] / 255


@numba.njit(cache=True, error_model="numpy")
def _corner_normals(flat: np.ndarray, faces: np.ndarray, count: int, crease: float) -> np.ndarray:
    """At each corner, the mean normal of the faces there that no crease parts from its own."""
    # Each vertex's corners, as a linked list.
    first, following = np.full(count, -1), np.empty(faces.size, np.int64)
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


@numba.njit(cache=True, error_model="numpy", fastmath=True)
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
