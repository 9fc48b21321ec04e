"""Finds the colour camera in the calibration files of RGB-D tools, or says why it cannot."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.cameras.distortions import Distortion
from data_pipelines.formats.camera_files import calibration, calibration_syntax, values
from data_pipelines.formats.camera_files.calibration_syntax import COLOR, NOT_COLOR, Value, words
from data_pipelines.formats.camera_files.posed_picture import Calibration
from run_harness.errors import UserError, require
from run_harness.storage import files

_FILE = re.compile(
    r"(.*(calib|intrinsic|cam).*|k|tum\d?|settings|sensor)\.(txt|csv|json|ya?ml)", re.I
)
# All names are in lower case, without punctuation.
_MATRIX = re.compile(
    r"(cam)?k|(cam|camera|intrinsics?)(matrix|mat)|(cam|camera)?intrinsics?|mtx|numbers"
)
_COEFFICIENTS = re.compile(r"d|kc|coeffs|dist(ortion)?(coef(f?s?|ficients))?")
_EIGHT = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_LIKE_DISTORTION = re.compile(r".*(distort|coef|radial|tangential).*|[kpsd]\d|sx1|sy1|xi|omega")
_MODELS = ("distortionmodel", "distortiontype", "cameramodel", "modeltype", "model", "type")
_LABELS = ("cameraname", "name", "rostopic", "topic", "frameid", "stream", "sensor")
_SIDES = ("height", "imageheight", "h", "rows"), ("width", "imagewidth", "w", "cols")
_SIZES = ("resolution", "imagesize", "imgsize", "size")
_DEPTH_UNITS = ("depthmapfactor", "depthfactor", "pngdepthscale", "depthscale", "depthunits")
_LEAST_FOCAL = 10  # Pixels.


def find(folder: Path) -> list[Path]:
    """Lists the files that are named like a calibration."""
    named = [path for path in files.children(folder) if _FILE.fullmatch(path.name)]
    return [
        path for path in named if not re.search("traj|pose|extrinsic|truth|time", path.name, re.I)
    ]


def read(paths: Sequence[Path]) -> Calibration:
    """Reads the one colour camera that some files describe."""
    best = max(_fitness(path.stem) for path in paths)
    contents = {p: calibration_syntax.read(p) for p in paths if _fitness(p.stem) == best}
    cameras = [camera for path in contents for camera in _cameras(path, contents[path])]
    shown = ", ".join(map(str, contents))
    require(cameras, f"{shown} has neither fx, fy, cx and cy nor a camera_matrix.")
    best = max(fitness for fitness, _, _ in cameras)
    require(best >= 0, f"{shown} has only a depth or infrared camera. Add the colour camera's.")
    (first, lens), *others = [
        (where, _lens(entries, where)) for fitness, where, entries in cameras if fitness == best
    ]
    for where, other in others:
        height, width = map(round, lens.size or other.size or (1, 1))
        ours, theirs = lens.lens(height, width), other.lens(height, width)
        require(
            np.allclose(ours.intrinsics, theirs.intrinsics, 1e-3)
            and ours.distortion == theirs.distortion,
            f"{first} and {where} give different cameras. Keep only the one that took the "
            "pictures, or put rgb in its name.",
        )
    for path in set(paths) - set(contents):  # Another sensor's file matters only for its unit.
        with contextlib.suppress(UserError):
            contents[path] = calibration_syntax.read(path)
    return lens._replace(depth_scale=_depth_scale(contents), must_be_centred=True)


def _fitness(*names: object) -> int:
    """1 for the name of a colour camera, -1 for that of another kind, and 0 if it does not say."""
    for name in reversed(names):
        text = re.sub(r"depth_to_(?=color|rgb)|rgb_?d(?![a-z])", "", words(str(name)))
        is_color = re.search(COLOR, text)
        is_other = re.search(rf"depth|infra|(^|_)({NOT_COLOR})(_|$)", text)
        if bool(is_color) != bool(is_other):
            return 1 if is_color else -1
    return 0


def _cameras(path: Path, content: list[Value]) -> list[tuple[int, str, dict[str, Any]]]:
    """Each camera's fitness, place and values. A value belongs to the cameras nearest to it."""
    anchors = [each for each in content if each.name == "fx" or _MATRIX.fullmatch(each.name)]
    places = list(dict.fromkeys(each.blocks for each in anchors))
    require(len(places) < 100, f"{path} has {len(places)} cameras. Keep one.")
    cameras = []
    for place in places:
        entries: dict[str, Any] = {}
        for blocks, name, value in sorted(
            content, key=lambda v: (-_shared(v.blocks, place), len(v.blocks))
        ):
            shared = [_shared(blocks, each) for each in (place, *places)]
            is_own = blocks == place or (blocks not in places and shared[0] == max(shared))
            is_outer = blocks == place[: len(blocks)] and blocks not in places
            if (is_own or is_outer) and _fitness(*blocks[shared[0] :]) >= 0:
                entries.setdefault(name, value)
        fitness = _fitness(path.stem, *(entries.get(name, "") for name in _LABELS), *place)
        cameras.append((fitness, ", ".join([str(path), *filter(None, place)]), entries))
    return cameras


