"""The photos from which a reconstruction's texture is baked, with their masks as alpha."""

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines.assets.texturing import LARGEST_CROP, Photo
from data_pipelines.cameras.lenses import Lens
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import View
from data_pipelines.geometry.mesh import Part
from voxel_ige.photo.masks import Cutout

_MASK_SIDE = 256


def of_cutout(cutout: Cutout, camera: Cameras, picture: np.ndarray | None = None) -> Photo:
    """`camera` is that of the cut-out's own pixels. The whole `picture` may have more detail."""
    pixels = cutout.pixels
    if picture is not None:
        left, top, right, bottom = np.round(np.multiply(cutout.box, cutout.size[::-1] * 2)).astype(
            int
        )
        region = Image.fromarray(picture[top:bottom, left:right, :3])
        region.thumbnail((LARGEST_CROP,) * 2)
        pixels = _masked(np.asarray(region), pixels[..., 3])
    height, width = pixels.shape[:2]
    intrinsics = camera.intrinsics * [width, height, width, height]
    return Photo(pixels, Lens(height, width, tuple(intrinsics.tolist())), camera.pose)


def at_full_size(small: Photo, view: View, part: Part) -> Photo:
    """A posed cut-out, with the pixels of the view that it was reduced and undistorted from."""
    crop = Photo(view.pixels()[..., :3], view.lens, view.pose).cropped(part)
    if crop is None:
        return small
    lens = crop.lens.shrunk(_MASK_SIDE)
    centres = np.dstack(np.meshgrid(np.arange(lens.width), np.arange(lens.height))) + 0.5
    rays = lens.rays(centres) @ view.pose[:, :3].T @ small.pose[:, :3]
    indices = np.nan_to_num(small.lens.project(rays), nan=-1).transpose(2, 0, 1)[::-1] - 0.5
    alpha = ndimage.map_coordinates(small.pixels[..., 3], indices, order=1)
    return crop._replace(pixels=_masked(crop.pixels, alpha))


def _masked(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return np.dstack([pixels, np.asarray(Image.fromarray(alpha).resize(pixels.shape[1::-1]))])
