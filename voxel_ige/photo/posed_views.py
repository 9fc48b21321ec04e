"""Aims posed photos at their object, so that each is framed as a single photo would be."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import cutouts
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry.fields import Field, Frustum
from data_pipelines.shapes.shape import SPAN
from run_harness.errors import require
from voxel_ige.photo import framing
from voxel_ige.photo.framing import DETAIL_SIZE, Framed
from voxel_ige.photo.masks import Cutout

_FLIP = np.diag([1.0, -1.0, -1.0])


@dataclasses.dataclass(frozen=True)
class AimedView:
    """A framed picture, and where in the cameras' world the model's grid for it lies."""

    framed: Framed
    frustum: Frustum


def up_of(cameras: Cameras) -> np.ndarray:
    """The direction that leaves a list of cameras most level."""
    right, up, _ = np.moveaxis(cameras.pose[..., :3], -1, 0)
    if np.abs(right[:, 2]).max() < 0.1 and up[:, 2].min() > 0:
        return np.array([0, 0, 1.0])
    return cameras.level_axis() if np.linalg.norm(up.mean(0)) > 1e-3 else up[0]


def meeting_point(objects: Sequence[Cutout], cameras: Cameras) -> np.ndarray:
    """The point nearest to the rays through the objects' middles.

    Rays that are all but parallel, as a single one is, are taken to pass the object where they come
    nearest to the origin.
    """
    middles = np.array([np.reshape(each.box, (2, 2)).mean(0) for each in objects])
    local = (middles - cameras.intrinsics[:, 2:]) / cameras.intrinsics[:, :2]
    rays = np.einsum("nij,nj->ni", cameras.pose[..., :3] @ _FLIP, np.c_[local, np.ones(len(local))])
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    across = np.eye(3) - rays[:, :, None] * rays[:, None]
    right_side = np.einsum("nij,nj->i", across, cameras.position)
    matrix = across.sum(0)
    if np.linalg.eigvalsh(matrix / len(rays))[0] < 0.05 and (rays @ rays.T).min() < 0:
        # Between cameras that face each other, the object is where it is equally tall in all.
        heights = np.array([each.box[3] - each.box[1] for each in objects])
        heights = heights / cameras.intrinsics[:, 1]
        rows = np.c_[rays, (rays * cameras.position).sum(1)] * (heights / heights.mean())[:, None]
        rows = 0.3 * (rows - rows.mean(0))
        matrix, right_side = (
            matrix + rows[:, :3].T @ rows[:, :3],
            right_side + rows[:, :3].T @ rows[:, 3],
        )
    point = np.linalg.lstsq(matrix, right_side, rcond=1e-3)[0]
    require(
        (((point - cameras.position) * rays).sum(1) > 0).all(),
        "The object would be behind a camera. Give camera-to-world poses that look down their -z, "
        "each with its own picture.",
    )
    return point


def aim(
    objects: Sequence[Cutout], cameras: Cameras, centre: np.ndarray, up: np.ndarray, size: int
) -> list[AimedView]:
    """Turns each camera towards the object and upright, zooms in, and redraws the cut-out.

    A long object that is seen end on is drawn smaller, so that its length fits in the grid.
    """
    views = [_aimed(each, cameras[i], centre, up, 0.0, size) for i, each in enumerate(objects)]
    least = 0.85 * max(view.frustum.far - view.frustum.near for view in views)
    for i, view in enumerate(views):
        if view.frustum.far - view.frustum.near < least:
            views[i] = _aimed(objects[i], cameras[i], centre, up, least, size)
    return views


def _aimed(
    cutout: Cutout,
    camera: Cameras,
    centre: np.ndarray,
    up: np.ndarray,
    least_deep: float,
    size: int,
) -> AimedView:
    own = cutout.camera(camera)
    height, width = cutout.pixels.shape[:2]
    fx, fy, cx, cy = own.intrinsics * [width, height, width, height]
    to_pixels = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) @ _FLIP @ camera.pose[:, :3].T
    mask = cutout.pixels[..., 3] > 16
    rim = np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1] + 0.5
    rays = np.c_[rim, np.ones(len(rim))] @ np.linalg.inv(to_pixels).T
    forward = centre - camera.position
    for _ in range(3):
        axes = _looking(forward, up, camera.pose[:, 1])
        local = rays @ axes @ _FLIP
        low, high = (local[:, :2] / local[:, 2:]).min(0), (local[:, :2] / local[:, 2:]).max(0)
        forward = axes @ _FLIP @ [*(low + high) / 2, 1]
    depth = float((camera.position - centre) @ axes[:, 2])
    side = max(cutouts.side_for(high - low + 1 / fx), least_deep / depth / SPAN)
    step = side / DETAIL_SIZE
    from_square = axes @ _FLIP @ [[step, 0, -side / 2], [0, step, -side / 2], [0, 0, 1]]
    warp = to_pixels @ from_square
    coefficients = (warp / warp[2, 2]).ravel()[:8].tolist()
    image = Image.fromarray(cutout.pixels).transform(
        (DETAIL_SIZE,) * 2, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BILINEAR
    )
    square = Cameras(np.c_[axes, camera.position], np.array([1 / side, 1 / side, 0.5, 0.5]))
    deep = side * depth * SPAN
    frustum = Frustum(square, depth - deep / 2, depth + deep / 2)
    return AimedView(framing.from_square(np.asarray(image), size), frustum)


def lattice_for(views: Sequence[AimedView], centre: np.ndarray, resolution: int) -> Field:
    """An empty cube round the object, whose cells are about as large as the views' own."""
    deep = [view.frustum.far - view.frustum.near for view in views]
    reach = 0.55 * max(deep)
    return Field.empty(centre - reach, centre + reach, 2 * reach / round(1.25 * resolution))


def _looking(forward: np.ndarray, up: np.ndarray, own_up: np.ndarray) -> np.ndarray:
    """A camera's axes. One that looks straight up or down keeps its own roll."""
    back = -forward / np.linalg.norm(forward)
    right = np.cross(up if abs(back @ up) < 0.98 else own_up, back)
    right /= np.linalg.norm(right)
    return np.transpose([right, np.cross(back, right), back])
