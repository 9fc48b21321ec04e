"""The intrinsics and lenses of `transforms.json`, in nerfstudio's and instant-ngp's spellings."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from data_pipelines.cameras import distortions
from data_pipelines.cameras.distortions import Distortion, Panorama
from data_pipelines.formats.camera_files import values
from data_pipelines.formats.camera_files.posed_picture import IN_SIDES, Calibration
from run_harness.errors import UserError, require

Entry = Mapping[str, Any]

_FOCAL = {axis: (f"fl_{axis}", f"{axis}_fov", f"camera_angle_{axis}") for axis in "xy"}
_COEFFICIENTS = ("k1", "k2", "k3", "k4", "p1", "p2")  # The order of `distortion_params`.
_UNORDERED = ("distortion", "dist_coeffs", "distortion_coeffs", "distortion_coefficients")
_MODEL_KEYS = ("camera_model", "camera_type", "projection_type")
# instant-ngp's switches. Its "equirectangular" is not nerfstudio's, which it calls "latlong".
_SWITCHES = {
    "latlong": "EQUIRECTANGULAR",
    "equirectangular": "EQUAL_AREA",
    "orthographic": "ORTHOGRAPHIC",
    "is_fisheye": "FISHEYE",
}
_PERSPECTIVE = r"(SIMPLE_)?(PINHOLE|RADIAL)|OPENCV|PERSP(ECTIVE)?|BROWN"
_FISHEYE = r"(OPENCV_|SIMPLE_|(SIMPLE_)?RADIAL_|THIN_PRISM_)?FISHEYE"


def merged(top: Entry, frame: Entry) -> dict[str, Any]:
    """A frame's entries over the file's. What a frame states anew, it states in full."""
    hidden: list[str] = []
    if any(top.keys() & keys and frame.keys() & keys for keys in _FOCAL.values()):
        hidden += [*_FOCAL["x"], *_FOCAL["y"]]
    if frame.keys() & _COEFFICIENTS:
        hidden.append("distortion_params")
    if frame.keys() & _MODEL_KEYS:
        hidden += [*_MODEL_KEYS, *_SWITCHES]
    return {key: value for key, value in top.items() if key not in hidden} | dict(frame)


def read(entry: Entry, where: str) -> Calibration:
    """Reads a frame's lens, and refuses by name one that has no single viewpoint."""
    model = _model(entry)
    height, width = (
        values.positive(entry[key], key, where) if entry.get(key) else 0 for key in "hw"
    )
    if model in ("EQUIRECTANGULAR", "SPHERICAL", "LATLONG", "EQUAL_AREA"):
        return _panorama(entry, model, width, where)
    if "ftheta_p0" in entry:
        terms = [values.number(entry.get(f"ftheta_p{n}"), f"ftheta_p{n}", where) for n in range(5)]
        pixels = 1 / values.positive(terms[1], "ftheta_p1", where)
        distortion = distortions.f_theta([term * pixels**n for n, term in enumerate(terms)])
        focal = [(pixels, "pixels")] * 2
    else:
        distortion = _distortion(entry, model, where)
        focal = _focal_lengths(entry, where)
    centre = [
        (values.number(entry[key], key, where), "pixels") if key in entry else (math.nan, "width")
        for key in ("cx", "cy")
    ]
    # Pixels become fractions of the stated size, since the pictures may have been scaled down.
    across = (width, "width") if width else (height, "height") if height else (1, "pixels")
    down = (height, "height") if height else across
    measures = [
        (value / side, side_unit) if unit == "pixels" else (value, unit)
        for (value, unit), (side, side_unit) in zip(focal + centre, [across, down] * 2, strict=True)
    ]
    intrinsics, units = zip(*measures, strict=True)
    size = (height, width) if height and width else None
    return Calibration(np.array(intrinsics), units, distortion, size)


