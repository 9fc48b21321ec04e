"""Finds the photos, masks and cameras that a user names."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import View
from data_pipelines.captures.sources import open_capture
from run_harness.errors import UserError, require
from run_harness.storage import files
from run_harness.storage.files import PathLike
from voxel_ige.photo import masks, reconstruction
from voxel_ige.photo.masks import Cutout

_LOG = logging.getLogger(__name__)
_LONGEST_SIDE = 1536
_MASK_ENDINGS = ("", "_mask", "-mask", ".mask")


def find(pictures: Sequence[PathLike], mask: PathLike | None = None) -> list[Path]:
    """Lists files, and the pictures in folders. Those that are masks in `mask` are left out."""
    paths = [
        each
        for path in map(Path, pictures)
        for each in (files.children(path, images.SUFFIXES) if path.is_dir() else [path])
    ]
    require(paths, f"There are no pictures in {', '.join(map(str, pictures))}.")
    folder = Path(mask).resolve() if mask else None
    names = {name for path in paths for name in _mask_names(path, _MASK_ENDINGS[1:])}
    return [p for p in paths if p.parent.resolve() != folder or p.stem.casefold() not in names]


def _mask_names(picture: Path, endings: Sequence[str] = _MASK_ENDINGS) -> list[str]:
    return [(stem + end).casefold() for stem in (picture.stem, picture.name) for end in endings]


def masks_for(paths: Sequence[Path], mask: PathLike | None) -> list[PathLike | None]:
    """Each picture's mask, from one file or a folder of them."""
    if not mask or mask == "none":
        return [mask or None] * len(paths)
    require(Path(mask).exists(), f"--mask={mask} does not exist. Check the path.")
    if not Path(mask).is_dir():
        require(
            len(paths) == 1,
            f"--mask={mask} is one file, for {len(paths)} pictures. Name a folder of masks, "
            "each named as its picture.",
        )
        return [mask]
    pictures = {path.resolve() for path in paths}
    listed = files.children(Path(mask), images.SUFFIXES)
    by_name = {file.stem.casefold(): file for file in listed if file.resolve() not in pictures}
    chosen: list[PathLike | None] = [
        next((by_name[name] for name in _mask_names(path) if name in by_name), None)
        for path in paths
    ]
    require(
        any(chosen),
        f"--mask={mask} has no mask that is named as a picture, such as {paths[0].stem}.png.",
    )
    for path in (path for path, own in zip(paths, chosen, strict=True) if own is None):
        _LOG.warning("%s has no mask in %s, so it gets one as if none were given.", path, mask)
    return chosen


@dataclasses.dataclass(frozen=True)
class PosedPhotos:
    """Some views of a capture, and the masks that are given for them."""

    name: str
    views: Sequence[View]
    masks: Sequence[PathLike | None]

    @classmethod
    def find(cls, cameras: PathLike, pictures: Sequence[PathLike], mask: PathLike | None) -> Self:
        """Takes the named pictures' views from a camera file, or all of them."""
        capture = open_capture(cameras)
        views = list(capture)
        if pictures:
            by_path = {view.path.resolve(): view for view in views}
            paths = [path.resolve() for path in find(pictures)]
            named = [Path(each).resolve() for each in pictures if not Path(each).is_dir()]
            if lacking := [path for path in named if path not in by_path]:
                raise UserError(
                    f"{cameras} has no camera for {lacking[0]}. Add one, or leave it out."
                )
            views = [by_path[path] for path in dict.fromkeys(paths) if path in by_path]
            require(views, f"{cameras} has no camera for any of those pictures.")
        return cls(capture.name, views, masks_for([view.path for view in views], mask))

    def read(self) -> tuple[list[Cutout], Cameras]:
        """Cuts out each view, as an upright pinhole would have taken it."""
        cutouts, cameras = [], []
        for view, mask in zip(self.views, self.masks, strict=True):
            lens = view.lens.shrunk(_LONGEST_SIDE).pinhole()
            pixels, camera = view.lens.redraw(view.pixels(), lens), lens.camera(view.pose)
            cover = None
            if mask is None and (ids := view.mask()) is not None:
                cover = ids > 0
            elif mask is not None and mask != "none":
                cover = masks.read(mask)
            turns = view.quarter_turns
            if cover is not None:
                # A mask file is for the picture as it is shown, unless only the stored one fits.
                aspect = np.log(cover.shape[0] / cover.shape[1])
                stored = np.log(view.lens.height / view.lens.width)
                if mask and abs(aspect - stored * (-1) ** turns) < 0.02:
                    cover = np.rot90(cover, -turns)
                elif abs(aspect - stored) >= 0.02:
                    raise UserError(f"{mask} has another shape than {view.path}. Match them.")
                own = view.lens.resized(*cover.shape)
                cover = np.rot90(own.redraw(cover, lens, labels=True), turns)
            given = mask if cover is None else cover
            cutouts.append(reconstruction.prepare(np.rot90(pixels, turns), given, view.path)[1])
            cameras.append(camera.quarter_turned(turns)[None])
        return cutouts, Cameras.joined(cameras)
