"""Draws the objects as a camera of any lens and size sees them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipelines import images
from data_pipelines.assets.atlas import Texture
from data_pipelines.cameras.lenses import Lens
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.rasterizer import rasterize
from scene_objects.calibration.support import Similarity

_ROWS_AT_ONCE = 256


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
    eye = (stage.scale * stage.rotation @ (pose[:, 3] - stage.origin)).astype(np.float32)
    turn = stage.rotation @ pose[:, :3]
    # Rays change smoothly, so those of every eighth pixel are enough to undo a distortion.
    rows, columns = (np.linspace(0.5, side - 0.5, side // 8 + 2) for side in depths.shape)
    rays = lens.rays(np.stack(np.meshgrid(columns, rows), -1))
    rays = np.nan_to_num(rays / np.where(rays[..., 2:] < 0, -rays[..., 2:], np.nan)) @ turn.T
    across = np.linspace(0, len(columns) - 1, lens.width)
    wide = _interpolated(rays.astype(np.float32).transpose(2, 1, 0), across)
    found, places = np.zeros_like(depths), np.linspace(0, len(rows) - 1, lens.height)
    for top in range(0, lens.height, _ROWS_AT_ONCE):
        band = slice(top, top + _ROWS_AT_ONCE)
        x, y, z = _interpolated(wide.swapaxes(1, 2), places[band])
        reach = eye[2] / np.maximum(-z, np.float32(1e-9))
        is_within = (eye[0] + reach * x) ** 2 + (eye[1] + reach * y) ** 2 < 1
        support = is_within * reach / stage.scale
        found[band] = np.where(np.isfinite(depths[band]), depths[band], support)
    return found


def _interpolated(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Along the second axis."""
    before = np.minimum(places.astype(int), values.shape[1] - 2)
    share = (places - before).astype(np.float32)[:, None]
    return values[:, before] * (1 - share) + values[:, before + 1] * share
