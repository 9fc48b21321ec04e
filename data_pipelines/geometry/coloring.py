"""Colours a mesh from photos of it, the sides that none shows included."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry import meshing
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering import shading

_DEPTH_SIDE = 256
_CELLS = 24  # Along the diagonal, of the lattice on which seen colours spread.
_SPREADS = (0.7, 2.0, 6.0)


def vertex_colors(
    part: Part, pictures: Sequence[np.ndarray], cameras: Sequence[Cameras], up: np.ndarray
) -> np.ndarray:
    """Returns sRGB in 0..1 for each vertex.

    A vertex takes its colour from the photos that see it most squarely. One that none sees takes
    those of the nearest that are seen, and chiefly of those at its height, so that a lid or a sole
    goes all the way round.

    Args:
        part: A closed mesh.
        pictures: Square uint8 RGBA cut-outs.
        cameras: One for each.
        up: The direction that is up.
    """
    normals = meshing.vertex_normals(part)
    views = [_seen(part, normals, *each) for each in zip(pictures, cameras, strict=True)]
    colors, cosines = map(np.array, zip(*views, strict=True))
    return blended(part, colors, cosines, up)


def blended(part: Part, colors: np.ndarray, cosines: np.ndarray, up: np.ndarray) -> np.ndarray:
    """`vertex_colors`, from [view, vertex] colours and cosines, which are 0 where it is hidden."""
    means, weights = meshing.neighbour_means(part), (cosines**3).sum(0)
    sums = np.einsum("vn,vnc->nc", cosines**3, colors)
    if not weights.any():
        return np.full_like(sums, 0.7)
    seen, trust = sums / np.maximum(weights, 1e-30)[:, None], np.cbrt(weights)
    share = np.clip(trust / 0.3, 0, 1)
    share = np.minimum(share, means @ (means @ share))[:, None]
    return share * seen + (1 - share) * spread(part.vertices, seen, trust, up)


def _seen(
    part: Part, normals: np.ndarray, picture: np.ndarray, camera: Cameras
) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's pixel, and the cosine under which it is seen there, or 0 if it is hidden."""
    places, to_eye = camera.project(part.vertices), camera.position - part.vertices
    cosines = np.maximum((normals * to_eye).sum(1) / np.linalg.norm(to_eye, axis=1), 0)

    def look_up(layer: np.ndarray, order: int) -> np.ndarray:
        indices = places[:, 1::-1].T * len(layer) - 0.5
        return ndimage.map_coordinates(layer, indices, np.float32, order, "nearest")

    slack = 0.015 * np.linalg.norm(np.ptp(part.vertices, axis=0))
    depths = shading.fragments(part.vertices, part.faces, camera, _DEPTH_SIDE, cull=True).depths
    is_nearest = places[:, 2] <= look_up(depths, 0) + slack
    # The rim of a cut-out has some of the background's colour.
    solid = ndimage.minimum_filter(picture[..., 3], 3) > 0.8 * picture[..., 3].max()
    solid = solid if solid.any() else picture[..., 3] > 0
    colors = np.transpose([look_up(picture[..., channel], 1) for channel in range(3)]) / 255
    return colors, cosines * is_nearest * (look_up(solid.astype(np.uint8), 1) > 0.99)


def spread(points: np.ndarray, colors: np.ndarray, trust: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Weighted means of the colours near each point, from as far away as it takes to find some."""
    across = np.linalg.svd(up[None])[2][1:]
    local = points @ np.transpose([*across, 3 * up])
    local = (local - local.min(0)) * _CELLS / np.linalg.norm(np.ptp(points, axis=0))
    shape = tuple(local.max(0).astype(int) + 2)
    cells = np.ravel_multi_index(tuple(local.round().astype(int).T), shape)
    weighted = np.c_[colors, np.ones(len(colors))] * trust[:, None]
    lattice = np.stack([np.bincount(cells, each, np.prod(shape)) for each in weighted.T])
    lattice = lattice.reshape(4, *shape)
    blended = 1e-5 * lattice.mean((1, 2, 3), keepdims=True)
    for order, sigma in enumerate(_SPREADS):
        widths = (0, 1.5 * sigma, 1.5 * sigma, sigma)
        blended = blended + 0.3**order * ndimage.gaussian_filter(lattice, widths, mode="constant")
    filled = blended[:3] / blended[3]
    return np.transpose([ndimage.map_coordinates(each, local.T, order=1) for each in filled])
