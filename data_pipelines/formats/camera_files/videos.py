"""Picks sharp frames, evenly spread, out of a video."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from run_harness.errors import reading, require

SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".3gp")

_JUDGED = 4  # Frames of each stretch whose sharpness is measured.


def frames(path: Path, count: int) -> dict[str, bytes]:
    """Returns JPEG files of up to `count` frames, upright, and named by their numbers from 0."""
    with reading(path, "a video"):
        total = _length(path)
        stride = max(total // (count * _JUDGED), 1)
        chosen: dict[int, tuple[float, int, bytes]] = {}
        for number, frame in enumerate(_decoded(path)):
            if number % stride:
                continue
            stretch, sharpness = min(number * count // total, count - 1), _sharpness(frame)
            if stretch not in chosen or sharpness > chosen[stretch][0]:
                chosen[stretch] = sharpness, number, _jpeg(frame)
    return {f"frame_{number:06}.jpg": content for _, number, content in chosen.values()}


def _length(path: Path) -> int:
    """Counts the packets, since not every container states how many frames it has."""
    import av

    with av.open(str(path.absolute())) as container:
        require(container.streams.video, f"{path} has no pictures, only sound or data.")
        return max(sum(packet.size > 0 for packet in container.demux(video=0)), 1)


def _decoded(path: Path) -> Iterator[Any]:
    import av

    with av.open(str(path.absolute())) as container:
        container.streams.video[0].thread_type = "AUTO"
        for frame in container.decode(video=0):
            require(
                frame.width * frame.height <= images.MAX_PIXELS,
                f"{path} has frames of more than {images.MAX_PIXELS:,} pixels. Scale it down.",
            )
            yield frame


def _sharpness(frame: Any) -> float:
    grey = frame.to_ndarray(format="gray").astype(np.int16)
    return float(sum(np.square(np.diff(grey, axis=a), dtype=np.float32).mean() for a in (0, 1)))


def _jpeg(frame: Any) -> bytes:
    buffer = io.BytesIO()
    frame.to_image().rotate(frame.rotation, expand=True).save(buffer, "JPEG", quality=95)
    return buffer.getvalue()
