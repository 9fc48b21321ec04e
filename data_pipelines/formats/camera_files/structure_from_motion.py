"""Finds the cameras of pictures, by running COLMAP on small grey copies of them."""

import contextlib
import dataclasses
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image
from tqdm import tqdm

from data_pipelines import images
from data_pipelines.formats.camera_files import colmap, colmap_worker
from data_pipelines.formats.camera_files.posed_picture import PosedPicture
from run_harness.errors import UserError

FEWEST = 3

_LONGEST_SIDE = 1024  # Of the copies in which features are found.
_FILM_DIAGONAL = math.hypot(36, 24)
_MOST_THREADS = 8  # Each holds an image pyramid.


class Model(NamedTuple):
    """The pictures that were placed, the sparse points, and why each other picture was not."""

    placed: list[PosedPicture]
    points: np.ndarray | None
    left_out: dict[str, str]


def reconstruct(sources: Mapping[str, Path | bytes], origin: Path) -> Model:
    """Places as many of the named pictures as it can, in a frame and unit that mean nothing."""
    # The worker starts first, because it is what removes the folder if this process is killed.
    with tempfile.TemporaryDirectory() as name, _start(work := Path(name)) as worker:
        copies, left_out, job = _prepare(work, sources)
        if len(copies) >= FEWEST and not _follow(worker, job, len(copies)):
            lines = (work / "log.txt").read_text(errors="replace").strip().splitlines()
            cause = (lines or [f"status {worker.wait()}"])[-1][:200]
            raise UserError(
                f"COLMAP failed on {origin} ({cause}). Give the cameras in a transforms.json."
            )
        model = next(iter(colmap.find(work)), None)
        entries, points = (colmap.read(model), colmap.points(model)) if model else ([], None)
    placed = {
        copies[entry.file]: dataclasses.replace(
            entry,
            file=copies[entry.file],
            named_by=str(origin),
            calibration=entry.calibration._replace(size=None),
        )
        for entry in entries
    }
    left_out |= {name: "could not be placed" for name in copies.values() if name not in placed}
    return Model([placed[name] for name in sources if name in placed], points, left_out)


def _start(work: Path) -> subprocess.Popen[str]:
    with (work / "log.txt").open("w") as log:
        return subprocess.Popen(
            [sys.executable, "-P", colmap_worker.__file__, str(work)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | {"GLOG_log_dir": str(work)},
            start_new_session=True,  # So it outlives a kill of the process group, to tidy up.
        )


def _follow(worker: subprocess.Popen[str], job: Mapping[str, Any], count: int) -> bool:
    """Hands over the job and shows its progress. Tells whether it was done."""
    assert worker.stdin and worker.stdout
    with contextlib.suppress(BrokenPipeError):
        os.write(worker.stdin.fileno(), f"{json.dumps(job)}\n".encode())
    shape = "Finding cameras{postfix}: {n}/{total} pictures [{elapsed}]"
    with tqdm(total=count, bar_format=shape, delay=2, miniters=0, leave=False) as bar:
        for stage, passed in map(str.split, worker.stdout):
            if stage == "done":
                return True
            bar.set_postfix_str(stage, refresh=False)
            bar.update(min(int(passed), count) - bar.n)
    return False


def _prepare(
    work: Path, sources: Mapping[str, Path | bytes]
) -> tuple[dict[str, str], dict[str, str], dict[str, Any]]:
    """Writes the copies. Returns each one's original, the unreadable pictures, and the job."""
    import joblib

    copies, unreadable, cameras, longest = {}, {}, {}, 0
    groups: dict[tuple, int] = {}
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
        longest = max(longest, width, height)
        copies[copy := f"{group:04}/{number:04}.png"] = name
        (work / "images" / copy).parent.mkdir(parents=True, exist_ok=True)
        small = grey.resize((width, height), Image.Resampling.LANCZOS)
        small.save(work / "images" / copy, compress_level=1)
    threads = min(joblib.cpu_count(), _MOST_THREADS)
    return copies, unreadable, {"groups": cameras, "longest_side": longest, "threads": threads}


def _exif(source: Path | bytes) -> tuple[str, str, int]:
    """The camera's model, its focal length, and that in terms of 35 mm film, or 0."""
    tags = images.exif(source)
    equivalent = tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    model, focal = (str(tags.get(tag)) for tag in (ExifTags.Base.Model, ExifTags.Base.FocalLength))
    return model, focal, equivalent if isinstance(equivalent, int) else 0
