"""Intrinsics as OpenCV defines them, and the small files in which RGB-D tools keep them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.cameras import distortions
from data_pipelines.cameras.distortions import PINHOLE, Distortion
from data_pipelines.formats.camera_files import values
from data_pipelines.formats.camera_files.posed_picture import IN_PIXELS, IN_SIDES, Calibration
from run_harness.errors import UserError, reading, require
from run_harness.storage import files

_FILE = re.compile(r"(.*(calib|intrinsic|cam).*|k|tum\d?|settings)\.(txt|json|ya?ml)", re.I)
_EIGHT = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_MATRICES = ("k", "cam_k", "camera_matrix", "intrinsic_matrix", "intrinsics")
_COEFFICIENTS = ("d", "distortion", "distortion_coefficients", "distortion_coeffs", "dist_coeffs")
_DEPTH_UNITS = ("depthmapfactor", "depth_factor", "png_depth_scale", "depth_scale")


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
    return of(_in_matrix(matrix, name, where), where)


def find(folder: Path) -> list[Path]:
    """Lists the files that are named like a calibration, those of a depth camera last."""
    named = [path for path in files.children(folder) if _FILE.fullmatch(path.name)]
    named = [path for path in named if not re.search("traj|pose|extrinsic", path.name, re.I)]
    return sorted(named, key=lambda path: ("depth" in path.name.lower(), len(path.name)))


def read(path: Path) -> Calibration:
    """Reads bare numbers from a text file, or named ones from any."""
    if path.suffix.lower() == ".json":
        return _named(dict(_flat(files.read_json(path))), path)
    text = [line for _, line in values.lines(path) if line]
    if path.suffix.lower() != ".txt":
        return _named(dict(_flat(_yaml(path))), path)
    if pairs := re.findall(r"\b([a-z][\w.]*)\s*[:=]\s*([^\s,;]+)", "\n".join(text), re.I):
        return _named(dict(_flat(dict(pairs))), path)
    cells = [cell for line in text for cell in re.findall(r"[^\s,;\[\]]+", line.partition("#")[0])]
    given = values.numbers(cells, "fx fy cx cy", path).tolist()
    if len(given) in (9, 16) and not given[1]:
        return from_matrix(given, "the matrix", path)
    require(
        len(given) in (4, 8, 9, 12),
        f"{path} has {len(given)} numbers. Give fx fy cx cy, then k1 k2 p1 p2 k3 if there are any.",
    )
    return of(given[:4], path, _distortion("", given[4:], path))


def _yaml(path: Path) -> Any:
    import yaml

    with reading(path, "YAML"):  # OpenCV writes a first line and tags that are its own.
        return yaml.load(re.sub(r"^%YAML.*", "", path.read_text("utf-8-sig")), yaml.BaseLoader)


def _flat(content: Any) -> Iterator[tuple[str, Any]]:
    """Every entry at any depth, by its last name. Of two cameras, the first prevails."""
    for key, value in reversed(content.items()) if isinstance(content, dict) else ():
        if isinstance(value, dict) and "data" not in value:
            yield from _flat(value)
        else:
            name = key.lower().rpartition(".")[2]
            yield name, value["data"] if isinstance(value, dict) else value


def _named(entries: Mapping[str, Any], path: Path) -> Calibration:
    def first(*names: str) -> Any:
        return next((entries[name] for name in names if entries.get(name) is not None), None)

    if "fx" in entries:
        four = [entries["fx"], first("fy", "fx"), first("cx", "ppx"), first("cy", "ppy")]
    else:
        require(first(*_MATRICES), f"{path} has neither fx, fy, cx and cy nor a camera_matrix.")
        four = _in_matrix(first(*_MATRICES), "the camera matrix", path)
    listed = first(*_COEFFICIENTS, "coeffs")
    model = str(first("distortion_model", "type", "model") or "")
    names = ("k1", "k2", "k3", "k4") if _is_fisheye(model) else _EIGHT
    given = [entries.get(name, 0) for name in names] if listed is None else listed
    distortion = _distortion(model, values.numbers(given, "the distortion", path).tolist(), path)
    size, sides = None, [first(side, f"image_{side}", side[0]) for side in ("height", "width")]
    if all(sides):
        height, width = (values.positive(side, "the picture's size", path) for side in sides)
        size = height, width
    calibration = of(four, path, distortion, size)
    if unit := first(*_DEPTH_UNITS):  # Some give metres for each step, and some steps in a metre.
        unit = values.positive(unit, "the depth's scale", path)
        return calibration._replace(depth_scale=min(unit, 1 / unit))
    return calibration


def _in_matrix(matrix: Any, name: str, where: object) -> list[float]:
    given = values.numbers(matrix, name, where, 9, 16, 4)
    if len(given) == 4:
        return given.tolist()
    k = given.reshape((3, 3) if len(given) == 9 else (4, 4))
    k = k.T if k[2, 0] else k  # Open3D writes it column by column.
    is_triangular = np.allclose(k[[1, 2, 2, 2], [0, 0, 1, 2]], [0, 0, 0, 1])
    require(is_triangular, f"{where}: {name} must be fx 0 cx, 0 fy cy, 0 0 1.")
    require(
        abs(k[0, 1]) <= 1e-3 * abs(k[0, 0]),
        f"{where}: {name} has skew, which a pinhole camera lacks. Undistort the pictures first.",
    )
    return k[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()


def _is_fisheye(model: str) -> bool:
    return bool(re.search("fisheye|equidistant|kannala", model, re.I))


def _distortion(model: str, given: list[float], path: Path) -> Distortion:
    if _is_fisheye(model):
        return distortions.fisheye(given)
    known = re.search("^$|pinhole|plumb|rational|radtan|opencv|rectified|^brown", model, re.I)
    if any(given) and (not known or len(given) > 8):
        raise UserError(f"{path} has an unknown lens: {model or given}. Undistort the pictures.")
    return distortions.rational([*given, *[0] * 8][:8])