def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """How many outer blocks two places have in common."""
    return len(
        list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
    )


def _lens(entries: dict[str, Any], where: str) -> Calibration:
    if "numbers" in entries:
        entries = _bare(entries["numbers"], where)
    fours = [
        calibration.in_matrix(value, "the camera matrix", where)
        for name, value in entries.items()
        if _MATRIX.fullmatch(name)
    ]
    if "fx" in entries:
        names = ("fx",), ("fy", "fx"), ("cx", "ppx", "u0"), ("cy", "ppy", "v0")
        fours.append([values.number(_first(entries, each), each[0], where) for each in names])
    fx, fy, _, _ = four = fours[0]
    require(np.allclose(fours, four, 1e-3), f"{where} gives two camera matrices. Keep one.")
    lens = calibration.of(four, where, _distortion(entries, where), _size(entries, where))
    skew = values.number(_first(entries, ("skew", "s")) or 0, "skew", where)
    calibration.require_no_skew(skew, fx, "the camera", where)
    require(
        max(fx, fy) >= _LEAST_FOCAL,
        f"{where}: the focal length is {fx:g}, as if in fractions or millimetres. Give pixels.",
    )
    require(
        2 / 3 < fx / fy < 3 / 2,
        f"{where}: fx is {fx:g} and fy is {fy:g}, which is implausible. Give fx fy cx cy in that "
        "order, with decimal points.",
    )
    return lens


def _bare(cells: Any, where: str) -> dict[str, Any]:
    given = values.numbers(cells, "fx fy cx cy", where).tolist()
    count = len(given)
    if count == 16 or (count in (9, 12) and given[8 if count == 9 else 10] == 1):
        return {"k": given}
    require(
        count in (4, 8, 9, 12),
        f"{where} has {count} numbers. Give fx fy cx cy, then k1 k2 p1 p2 k3 if there are any.",
    )
    return {"k": given[:4], "d": given[4:]}


def _first(entries: dict[str, Any], names: Sequence[str]) -> Any:
    return next((entries[name] for name in names if name in entries), None)


def _distortion(entries: dict[str, Any], where: str) -> Distortion:
    models = [words(str(entries[name])).replace("_", "") for name in _MODELS if name in entries]
    model = next((each for each in models if each not in ("pinhole", "camera")), "")
    if str(entries.get("fisheyemodel", 0)) == "1":  # As OpenCV's own calibration program has it.
        model = "fisheye"
    if stated := re.search("omni|mei|eucm|^ds$", " ".join(models)):
        model = stated[0]
    order = ("k1", "k2", "k3", "k4") if calibration.is_fisheye(model) else _EIGHT
    listed = [name for name in entries if _COEFFICIENTS.fullmatch(name)]
    for name in entries.keys() - {*listed, *order, *_MODELS}:
        if _LIKE_DISTORTION.fullmatch(name) and re.search("[1-9]", str(entries[name])):
            raise UserError(f"{where}: the distortion in {name} is not known. Give k1 k2 p1 p2 k3.")
    lists = [values.numbers(entries[name], "the distortion", where).tolist() for name in listed]
    if entries.keys() & set(order):
        require(
            model or "k4" not in entries or "p1" in entries,
            f"{where} has k4 but no p1, as a fisheye would. State its distortion_model.",
        )
        lists.append([values.number(entries.get(name, 0), name, where) for name in order])
    stated_lenses = {
        calibration.distortion(model.removeprefix("distortion"), each, where)
        for each in lists or [[]]
    }
    require(len(stated_lenses) == 1, f"{where} gives two sets of distortion. Keep one.")
    return stated_lenses.pop()


def _size(entries: dict[str, Any], where: str) -> tuple[float, float] | None:
    sides = [_first(entries, names) for names in _SIDES]
    if not all(sides) and (both := _first(entries, _SIZES)):
        sides = re.findall(r"\d+(?:\.\d*)?", str(both))[::-1]
        require(len(sides) == 2, f"{where}: the resolution {both} must be a width and a height.")
    if not all(sides):
        return None
    height, width = (values.positive(side, "the picture's size", where) for side in sides)
    return height, width


def _depth_scale(contents: dict[Path, list[Value]]) -> float | None:
    """Some give metres for each step, and some steps in a metre."""
    units = {
        values.positive(value, "the depth's scale", path): path
        for path, content in contents.items()
        for blocks, name, value in content
        if name in _DEPTH_UNITS or "".join([*blocks[-1:], name]) in _DEPTH_UNITS
    }
    scales = sorted(min(unit, 1 / unit) for unit in units)
    require(
        np.allclose(scales, scales[:1], 1e-3),
        f"{' and '.join(map(str, dict.fromkeys(units.values())))}: the depth has two scales.",
    )
    return scales[0] if scales else None
