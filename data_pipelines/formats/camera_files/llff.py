"""LLFF's `poses_bounds.npy`: a row for each picture, in the order of the pictures' names."""

from pathlib import Path

import numpy as np

from data_pipelines.formats.camera_files import picture_files, values
from data_pipelines.formats.camera_files.posed_picture import (
    IN_SIDES,
    Calibration,
    PosedPicture,
    is_rotation,
    require_few,
)
from run_harness.errors import reading, require

NAME = "llff"


def find(folder: Path) -> list[Path]:
    """Lists the file."""
    return [path] if (path := folder / "poses_bounds.npy").is_file() else []


def read(path: Path) -> list[PosedPicture]:
    """A row is a 3×5 matrix and two depths. Its columns are down, right, back, position, lens."""
    with reading(path, "LLFF's poses"):
        rows = np.asarray(np.load(path), float)
    require(
        rows.shape[1:] == (17,) and np.isfinite(rows).all(),
        f"{path} must have a row of 17 numbers for each picture. It has the shape {rows.shape}.",
    )
    require_few(len(rows), path)
    entries = []
    for number, name in enumerate(picture_files.in_order(path, len(rows))):
        where, matrix = f"{path}, row {number + 1}", rows[number, :15].reshape(3, 5)
        pose = matrix[:, [1, 0, 2, 3]] * [1, -1, 1, 1]
        require(is_rotation(pose[:, :3]), f"{where} does not start with a rotation.")
        height, width, focal = (values.positive(each, "the lens", where) for each in matrix[:, 4])
        intrinsics = np.array([focal / width, focal / height, 0.5, 0.5])
        lens = Calibration(intrinsics, IN_SIDES, size=(height, width))
        entries.append(PosedPicture(name, pose, lens, where))
    return entries
