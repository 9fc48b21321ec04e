"""Draws the objects as a camera of any lens and size sees them."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from data_pipelines import images
from data_pipelines.assets.atlas import Texture
from data_pipelines.cameras.lenses import Lens
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.rasterizer import rasterize
from scene_objects.calibration.support import Similarity


class Drawing(NamedTuple):
    """For each pixel: the object's number or 0, its depth along the axis, and its colour."""

    ids: np.ndarray
    depths: np.ndarray
    colors: np.ndarray


def draw(
    parts: Sequence[Part],
    lens: Lens,
    pose: np.ndarray,
    colors: Sequence[np.ndarray] = (),
    textures: Sequence[Texture] = (),
) -> Drawing:
    """The drawing is black unless the parts are given vertex `colors` or `textures`."""
    size = lens.height, lens.width
    if not parts:
        nowhere = np.full(size, np.inf, np.float32)
        return Drawing(np.zeros(size, np.uint8), nowhere, np.zeros((*size, 3), np.uint8))
    whole = mesh.join(parts)
    local = (whole.vertices - pose[:, 3]) @ pose[:, :3]
    places = lens.project(local)
    places = np.c_[np.nan_to_num(places), np.where(np.isnan(places).any(1), -1, -local[:, 2])]
    seen = rasterize(places, whole.faces, *size, cull=True)
    numbers = np.repeat(np.arange(1, len(parts) + 1), [len(part.faces) for part in parts])
    ids = np.append(numbers, 0).astype(np.uint8)[seen.nearest]
    picture = np.zeros((*size, 3), np.uint8)
    if colors:
        picture = images.to_bytes(seen.interpolate(np.concatenate(colors), 1))
    elif textures:
        uv = seen.interpolate(np.concatenate([each.uv for each in textures]))
        for number, texture in enumerate(textures, 1):
            picture[ids == number] = texture.sample(uv[ids == number])
    return Drawing(ids, seen.depths, picture)


def with_support(depths: np.ndarray, lens: Lens, pose: np.ndarray, stage: Similarity) -> np.ndarray:
    """Adds the support within the workspace to a drawing's depths. What is left becomes 0."""
    # Rays change smoothly, so those of every 16th pixel are enough to undo a distortion.
    rows, columns = (np.linspace(0.5, side - 0.5, side // 16 + 2) for side in depths.shape)
    rays = lens.rays(np.stack(np.meshgrid(columns, rows), -1))
    rays = np.nan_to_num(rays / np.where(rays[..., 2:] < 0, -rays[..., 2:], np.nan))
    rays = rays @ (stage.rotation @ pose[:, :3]).T
    return _with_disc(depths, rays, stage.of_points(pose[:, 3]), float(stage.scale))


@numba.njit(cache=True, error_model="numpy", nogil=True)
def _with_disc(depths: np.ndarray, rays: np.ndarray, eye: np.ndarray, scale: float) -> np.ndarray:
    """Intersects rays, which are interpolated from a coarse grid, with the unit disc at z = 0."""
    height, width = depths.shape
    filled = np.zeros_like(depths)
    for row in range(height):
        place = row * (len(rays) - 1) / max(height - 1, 1)
        above = min(int(place), len(rays) - 2)
        line = rays[above] + (place - above) * (rays[above + 1] - rays[above])
        for column in range(width):
            if np.isfinite(depths[row, column]):
                filled[row, column] = depths[row, column]
                continue
            place = column * ((len(line) - 1) / max(width - 1, 1))
            left = min(int(place), len(line) - 2)
            share = place - left
            x = line[left, 0] + share * (line[left + 1, 0] - line[left, 0])
            y = line[left, 1] + share * (line[left + 1, 1] - line[left, 1])
            z = line[left, 2] + share * (line[left + 1, 2] - line[left, 2])
            reach = eye[2] / max(-z, 1e-9)
            if (eye[0] + reach * x) ** 2 + (eye[1] + reach * y) ** 2 < 1:
                filled[row, column] = reach / scale
    return filled
