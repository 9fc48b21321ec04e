"""A plain folder of photos, or a video, whose cameras COLMAP has to find."""

import dataclasses
import io
import json
import logging
import math
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PIL import ExifTags, Image

from data_pipelines import images
from data_pipelines.captures import capture
from data_pipelines.captures.as_scenes import CaptureScenes
from data_pipelines.captures.capture import Capture
from data_pipelines.formats.camera_files import colmap, colmap_worker, picture_files, videos
from data_pipelines.formats.camera_files.posed_picture import PosedPicture
from data_pipelines.scenes.collections import SceneCollection
from run_harness.errors import UserError, require
from run_harness.storage import files

MAX_PHOTOS = 1000
VIDEO_FRAMES = 40

_LOG = logging.getLogger(__name__)
_FEWEST = 3
_LONGEST_SIDE = 1024  # Of the copies in which features are found.
_FILM_DIAGONAL = math.hypot(36, 24)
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
    contents: dict[str, bytes] = {}
    sources: Mapping[str, Path | bytes]
    if video := _video(path):
        if not _FEWEST <= video_frames <= MAX_PHOTOS:
            raise UserError(f"{video_frames} frames of a video is not in {_FEWEST}..{MAX_PHOTOS}.")
        sources = contents = videos.frames(video, video_frames)
    else:
        sources = {each.relative_to(path).as_posix(): each for each in _photos(path)}
        for each in _photos(path):
            picture_files.require_readable(each)
    require(
        len(sources) >= _FEWEST,
        f"{path} has no camera file, and too few pictures ({len(sources)}) to find any. {_ADVICE}",
    )
    require(
        len(sources) <= MAX_PHOTOS,
        f"{path} has no camera file, and more than {MAX_PHOTOS:,} pictures to place. Keep fewer.",
    )
    _LOG.info("%s has no camera file. Finding the cameras of %d pictures.", path, len(sources))
    with tempfile.TemporaryDirectory() as work:
        copies, left_out = _prepare(Path(work), sources)
        model = _reconstruct(Path(work), path) if len(copies) >= _FEWEST else []
    entries = {}
    for entry in model:
        file = copies[entry.file]
        lens = entry.calibration._replace(size=None)
        entries[file] = dataclasses.replace(entry, file=file, named_by=str(path), calibration=lens)
    require(
        len(entries) >= _FEWEST,
        f"{path} has no camera file, and its {len(sources)} pictures share too little for "
        f"cameras to be found. {_ADVICE}",
    )
    left_out |= {name: "could not be placed" for name in copies.values() if name not in entries}
    placed = [entries[name] for name in sources if name in entries]
    kind = "video" if video else "photos"
    return capture.gather(path, kind, video or path, placed, left_out, contents)


def _photos(folder: Path) -> list[Path]:
    inner = [p for p in files.subfolders(folder) if p.name.lower() in picture_files.PICTURE_FOLDERS]
    return max(map(picture_files.pictures_in, [folder, *inner]), key=len)


def _video(path: Path) -> Path | None:
    if path.is_file():
        return path if path.suffix.lower() in videos.SUFFIXES else None
    paths = files.children(path, videos.SUFFIXES) if len(_photos(path)) < _FEWEST else []
    require(len(paths) < 2, f"{path} holds {len(paths)} videos. Name one.")
    return paths[0] if paths else None


def _prepare(
    work: Path, sources: Mapping[str, Path | bytes]
) -> tuple[dict[str, str], dict[str, str]]:
    """Writes small grey copies. Returns each one's original, and those that are unreadable."""
    copies, unreadable = {}, {}
    groups: dict[tuple, int] = {}
    cameras = {}
    for number, (name, source) in enumerate(sources.items()):
        try:
            grey = Image.fromarray(images.flatten(images.read(source, upright=False))).convert("L")
        except UserError:
            unreadable[name] = "not a readable picture"
            continue
        maker, lens, equivalent = _exif(source)
        group = groups.setdefault((grey.size, maker, lens, equivalent), len(groups))
        factor = min(_LONGEST_SIDE / max(grey.size), 1)
        width, height = (max(round(side * factor), 1) for side in grey.size)
        focal = equivalent * math.hypot(width, height) / _FILM_DIAGONAL
        cameras[f"{group:04}"] = [focal, width / 2, height / 2, 0] if focal else None
        copies[copy := f"{group:04}/{number:04}.png"] = name
        (work / "images" / copy).parent.mkdir(parents=True, exist_ok=True)
        small = grey.resize((width, height), Image.Resampling.LANCZOS)
        small.save(work / "images" / copy, compress_level=1)
    (work / "groups.json").write_text(json.dumps(cameras))
    return copies, unreadable


def _exif(source: Path | bytes) -> tuple[str, str, int]:
    """The camera's model, its focal length, and that in terms of 35 mm film, or 0."""
    with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
        tags = {**image.getexif(), **image.getexif().get_ifd(ExifTags.IFD.Exif)}
    equivalent = tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    model, focal = (str(tags.get(tag)) for tag in (ExifTags.Base.Model, ExifTags.Base.FocalLength))
    return model, focal, equivalent if isinstance(equivalent, int) else 0


def _reconstruct(work: Path, name: Path) -> list[PosedPicture]:
    command = [sys.executable, "-P", colmap_worker.__file__, str(work)]
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        cause = (ended.stderr.strip().splitlines() or [f"status {ended.returncode}"])[-1][:200]
        raise UserError(
            f"COLMAP failed on {name} ({cause}). Give the cameras in a transforms.json."
        )
    return [entry for path in colmap.find(work) for entry in colmap.read(path)]


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises photos or a video, as one scene."""
    if not (kind := recognise(root)):
        return None
    source = CaptureScenes([partial(read, root)])  # One, so that they are placed once.
    return SceneCollection(root, kind, {"train": lambda _: source}, False)
