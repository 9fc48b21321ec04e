"""binvox files: a text header, then (value, run length) bytes in [x, z, y] order."""

import dataclasses
from pathlib import Path

import numpy as np

from data_pipelines.shapes.shape import MAX_RESOLUTION
from run_harness.errors import reading, require


@dataclasses.dataclass(frozen=True)
class Binvox:
    """A boolean [x, y, z] grid over the cube that runs from `translate` for `scale`."""

    grid: np.ndarray
    translate: tuple[float, ...] = (-0.5, -0.5, -0.5)
    scale: float = 1.0


def read(path: Path) -> Binvox:
    """Reads version 1 or 2. Any value above 0 is occupied."""
    with reading(path, "a binvox file"), path.open("rb") as file:
        if not file.readline(64).startswith(b"#binvox"):
            raise ValueError("it does not start with #binvox")
        header = {}
        while (words := file.readline(1024).split()) != [b"data"]:
            header[words[0].decode("latin-1")] = words[1:]
        size, *others = map(int, header["dim"])
        require(
            others == [size, size] and 0 < size <= MAX_RESOLUTION,
            f"{path} claims a grid of {[size, *others]}. It must be a cube of "
            f"{MAX_RESOLUTION} or less.",
        )
        values, runs = np.frombuffer(file.read(4 * size**3), np.uint8).reshape(-1, 2).T
        if runs.sum(dtype=np.int64) != size**3:
            raise ValueError(f"it has {runs.sum(dtype=np.int64)} of {size**3} voxels")
        x, y, z = map(float, header.get("translate", (0, 0, 0)))
        (scale,) = map(float, header.get("scale", (1,)))
        if not 0 < scale < np.inf:
            raise ValueError(f"its scale is {scale}")
    grid = np.repeat(values > 0, runs).reshape(size, size, size).transpose(0, 2, 1)
    return Binvox(grid, (x, y, z), scale)


def write(path: Path, content: Binvox) -> None:
    """Writes version 1."""
    flat, size = content.grid.transpose(0, 2, 1).ravel(), len(content.grid)
    changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    starts = np.union1d(changes, np.arange(0, flat.size, 255))  # A run is at most 255 long.
    pairs = np.column_stack([flat[starts], np.diff(starts, append=flat.size)]).astype(np.uint8)
    place = " ".join(map(str, content.translate))
    header = f"#binvox 1\ndim {size} {size} {size}\ntranslate {place}\nscale {content.scale}\n"
    path.write_bytes(header.encode() + b"data\n" + pairs.tobytes())