def _model(entry: Entry) -> str:
    stated = next((str(entry[key]) for key in _MODEL_KEYS if entry.get(key)), "PINHOLE")
    stated = re.sub(r"[ -]", "_", stated.strip().upper()).removeprefix("CAMERATYPE.")
    for key, model in _SWITCHES.items():
        is_on = str(entry.get(key, False)).lower() not in ("false", "0", "0.0")
        if is_on and (key != "is_fisheye" or re.fullmatch(_PERSPECTIVE, stated)):
            return "EQUIRECTANGULAR" if model == "EQUAL_AREA" and stated == key.upper() else model
    return stated


def _panorama(entry: Entry, model: str, width: float, where: str) -> Calibration:
    if model == "EQUIRECTANGULAR" and "latlong" not in entry and width and "fl_x" in entry:
        span = 180 * width / values.positive(entry["fl_x"], "fl_x", where)
        require(
            abs(span - 360) < 2,
            f"{where}: an equirectangular picture must span 360°, and fl_x gives {span:.0f}°. "
            "Make fl_x half of w.",
        )
    panorama = Panorama(equal_area=model == "EQUAL_AREA")
    return Calibration(panorama.intrinsics, IN_SIDES, panorama, None)


def _distortion(entry: Entry, model: str, where: str) -> Distortion:
    def named(*keys: str) -> list[float]:
        return [values.number(entry.get(key, 0), key, where) for key in keys]

    def listed(count: int, *keys: str) -> list[float]:
        if "distortion_params" not in entry:
            return named(*keys) + [0] * (count - len(keys))
        given = values.numbers(entry["distortion_params"], "distortion_params", where).tolist()
        require(
            len(given) == count or not any(given),
            f"{where}: the distortion_params of a {model} lens must be {count} numbers "
            f"({', '.join(keys)}…), not {len(given)}.",
        )
        return given if any(given) else [0] * count

    for key in entry.keys() & _UNORDERED:
        require(
            not isinstance(entry[key], list) or not values.numbers(entry[key], key, where).any(),
            f"{where}: the order of the lens distortion in {key} is not known. Give it as "
            f"{', '.join(_COEFFICIENTS)}.",
        )
    if re.fullmatch(_PERSPECTIVE, model):
        k = listed(6, *_COEFFICIENTS)
        return distortions.brown(k[:4], k[4:])
    if re.fullmatch(_FISHEYE, model):
        k = listed(6, *_COEFFICIENTS)
        return distortions.fisheye(k[:4], k[4:], named("sx1", "sy1"))
    if model in ("FISHEYE624", "RAD_TAN_THIN_PRISM_FISHEYE"):
        return distortions.fisheye_624(listed(12, "k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2"))
    if model == "FULL_OPENCV":
        return distortions.rational(listed(8, "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"))
    if model == "FOV":
        return distortions.field_of_view(values.number(entry.get("omega"), "omega", where))
    kind = "orthographic, " if model.startswith("ORTHO") else ""
    raise UserError(
        f"{where}: the lens is {model}, which is {kind}not one that can be turned into a pinhole. "
        "Give perspective, fisheye or equirectangular pictures."
    )


def _focal_lengths(entry: Entry, where: str) -> list[tuple[float, str]]:
    """fx and fy with their units. If only one is given, pixels are square."""
    lengths = []
    for (length, degrees, radians), side in zip(_FOCAL.values(), ("width", "height"), strict=True):
        if length in entry:
            lengths.append((values.positive(entry[length], length, where), "pixels"))
        elif degrees in entry:
            angle = values.number(entry[degrees], degrees, where)
            require(1e-6 < angle < 180, f"{where}: {degrees} must be in degrees, from 0 to 180.")
            lengths.append((0.5 / math.tan(math.radians(angle) / 2), side))
        elif radians in entry:
            angle = values.number(entry[radians], radians, where)
            require(1e-8 < angle < math.pi, f"{where}: {radians} must be in radians, from 0 to π.")
            lengths.append((0.5 / math.tan(angle / 2), side))
    require(lengths, f"{where} has neither camera_angle_x nor fl_x, nor any other focal length.")
    return [lengths[0], lengths[-1]]
