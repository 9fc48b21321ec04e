"""A recording of Stray Scanner: `rgb.mp4`, with a row of `odometry.csv` for each frame."""

import math
from pathlib import Path

import numpy as np

from data_pipelines.formats import tables
from data_pipelines.formats.camera_files import calibration, calibration_files, values, videos
from data_pipelines.formats.camera_files.posed_picture import PosedPicture, from_opencv
from run_harness.errors import require

NAME = "stray"
METRES_PER_UNIT = 1.0
VIDEO = "rgb.mp4"

_POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
_LENS = ("fx", "fy", "cx", "cy")


def find(folder: Path) -> list[Path]:
    """Lists the odometry, if the video is beside it."""
    path = folder / "odometry.csv"
    return [path] if path.is_file() and (folder / VIDEO).is_file() else []


def read(path: Path) -> list[PosedPicture]:
    """Reads every frame that has a pose. Later versions give each its own intrinsics."""
    from scipy.spatial.transform import Rotation

    folder, shared, entries = path.parent, None, []
    for place, (where, row) in enumerate(tables.rows(path, _POSE)):
        if all(row[name].lower() == "nan" for name in _POSE):
            continue
        pose = np.array([values.number(values.decimal(row[name]), name, where) for name in _POSE])
        is_unit = math.isclose(np.linalg.norm(pose[3:]), 1, abs_tol=0.02)
        require(is_unit, f"{where}: qx, qy, qz and qw are not a unit quaternion.")
        if all(row.get(name) for name in _LENS):
            lens = calibration.of([values.decimal(row[name]) for name in _LENS], where)
        else:
            lens = shared = shared or calibration_files.read([folder / "camera_matrix.csv"])
        number = int(values.number(values.decimal(row.get("frame", place)), "frame", where))
        depths = [f"depth/{number:06}{suffix}" for suffix in (".png", ".npy")]
        confidence = f"confidence/{number:06}.png"
        entry = PosedPicture(
            videos.name_of(number),
            from_opencv(Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]),
            lens._replace(must_be_centred=True),
            where,
            depth=next((name for name in depths if (folder / name).is_file()), None),
            depth_scale=1e-3,
            confidence=confidence if (folder / confidence).is_file() else None,
        )
        entries.append(entry)
    require(entries, f"{path} has no poses. Name {folder / VIDEO}, to have the cameras found.")
    return entries
