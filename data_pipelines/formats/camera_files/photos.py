"""A plain folder of photos, or a video, whose cameras COLMAP has to find."""

import dataclasses
import logging
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from data_pipelines.captures import capture
from data_pipelines.captures.as_scenes import CaptureScenes
from data_pipelines.captures.capture import Capture
from data_pipelines.formats.camera_files import picture_files, structure_from_motion, videos
from data_pipelines.formats.camera_files.structure_from_motion import FEWEST
from data_pipelines.scenes.collections import SceneCollection
from run_harness.errors import UserError, require
from run_harness.storage import files

MAX_PHOTOS = 1000
VIDEO_FRAMES = 40

_LOG = logging.getLogger(__name__)
_ADVICE = (
    "Take sharp pictures of a still scene with texture, walking round it in steps of 15° or less; "
    "or give their cameras in a viewpoints.csv or a transforms.json."
)


def recognise(path: Path) -> str | None:
    """Returns "photos" or "video", or None for anything else."""
    if _video(path):
        return "video"
    return "photos" if path.is_dir() and _photos(path) else None


def read(path: Path, video_frames: int = VIDEO_FRAMES) -> Capture:
    """Places as many pictures as it can, in a frame and unit that mean nothing."""
    start = time.monotonic()
    contents: dict[str, bytes] = {}
    sources: Mapping[str, Path | bytes]
    if video := _video(path):
        if not FEWEST <= video_frames <= MAX_PHOTOS:
            raise UserError(f"{video_frames} frames of a video is not in {FEWEST}..{MAX_PHOTOS}.")
        sources = contents = videos.frames(video, video_frames)
    else:
        sources = {each.relative_to(path).as_posix(): each for each in _photos(path)}
        for each in _photos(path):
            picture_files.require_readable(each)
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
    kind = "video" if video else "photos"
    return dataclasses.replace(
        capture.gather(path, kind, video or path, placed, left_out, contents),
        points=points,
        cameras_were_estimated=True,
        seconds_to_locate=seconds,
    )


def _photos(folder: Path) -> list[Path]:
    inner = [p for p in files.subfolders(folder) if p.name.lower() in picture_files.PICTURE_FOLDERS]
    return max(map(picture_files.pictures_in, [folder, *inner]), key=len)


def _video(path: Path) -> Path | None:
    if path.is_file():
        return path if path.suffix.lower() in videos.SUFFIXES else None
    paths = files.children(path, videos.SUFFIXES) if len(_photos(path)) < FEWEST else []
    require(len(paths) < 2, f"{path} holds {len(paths)} videos. Name one.")
    return paths[0] if paths else None


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises photos or a video, as one scene."""
    if not (kind := recognise(root)):
        return None
    source = CaptureScenes([partial(read, root)])  # One, so that they are placed once.
    return SceneCollection(root, kind, {"train": lambda _: source}, False)
