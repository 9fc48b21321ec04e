"""A plain folder of photos, or a video, whose cameras COLMAP has to find."""

import dataclasses
import logging
import re
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from data_pipelines import images
from data_pipelines.captures import capture
from data_pipelines.captures.as_scenes import CaptureScenes
from data_pipelines.captures.capture import Capture
from data_pipelines.formats.camera_files import (
    picture_files,
    side_files,
    structure_from_motion,
    videos,
)
from data_pipelines.formats.camera_files.structure_from_motion import FEWEST
from data_pipelines.scenes.collections import SceneCollection
from run_harness.errors import require
from run_harness.storage import files

MAX_PHOTOS = 1000

_LOG = logging.getLogger(__name__)
# Folders that other programs fill with what is no photo.
_NOT_PHOTOS = re.compile(
    r"(.*[_-])?(masks?|depths?|confidence|normals?|thumb(nail)?s?)|images_\d+", re.I
)
_ADVICE = (
    "Take sharp pictures of a still scene with texture, walking round it in steps of 15° or less; "
    "or give their cameras in a viewpoints.csv or a transforms.json."
)


def recognise(path: Path) -> str | None:
    """Returns "photos" or "video", or None for anything else."""
    if _video(path):
        return "video"
    return "photos" if path.is_dir() and _own_photos(path) else None


def in_subfolders(path: Path) -> list[Path]:
    """Lists the photos at any depth in a folder."""
    listed = picture_files.below(path) if path.is_dir() else []
    return [
        each
        for each in picture_files.distinct(
            [p for p in listed if p.suffix.lower() in picture_files.SUFFIXES]
        )
        if not any(map(_NOT_PHOTOS.fullmatch, each.relative_to(path).parts[:-1]))
    ]


def read(path: Path, video_frames: int = videos.FRAMES) -> Capture:
    """Places as many pictures as it can, in a frame and unit that mean nothing."""
    start = time.monotonic()
    contents: dict[str, bytes] = {}
    sources: Mapping[str, Path | bytes]
    if video := _video(path):
        sources = contents = videos.frames(video, video_frames)
    else:
        sources = {each.relative_to(path).as_posix(): each for each in _photos(path)}
    unused = _unused(path, sources, video) if path.is_dir() else {}
    side_files.warn_of_unread(path)
    require(
        len(sources) >= FEWEST,
        f"{path} has no camera file, and too few pictures ({len(sources)}) to find any. {_ADVICE}",
    )
    require(
        len(sources) <= MAX_PHOTOS,
        f"{path} has no camera file, and more than {MAX_PHOTOS:,} pictures to place. Keep fewer.",
    )
    _LOG.info("%s has no camera file. Finding the cameras of %d pictures.", path, len(sources))
    placed, points, left_out = structure_from_motion.reconstruct(sources, path)
    require(
        len(placed) >= FEWEST,
        f"{path} has no camera file, and its {len(sources)} pictures share too little for "
        f"cameras to be found. {_ADVICE}",
    )
    seconds = time.monotonic() - start
    _LOG.info("Placed %d of %d pictures in %.0f s.", len(placed), len(sources), seconds)
    placed = placed if video else side_files.with_masks(path, placed, in_folders=True)
    kind = "video" if video else "photos"
    return dataclasses.replace(
        capture.gather(path, kind, video or path, placed, unused | left_out, contents),
        points=points,
        cameras_were_estimated=True,
        seconds_to_locate=seconds,
    )


def _own_photos(folder: Path) -> list[Path]:
    """Those in a folder, or anywhere in its `images` if there are more."""
    inner = [p for p in files.subfolders(folder) if p.name.lower() in picture_files.PICTURE_FOLDERS]
    return max([picture_files.pictures_in(folder), *map(in_subfolders, inner)], key=len)


def _photos(folder: Path) -> list[Path]:
    own = _own_photos(folder)
    photos = own if len(own) >= FEWEST else in_subfolders(folder)
    readable = [path for path in photos if path.suffix.lower() in images.SUFFIXES]
    for path in photos if len(readable) < FEWEST else ():
        images.require_readable(path)
    return readable


def _unused(folder: Path, sources: Mapping[str, object], video: Path | None) -> dict[str, str]:
    """Why each other picture or video in a folder is not used. A Live Photo's video is no loss."""
    reasons = {}
    for path in in_subfolders(folder):
        if (name := path.relative_to(folder).as_posix()) not in sources:
            reasons[name] = "beside a video" if video else "in another folder"
            if path.suffix.lower() not in images.SUFFIXES:
                reasons[name] = f"{path.suffix[1:].upper()} format, which cannot be read"
    stems = {Path(name).stem for name in sources}
    for path in files.children(folder, videos.SUFFIXES):
        if path != video and path.stem not in stems:
            reasons[path.name] = "a video beside photos"
    return reasons


def _video(path: Path) -> Path | None:
    if path.is_file():
        return path if path.suffix.lower() in videos.SUFFIXES else None
    paths = files.children(path, videos.SUFFIXES) if len(_own_photos(path)) < FEWEST else []
    require(len(paths) < 2, f"{path} holds {len(paths)} videos. Name one.")
    return paths[0] if paths else None


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises photos or a video, as one scene."""
    if not (kind := recognise(root)):
        return None
    source = CaptureScenes([partial(read, root)])  # One, so that they are placed once.
    return SceneCollection(root, kind, {"train": lambda _: source}, False)
