"""Draws shapes with a z-buffer. A dataset needs 10⁵ views, and this takes milliseconds for each."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from data_pipelines.cameras import Cameras
from data_pipelines.compiled import kernel
from data_pipelines.geometry.mesh import Part

_NEAREST = 1e-3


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


class Rasterizer:
    """One shape, ready to be drawn from any camera. Faces are flat, and lit on either side."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._corners = np.concatenate([part.vertices[part.faces] for part in parts]).astype(float)
        colors = [np.broadcast_to(part.color, (len(part.faces), 3, 3)) for part in parts]
        self._colors = np.concatenate(colors).astype(float)
        normals = np.cross(*(self._corners[:, 1:] - self._corners[:, :1]).swapaxes(0, 1))
        self._normals = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
        # All textures end to end; each face has its own's start, height and width.
        texels, uvs, layouts, starts = [np.full((1, 3), 255, np.uint8)], [], [], {}
        for part in parts:
            uv, layout = np.zeros((len(part.faces), 3, 2)), [0, 1, 1]
            if part.texture is not None and part.uv is not None:
                if id(part.texture) not in starts:
                    starts[id(part.texture)] = sum(map(len, texels))
                    texels.append(part.texture.reshape(-1, 3))
                uv = np.nan_to_num(part.uv[part.faces], posinf=0, neginf=0)
                layout = [starts[id(part.texture)], *part.texture.shape[:2]]
            uvs.append(uv)
            layouts.append(np.tile(layout, (len(part.faces), 1)))
        self._surface = (np.concatenate(uvs), np.concatenate(layouts), np.concatenate(texels))

    def picture(self, camera: Cameras, size: int, lights: Lights | None = None) -> np.ndarray:
        """Returns uint8 RGBA, from four samples in each pixel."""
        lights = lights or Lights()
        screen = camera.project(self._corners.reshape(-1, 3)).reshape(-1, 3, 3)
        faces, weights = rasterize(screen * [2 * size, 2 * size, 1], 2 * size)
        to_eye = camera.position - self._corners[:, 0]
        facing = self._normals * np.sign((self._normals * to_eye).sum(1, keepdims=True))
        normals = facing @ camera.pose[:, :3]
        light = lights.ambient + np.maximum(normals @ lights.directions.T, 0) @ lights.colors
        halfway = lights.directions[0] + [0, 0, 1]
        shine = lights.gloss * np.maximum(normals @ halfway / np.linalg.norm(halfway), 0) ** 16
        return _shade(faces, weights, self._colors * light[:, None], shine, *self._surface)


@kernel(error_model="numpy")
def rasterize(screen: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The nearest face at each of size² samples, or -1, and its corners' weights over their depths.

    `screen` is [faces, 3, 3]: each corner's column, row and depth.
    """
    faces = np.full((size, size), -1, np.int32)
    closeness, weights = np.zeros((size, size), np.float32), np.empty((size, size, 3), np.float32)
    for face in range(len(screen)):
        ax, bx, cx = screen[face, 0, 0], screen[face, 1, 0], screen[face, 2, 0]
        ay, by, cy = screen[face, 0, 1], screen[face, 1, 1], screen[face, 2, 1]
        az, bz, cz = screen[face, 0, 2], screen[face, 1, 2], screen[face, 2, 2]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if abs(area) < 1e-12 or min(az, bz, cz) < _NEAREST:
            continue
        left, right = max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, size)
        for row in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, size)):
            for column in range(left, right):
                x, y = column + 0.5, row + 0.5
                a = ((bx - x) * (cy - y) - (by - y) * (cx - x)) * (1 / area)
                b = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) * (1 / area)
                if min(a, b, 1 - a - b) < -1e-9:
                    continue
                a, b, c = a * (1 / az), b * (1 / bz), (1 - a - b) * (1 / cz)
                if a + b + c > closeness[row, column] * (1 + 1e-6):  # Of doubled faces, the first.
                    faces[row, column], closeness[row, column] = face, a + b + c
                    weights[row, column] = a, b, c
    return faces, weights


@kernel(error_model="numpy")
def _shade(
    faces: np.ndarray,
    weights: np.ndarray,
    colors: np.ndarray,
    shine: np.ndarray,
    uvs: np.ndarray,
    layouts: np.ndarray,
    texels: np.ndarray,
) -> np.ndarray:
    size = len(faces) // 2
    sums = np.zeros((size, size, 4), np.float32)
    for row in range(2 * size):
        for column in range(2 * size):
            face = faces[row, column]
            if face < 0:
                continue
            shares = weights[row, column]
            total = shares[0] + shares[1] + shares[2]
            a, b, c = shares[0] / total, shares[1] / total, shares[2] / total
            start, height, width = layouts[face, 0], layouts[face, 1], layouts[face, 2]
            u = (a * uvs[face, 0, 0] + b * uvs[face, 1, 0] + c * uvs[face, 2, 0]) % 1
            v = -(a * uvs[face, 0, 1] + b * uvs[face, 1, 1] + c * uvs[face, 2, 1]) % 1
            x, y = min(int(u * width), width - 1), min(int(v * height), height - 1)
            texel = start + y * width + x
            for k in range(3):
                color = a * colors[face, 0, k] + b * colors[face, 1, k] + c * colors[face, 2, k]
                lit = color * texels[texel, k] + 255 * shine[face]
                sums[row // 2, column // 2, k] += min(lit, 255)
            sums[row // 2, column // 2, 3] += 1
    pixels = np.zeros((size, size, 4), np.uint8)
    for row in range(size):
        for column in range(size):
            count = sums[row, column, 3]
            if count > 0:
                for k in range(3):
                    pixels[row, column, k] = sums[row, column, k] / count + 0.5
                pixels[row, column, 3] = 255 * count / 4 + 0.5
    return pixels
