"""NeRF's `transforms.json`, as its Blender scenes, instant-ngp and nerfstudio write it."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.cameras import Cameras
from data_pipelines.formats.posed_picture import PosedPicture
from run_harness import files
from run_harness.errors import reading, require

_LOG = logging.getLogger(__name__)
_DISTORTION = ("k1", "k2", "k3", "k4", "p1", "p2")


def read(path: Path) -> list[PosedPicture]:
    """Reads the frames. A frame's own intrinsics override those at the top."""
    top = _lower(files.read_json(path))
    pictures, distorted = [], False
    with reading(path, "a list of frames with cameras"):
        for number, frame in enumerate(top["frames"], 1):
            entry, where = {**top, **_lower(frame)}, f"{path}, frame {number}"
            intrinsics, unit = _intrinsics(entry, where)
            camera = Cameras(_pose(entry["transform_matrix"], where), intrinsics)
            # nerfstudio's `mask_path` marks pixels to ignore, and holds no object ids.
            mask = str(entry["mask"]) if entry.get("mask") else None
            pictures.append(PosedPicture(str(entry["file_path"]), camera, mask, where, unit))
            distorted |= any(abs(float(entry.get(name) or 0)) > 1e-4 for name in _DISTORTION)
            lens = str(entry.get("camera_model", "")).upper()
            distorted |= "FISHEYE" in lens or "EQUIRECT" in lens
    if distorted:
        _LOG.warning("%s has lens distortion, which is ignored. Undistort the pictures.", path)
    return pictures


def _lower(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {name.strip().lower(): value for name, value in entries.items()}


def _pose(matrix: Any, where: str) -> np.ndarray:
    pose = np.array(matrix, np.float64)
    require(pose.shape in ((4, 4), (3, 4)), f"{where}: transform_matrix must be 4 rows of 4.")
    require(np.isfinite(pose).all(), f"{where}: transform_matrix has a value that is not a number.")
    axes = pose[:3, :3] / (np.linalg.norm(pose[:3, :3], axis=0) + 1e-30)
    require(
        np.allclose(axes.T @ axes, np.eye(3), atol=0.02)
        and np.linalg.det(axes) > 0
        and np.allclose(pose[3:, :3], 0, atol=1e-4),
        f"{where}: transform_matrix is not a camera-to-world rotation and position, row by row.",
    )
    return np.column_stack([axes, pose[:3, 3]])


def _intrinsics(entry: Mapping[str, Any], where: str) -> tuple[np.ndarray, str]:
    """Returns fx, fy, cx and cy with their `focal_unit`. NaN stands for the picture's middle."""
    if "fl_x" in entry:
        given = [entry["fl_x"], entry.get("fl_y", entry["fl_x"]), entry.get("cx"), entry.get("cy")]
        values, unit = np.array(given, np.float64), "pixels"
        if entry.get("w") and entry.get("h"):  # The pictures may have been scaled down since.
            values, unit = values / np.array([entry["w"], entry["h"]] * 2, np.float64), "sides"
    else:
        require("camera_angle_x" in entry, f"{where} has neither camera_angle_x nor fl_x.")
        angles = [float(entry[key]) for key in ("camera_angle_x", "camera_angle_y") if key in entry]
        require(
            all(0 < angle < math.pi for angle in angles),
            f"{where}: a camera_angle must be in radians, between 0 and π.",
        )
        focal = [0.5 / math.tan(angle / 2) for angle in angles]
        values = np.array([focal[0], focal[-1], math.nan, math.nan])
        unit = "sides" if len(angles) == 2 else "width"
    require(
        (values[:2] > 0).all() and not np.isinf(values).any(),
        f"{where}: the focal length must be a number above 0.",
    )
    return values, unit
