"""Intrinsics and distortion as OpenCV defines them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from data_pipelines.cameras import distortions
from data_pipelines.cameras.distortions import PINHOLE, Distortion
from data_pipelines.formats.camera_files import values
from data_pipelines.formats.camera_files.posed_picture import IN_PIXELS, IN_SIDES, Calibration
from run_harness.errors import UserError, require

_PERSPECTIVE = (
    r"|pinhole|perspective|opencv|plumbbob|rational(polynomial)?|radtan|radialtangential|"
    r"brown(conrady)?|rectified|none"
)
_LARGEST_TANGENTIAL = 0.05  # Real lenses have about a tenth of this.


def of(
    four: Sequence[Any],
    where: object,
    distortion: Distortion = PINHOLE,
    size: tuple[float, float] | None = None,
) -> Calibration:
    """From fx, fy, cx and cy. OpenCV has the first pixel's centre at 0, and we at 0.5."""
    focal = [values.positive(each, "the focal length", where) for each in four[:2]]
    centre = [values.number(each, "the principal point", where) + 0.5 for each in four[2:]]
    intrinsics = np.divide([*focal, *centre], size[::-1] * 2 if size else 1)
    return Calibration(intrinsics, IN_SIDES if size else IN_PIXELS, distortion, size)


def from_matrix(matrix: Any, name: str, where: object) -> Calibration:
    """From a 3×3 matrix."""
    return of(in_matrix(matrix, name, where), where)


def in_matrix(matrix: Any, name: str, where: object) -> list[float]:
    """fx, fy, cx and cy: from those four, or from a 3×3, 3×4 or 4×4 matrix."""
    given = values.numbers(matrix, name, where, 9, 12, 16, 4)
    if len(given) == 4:
        return given.tolist()
    k = given.reshape(-1, 3 if len(given) == 9 else 4)[:3, :3]
    k = k.T if abs(k[2, 0]) > 1e-8 else k  # Open3D writes it column by column.
    is_triangular = np.allclose(k[[1, 2, 2, 2], [0, 0, 1, 2]], [0, 0, 0, 1])
    require(is_triangular, f"{where}: {name} must be fx 0 cx, 0 fy cy, 0 0 1.")
    require_no_skew(k[0, 1], k[0, 0], name, where)
    return k[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()


def require_no_skew(skew: float, fx: float, name: str, where: object) -> None:
    """Allows what moves no pixel by more than a thousandth of the picture's height."""
    require(
        abs(skew) <= 1e-3 * abs(fx),
        f"{where}: {name} has skew, which a pinhole camera lacks. Undistort the pictures first.",
    )


def is_fisheye(model: str) -> bool:
    """Tells whether this is one of the names of OpenCV's fisheye model."""
    return bool(re.fullmatch(r"(opencv)?fisheye|equi(distant)?|kannalabrandt[48]?|kb4", model))


def distortion(model: str, given: list[float], where: object) -> Distortion:
    """From coefficients in OpenCV's order. The model is in lower case, without punctuation."""
    if is_fisheye(model):
        require(not any(given[4:]), f"{where}: a fisheye lens has 4 coefficients, k1 to k4.")
        return distortions.fisheye(given[:4])
    if not any(given) and (re.fullmatch(_PERSPECTIVE, model) or "brown" in model):
        return PINHOLE
    if not re.fullmatch(_PERSPECTIVE, model):
        raise UserError(f"{where} has the unknown lens {model}. Undistort the pictures first.")
    require(
        len(given) in (4, 5, 8, 12, 14),
        f"{where} has {len(given)} distortion coefficients. Give k1 k2 p1 p2 k3, as OpenCV does.",
    )
    require(
        not any(given[8:]),
        f"{where} has a thin-prism or tilted lens, which is not read. Undistort the pictures.",
    )
    require(
        max(map(abs, given[2:4])) <= _LARGEST_TANGENTIAL and (any(given[5:]) or abs(given[0]) < 5),
        f"{where}: {given[:4]} is implausible as the distortion k1 k2 p1 p2. Give that order, or "
        "state the distortion_model of a fisheye.",
    )
    return distortions.rational([*given, *[0] * 8][:8])
