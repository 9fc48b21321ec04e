"""Finds the photos, masks and cameras that a user names."""

import dataclasses
import functools
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import View
from data_pipelines.captures.sources import open_capture
from data_pipelines.formats.camera_files import picture_files
from run_harness.errors import UserError, require
from run_harness.storage import files
from run_harness.storage.files import PathLike
from voxel_ige.photo import masks, reconstruction
from voxel_ige.photo.masks import Cutout

_LOG = logging.getLogger(__name__)
_LONGEST_SIDE = 1536
_MIRRORED_FOLDERS = 4  # How many of a picture's parent folders a folder of masks may repeat.


def find(pictures: Sequence[PathLike], mask: PathLike | None = None) -> list[Path]:
    """Lists files, and the pictures in folders, without the masks and HEIC twins among them."""
    paths = [
        each
        for path in map(Path, pictures)
        for each in (_pictures_in(path, mask) if path.is_dir() else [path])
    ]
    require(paths, f"There are no pictures in {', '.join(map(str, pictures))}.")
    return picture_files.distinct(paths)


def _pictures_in(folder: Path, mask: PathLike | None) -> list[Path]:
    listed = [p for p in picture_files.below(folder) if p.suffix.lower() in picture_files.SUFFIXES]
    inner = {path.parent for path in listed} - {folder}
    if mask and Path(mask).resolve() != folder.resolve():
        inner = {each for each in inner if not each.resolve().is_relative_to(Path(mask).resolve())}
    if inner:
        shown = ", ".join(map(str, sorted(inner)[:5])) + (" and more" if len(inner) > 5 else "")
        _LOG.warning("The pictures in %s are not read. To include a subfolder, name it.", shown)
    return [path for path in listed if path.parent == folder]


def masks_for(paths: Sequence[Path], mask: PathLike | None) -> list[PathLike | None]:
    """Each picture's mask: from one file, from a folder of them, or else from beside it."""
    if mask == "none":
        return [mask] * len(paths)
    if mask and not Path(mask).is_dir():
        require(Path(mask).exists(), f"--mask={mask} does not exist. Check the path.")
        require(
            len(paths) == 1,
            f"--mask={mask} is one file, for {len(paths)} pictures. Name a folder of masks, "
            "each named as its picture.",
        )
        return [mask]
    pictures = {path.resolve() for path in paths}

    @functools.cache
    def by_name(folder: Path) -> dict[str, Path]:
        listed = files.children(folder, images.SUFFIXES) if folder.is_dir() else []
        listed = [file for file in listed if file.resolve() not in pictures]
        listed.sort(key=lambda file: file.suffix.lower() == ".png")  # The last prevails.
        return {file.stem.casefold(): file for file in listed}

    def own_mask(path: Path) -> Path | None:
        stems, folders = picture_files.mask_stems(path), [path.parent]
        if mask:
            parents = Path(os.path.abspath(path)).parts[1:-1][-_MIRRORED_FOLDERS:]
            folders = [Path(mask, *parents[start:]) for start in range(len(parents) + 1)]
            stems.append(path.stem)
        named = (by_name(folder).get(stem.casefold()) for folder in folders for stem in stems)
        return next(filter(None, named), None)

    chosen: list[PathLike | None] = [own_mask(path) for path in paths]
    require(
        not mask or any(chosen),
        f"--mask={mask} has no mask that is named as a picture, such as {paths[0].stem}.png.",
    )
    owners: dict[PathLike, Path] = {}
    for path, own in zip(paths, chosen, strict=True):
        if own and (rival := owners.setdefault(own, path)).resolve() != path.resolve():
            better = Path(mask or "", path.absolute().parent.name, f"{path.name}.png")
            raise UserError(
                f"{own} could be the mask of {rival} or of {path}. Give each its own, such as "
                f"{better}."
            )
        if mask and not own:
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
        if not mask and any(view.has_mask for view in views):
            return cls(capture.name, views, [None] * len(views))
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
