"""Picks sharp frames, evenly spread, out of a video."""

import contextlib
import io
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from data_pipelines import colors, images
from run_harness.errors import reading, require

SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".3gp")
FRAMES = 40

_LOG = logging.getLogger(__name__)
_MOST_FRAMES = 1000
_JUDGED = 4  # Frames of each stretch whose sharpness is measured.


class _Frame(NamedTuple):
    """One that is not intact may have been predicted from a damaged one."""

    number: int
    is_intact: bool
    decoded: Any


def name_of(number: int) -> str:
    """The file name that stands for a frame, by its number from 0."""
    return f"frame_{number:06}.jpg"


def frames(path: Path, count: int, as_shown: bool = True) -> dict[str, bytes]:
    """Returns sRGB JPEG files of up to `count` frames, by name.

    Args:
        path: The video.
        count: It is divided into this many stretches.
        as_shown: Applies the pixel aspect, rotation and mirroring, as a player does.
    """
    import av

    require(3 <= count <= _MOST_FRAMES, f"{count} frames of a video is not in 3..{_MOST_FRAMES}.")
    chosen = {}
    with reading(path, "a video"), av.open(str(path.absolute())) as container:
        stream: Any = container.streams.best("video")
        require(stream is not None, f"{path} has no pictures, only sound or data.")
        times = _times(path, stream.index)
        total = max(len(times), 1)
        stride = max(total // (count * _JUDGED), 1)
        judged = (each for each in _decoded(path, stream, times) if each.number % stride == 0)
        stretches = itertools.groupby(judged, lambda f: min(f.number * count // total, count - 1))
        for _, stretch in stretches:
            best = max(stretch, key=lambda each: (each.is_intact, _sharpness(each.decoded)))
            image, buffer = _srgb(best.decoded), io.BytesIO()
            if as_shown:
                image = _shown(image, best.decoded, float(stream.sample_aspect_ratio or 1))
            image.save(buffer, "JPEG", quality=95)
            chosen[name_of(best.number)] = buffer.getvalue()
    require(chosen, f"{path} has no frame that can be decoded. Replace it with an intact copy.")
    return chosen


def _packets(stream: Any) -> Iterator[Any]:
    """Those up to where the file is cut short, and then one that flushes the decoder."""
    import av

    with contextlib.suppress(av.InvalidDataError, av.EOFError):
        yield from (packet for packet in stream.container.demux(stream) if packet.size)
    yield None


def _times(path: Path, index: int) -> list[int | None]:
    """Of the frames that the edit list shows. Not every container states how many there are."""
    import av

    with av.open(str(path.absolute())) as container:
        packets = filter(None, _packets(container.streams[index]))
        return [packet.pts for packet in packets if not packet.is_discard]


def _decoded(path: Path, stream: Any, times: list[int | None]) -> Iterator[_Frame]:
    import av

    known = sorted({time for time in times if time is not None})
    numbers = {time: n for n, time in enumerate(known)} if len(known) == len(times) else {}
    number, damaged, is_intact = -1, 0, True
    stream.thread_type = "AUTO"
    for packet in _packets(stream):
        try:
            decoded = stream.codec_context.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError | LookupError):
                raise
            damaged, is_intact = damaged + 1, False
            continue
        for frame in decoded:
            require(
                frame.width * frame.height <= images.MAX_PIXELS,
                f"{path} has frames of more than {images.MAX_PIXELS:,} pixels. Scale it down.",
            )
            number = max(numbers.get(frame.pts, 0), number + 1)
            damaged += frame.is_corrupt
            is_intact = (is_intact or frame.key_frame) and not frame.is_corrupt
            if not frame.is_corrupt:
                yield _Frame(number, is_intact, frame)
    if damaged:
        _LOG.warning("%s: skipped %d of %d frames (damaged).", path, damaged, len(times))


def _sharpness(frame: Any) -> float:
    grey = frame.to_ndarray(format="gray").astype(np.int16)
    return float(sum(np.square(np.diff(grey, axis=a), dtype=np.float32).mean() for a in (0, 1)))


def _srgb(frame: Any) -> Image.Image:
    space = frame.color_primaries, frame.color_trc
    if not colors.needs_conversion(*space):
        return frame.to_image()
    return Image.fromarray(colors.from_signal(frame.to_ndarray(format="rgb48le"), *space))


def _shown(image: Image.Image, frame: Any, pixel_aspect: float) -> Image.Image:
    size = round(image.width * max(pixel_aspect, 1)), round(image.height / min(pixel_aspect, 1))
    require(
        1 / 4 <= pixel_aspect <= 4, f"A video has pixels of {pixel_aspect:g}:1. Encode it again."
    )
    image = image.resize(size, Image.Resampling.LANCZOS)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    # It takes the stored x, y to a x + c y, b x + d y.
    (a, b), (c, d) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(b) > abs(a):
        image, a, d = image.transpose(Image.Transpose.TRANSPOSE), c, b
    image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if a < 0 else image
    return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if d < 0 else image
