"""Polycam's raw export: `keyframes`, with a camera file for each picture, in ARKit's frame."""

from pathlib import Path

import numpy as np

from data_pipelines.formats.camera_files import values
from data_pipelines.formats.camera_files.posed_picture import (
    IN_SIDES,
    Calibration,
    PosedPicture,
    is_rotation,
    require_few,
)
from run_harness.errors import require
from run_harness.storage import files

NAME = "polycam"
METRES_PER_UNIT = 1.0


def find(folder: Path) -> list[Path]:
    """Lists the folder of cameras: the optimised ones, if their undistorted pictures are there."""
    if folder.parent.name == "keyframes" and folder.name in ("cameras", "corrected_cameras"):
        return [folder]
    keyframes = folder if folder.name == "keyframes" else folder / "keyframes"
    corrected = keyframes / "corrected_cameras"
    paths = [corrected] if (keyframes / "corrected_images").is_dir() else []
    paths.append(keyframes / "cameras")
    return [path for path in paths if path.is_dir() and files.children(path, [".json"])][:1]


def read(path: Path) -> list[PosedPicture]:
    """Reads a folder of cameras. The files are named from the folder round `keyframes`."""
    listed = files.children(path, [".json"])
    require_few(len(listed), path)
    pictures = path.name.replace("cameras", "images")
    has_depth = (path.parent / "depth").is_dir()
    entries = []
    for file in listed:
        stated, confidence = files.read_json(file), f"confidence/{file.stem}.png"
        keys = [f"t_{row}{column}" for row in range(3) for column in range(4)]
        pose = np.reshape([values.number(stated.get(key), key, file) for key in keys], (3, 4))
        require(is_rotation(pose[:, :3]), f"{file}: t_00 to t_22 are not a rotation.")
        fx, fy, width, height = (
            values.positive(stated.get(key), key, file) for key in ("fx", "fy", "width", "height")
        )
        cx, cy = (values.number(stated.get(key), key, file) for key in ("cx", "cy"))
        intrinsics = np.divide([fx, fy, cx, cy], [width, height] * 2)
        entry = PosedPicture(
            f"keyframes/{pictures}/{file.stem}",
            pose,
            Calibration(intrinsics, IN_SIDES, size=(height, width)),
            str(file),
            depth=f"keyframes/depth/{file.stem}.png" if has_depth else None,
            depth_scale=1e-3,
            confidence=f"keyframes/{confidence}" if (path.parent / confidence).is_file() else None,
        )
        entries.append(entry)
    return entries
