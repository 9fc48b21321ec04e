"""From one photo, or several with their cameras, to a shape."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.segmentation.prompt import Prompt
from run_harness.errors import UserError, require
from run_harness.storage.files import PathLike
from voxel_ige.configs import MeshSettings, ViewSettings
from voxel_ige.model import IGENet
from voxel_ige.photo import masks
from voxel_ige.photo.masks import Cutout
from voxel_ige.photo.multi_view import several
from voxel_ige.photo.result import Reconstruction
from voxel_ige.photo.single_view import single

Picture = np.ndarray | PathLike

_LOG = logging.getLogger(__name__)


def reconstruct(
    model: IGENet,
    picture: Any,
    view: ViewSettings | None = None,
    *,
    mask: Any = None,
    cameras: Cameras | Sequence[Cameras] | None = None,
    mesh: MeshSettings | None = None,
    point: Sequence[float] = (),
    box: Sequence[float] = (),
) -> Reconstruction:
    """Reconstructs the object in a photo, or in several whose cameras are known.

    >>> seat = voxel_ige.MeshSettings(height=0.9, origin="floor")
    >>> chair = voxel_ige.reconstruct(voxel_ige.load(), "chair.png", mesh=seat)
    >>> print(chair.mesh.vertices[:, 1].max().round(3))
    0.9

    Args:
        model: A trained model.
        picture: A file, or an RGB or RGBA array of any size; with `cameras`, a list of them.
        view: A single photo's camera, if it is known, and the frame of the result.
        mask: A file or an array that is not 0 on the object, or "none" to take the picture as it
            is; with `cameras`, a list. By default the mask is the alpha channel, or else is found.
        cameras: One for each picture, in any frame and unit. The result is in the same.
        mesh: Its size, origin and triangle budget.
        point: The x and y of a pixel of the object, which chooses it in a single photo.
        box: The left, top, right and bottom of a box round it, likewise.
    """
    view, mesh = view or ViewSettings(), mesh or MeshSettings()
    prompt = checked_prompt(point, box, mask is None and cameras is None)
    if cameras is None:
        require(not _is_list(picture), "Several pictures of one object need their cameras.")
        return single(model, *prepare(picture, mask, prompt=prompt), view, mesh)
    pictures: Sequence[Any] = list(picture) if _is_list(picture) else [picture]
    given: Sequence[Any] = [mask] * len(pictures)
    if _is_list(picture) and isinstance(mask, list | tuple | np.ndarray):
        given = list(mask)
    listed = [cameras] if isinstance(cameras, Cameras) else cameras
    poses = Cameras.joined([each[None] if each.pose.ndim == 2 else each for each in listed])
    require(
        0 < len(pictures) == len(poses) == len(given),
        f"There are {len(pictures)} pictures, {len(poses)} cameras and {len(given)} masks.",
    )
    cutouts = [prepare(*each)[1] for each in zip(pictures, given, strict=True)]
    return several(model, cutouts, poses, view, mesh)


def checked_prompt(point: Sequence[float], box: Sequence[float], is_usable: bool) -> Prompt:
    prompt = Prompt(point, box)
    require(
        is_usable or not prompt,
        f"{prompt} chooses the object in one photo. Name only one, without --mask or --cameras.",
    )
    return prompt


def _is_list(pictures: object) -> bool:
    return isinstance(pictures, list | tuple) or getattr(pictures, "ndim", 0) == 4


def prepare(
    picture: Picture, mask: Picture | None = None, name: object = None, prompt: Prompt | None = None
) -> tuple[np.ndarray, Cutout]:
    """Reads a photo and cuts its object out, with a warning if the mask is doubtful."""
    is_array = isinstance(picture, np.ndarray)
    name = name or ("The picture" if is_array else picture)
    pixels = images.to_bytes(picture) if isinstance(picture, np.ndarray) else images.read(picture)
    is_picture = pixels.ndim == 3 and pixels.shape[-1] in (3, 4) and pixels.size
    require(is_picture, f"{name} is not RGB or RGBA: {pixels.shape}.")
    is_whole = isinstance(mask, str) and mask == "none"
    cover = None if mask is None or is_whole else masks.read(mask)
    try:
        cutout = masks.whole(pixels) if is_whole else masks.cut_out(pixels, cover, prompt)
    except UserError as error:
        raise UserError(f"{name} {error}") from None
    for warning in cutout.warnings:
        _LOG.warning("%s %s.", name, warning)
    return pixels, dataclasses.replace(cutout, name=str(name))
