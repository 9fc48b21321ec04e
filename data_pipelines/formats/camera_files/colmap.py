"""COLMAP's sparse models, in text or binary.

COLMAP's own reader needs every file of a model, and cuts a picture's name at its first space.
"""

import logging
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from data_pipelines.cameras import distortions
from data_pipelines.cameras.distortions import Distortion, Panorama
from data_pipelines.formats.camera_files import values
from data_pipelines.formats.camera_files.picture_files import has_pictures, natural_order
from data_pipelines.formats.camera_files.posed_picture import (
    IN_SIDES,
    Calibration,
    PosedPicture,
    from_opencv,
    require_few,
)
from run_harness.errors import UserError, reading, require
from run_harness.storage import files

NAME = "colmap"

_LOG = logging.getLogger(__name__)
_PLACES = (
    ".",
    "sparse",
    "colmap/sparse",
    "colmap",
    "colmap_sparse",
    "colmap_text",
    "model",
    "distorted/sparse",
)


class _Model(NamedTuple):
    """Its parameters are one or two focal lengths, the principal point, and the coefficients."""

    name: str
    focal_lengths: int
    coefficients: int
    distortion: Callable[[Sequence[float]], Distortion]


# In the order of their numbers in a binary file.
_MODELS = (
    _Model("SIMPLE_PINHOLE", 1, 0, distortions.brown),
    _Model("PINHOLE", 2, 0, distortions.brown),
    _Model("SIMPLE_RADIAL", 1, 1, distortions.brown),
    _Model("RADIAL", 1, 2, distortions.brown),
    _Model("OPENCV", 2, 4, lambda k: distortions.brown(k[:2], k[2:])),
    _Model("OPENCV_FISHEYE", 2, 4, distortions.fisheye),
    _Model("FULL_OPENCV", 2, 8, distortions.rational),
    _Model("FOV", 2, 1, lambda k: distortions.field_of_view(*k)),
    _Model("SIMPLE_RADIAL_FISHEYE", 1, 1, distortions.fisheye),
    _Model("RADIAL_FISHEYE", 1, 2, distortions.fisheye),
    _Model(
        "THIN_PRISM_FISHEYE", 2, 8, lambda k: distortions.fisheye([*k[:2], *k[4:6]], k[2:4], k[6:])
    ),
    _Model("RAD_TAN_THIN_PRISM_FISHEYE", 2, 12, distortions.fisheye_624),
    _Model("SIMPLE_DIVISION", 1, 1, lambda k: distortions.division(*k)),
    _Model("DIVISION", 2, 1, lambda k: distortions.division(*k)),
    _Model("SIMPLE_FISHEYE", 1, 0, distortions.fisheye),
    _Model("FISHEYE", 2, 0, distortions.fisheye),
    _Model("EUCM", 2, 2, lambda k: distortions.unified(*k)),
    _Model("EQUIRECTANGULAR", 0, 0, lambda _: Panorama()),  # Its two parameters are its size.
)


class _Image(NamedTuple):
    where: str
    name: str
    camera: str
    world_to_camera: np.ndarray  # A quaternion with w first, and a translation.


def find(folder: Path) -> list[Path]:
    """Lists the `images` file of each model in a project, or in the folder of one model."""
    for each in _PLACES:
        place, top = folder / each, folder / each.partition("/")[0]
        if not place.is_dir():
            continue
        if top != folder and has_pictures(top) and not has_pictures(folder):
            continue  # It is a project of its own, which happens to have that name.
        if listing := _images_file(place):
            return [listing]
        inner = files.subfolders(place) if place.name.endswith("sparse") else []
        if models := list(filter(None, map(_images_file, inner))):
            return models
    return []


def _images_file(folder: Path) -> Path | None:
    paths = (folder / name for name in ("images.bin", "images.txt"))
    return next((p for p in paths if p.is_file() and p.with_stem("cameras").is_file()), None)


def project(path: Path) -> Path:
    """The folder round a model's file that holds the pictures too."""
    folders = [path.parent, *path.parent.resolve().parents[:3]]
    for folder in folders:
        if has_pictures(folder):
            return folder
        name = folder.resolve().name
        if not re.search(
            r"sparse|colmap|model|text|txt|bin|calibration|distorted|^\d+$", name, re.I
        ):
            break
    return path.parent


def picture_folder(path: Path, root: Path) -> str:
    """gaussian-splatting's `distorted` model is of `input`, and not of the undistorted `images`."""
    is_distorted = (root / "distorted").resolve() in path.resolve().parents
    return "input/" if is_distorted and (root / "input").is_dir() else ""


def largest(models: Sequence[Path]) -> Path:
    """COLMAP makes several models when it cannot join all the pictures in one."""
    if len(models) == 1:
        return models[0]
    path = max(models, key=lambda model: len(read(model)))
    _LOG.warning("%s is the largest of %d models. To read another, name it.", path, len(models))
    return path


def read(path: Path) -> list[PosedPicture]:
    """Reads an `images` file and the `cameras` beside it, in the order of the pictures' names."""
    from scipy.spatial.transform import Rotation

    is_binary, cameras_file = path.suffix == ".bin", path.with_stem("cameras")
    cameras = dict((_binary_cameras if is_binary else _text_cameras)(cameras_file))
    pictures = []
    for where, name, number, pose in (_binary_images if is_binary else _text_images)(path):
        require(number in cameras, f"{where} has camera {number}, which {cameras_file} lacks.")
        is_unit = abs(np.linalg.norm(pose[:4]) - 1) < 0.02
        require(is_unit, f"{where}: QW, QX, QY and QZ are not a unit quaternion.")
        rotation = Rotation.from_quat(pose[:4], scalar_first=True).as_matrix().T
        to_world = from_opencv(rotation, -rotation @ pose[4:])
        pictures.append(PosedPicture(name, to_world, cameras[number], where))
        require_few(len(pictures), path)
    return sorted(pictures, key=lambda picture: natural_order(picture.file))


def points(path: Path) -> np.ndarray | None:
    """[N, 3] positions from the `points3D` beside an `images` file, if it has any."""
    source = path.with_stem("points3D")
    if not source.is_file() or not source.stat().st_size:
        return None
    try:
        with reading(source, "COLMAP's points"):
            rows = list((_binary_points if path.suffix == ".bin" else _text_points)(source))
            return np.array(rows, float).reshape(len(rows), 3) if rows else None
    except UserError as error:
        _LOG.warning("%s The cameras are used without it.", error)
        return None


def _text_points(path: Path) -> Iterator[list[Any]]:
    return (line.split(None, 4)[1:4] for _, line in values.lines(path) if line)


def _binary_points(path: Path) -> Iterator[list[Any]]:
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "Q")):
            *position, track = _unpack(file, "8x3d11xQ")
            file.seek(8 * track, 1)
            yield position


def _camera(model: _Model, size: list[Any], parameters: list[Any], where: str) -> Calibration:
    width, height = (values.positive(side, "the picture's size", where) for side in size)
    count = model.focal_lengths
    given = values.numbers(parameters, model.name, where, count + 2 + model.coefficients).tolist()
    distortion = model.distortion(given[count + 2 :])
    if isinstance(distortion, Panorama):
        return Calibration(distortion.intrinsics, IN_SIDES, distortion, (height, width))
    focal = [values.positive(given[n], "the focal length", where) for n in (0, count - 1)]
    intrinsics = np.divide([*focal, *given[count : count + 2]], [width, height] * 2)
    return Calibration(intrinsics, IN_SIDES, distortion, (height, width))


def _unknown_lens(model: object, where: str) -> UserError:
    return UserError(f"{where} has the unknown lens {model}. Run COLMAP's image_undistorter first.")


def _text_cameras(path: Path) -> Iterator[tuple[str, Calibration]]:
    models = {model.name: model for model in _MODELS}
    for where, line in values.lines(path):
        if cells := line.split():
            require(len(cells) > 4, f"{where} must be CAMERA_ID MODEL WIDTH HEIGHT PARAMS.")
            if cells[1].upper() not in models:
                raise _unknown_lens(cells[1], where)
            yield cells[0], _camera(models[cells[1].upper()], cells[2:4], cells[4:], where)


def _text_images(path: Path) -> Iterator[_Image]:
    """A picture's line is followed by one of points, which scripts leave empty or leave out."""
    points_next = False
    for where, line in values.lines(path):
        if not line or (points_next and re.fullmatch(r"-?[\d.]+", line.rsplit(None, 1)[-1])):
            points_next = False
            continue
        cells, points_next = line.split(None, 9), True
        require(len(cells) == 10, f"{where} must be IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME.")
        yield _Image(where, cells[9], cells[8], values.numbers(cells[1:8], "the pose", where))


def _unpack(file: BinaryIO, layout: str) -> list[Any]:
    content = file.read(size := struct.calcsize(f"<{layout}"))
    require(len(content) == size, f"{file.name} is truncated. Export the model again.")
    return list(struct.unpack(f"<{layout}", content))


def _binary_cameras(path: Path) -> Iterator[tuple[str, Calibration]]:
    with reading(path, "COLMAP's cameras"), path.open("rb") as file:
        for _ in range(*_unpack(file, "Q")):
            number, kind, *size = _unpack(file, "IIQQ")
            where = f"{path}, camera {number}"
            if kind >= len(_MODELS):
                raise _unknown_lens(f"number {kind}", where)
            model = _MODELS[kind]
            parameters = _unpack(file, f"{model.focal_lengths + 2 + model.coefficients}d")
            yield str(number), _camera(model, size, parameters, where)


def _binary_images(path: Path) -> Iterator[_Image]:
    with reading(path, "COLMAP's images"), path.open("rb") as file:
        for _ in range(*_unpack(file, "Q")):
            number, *pose, camera = _unpack(file, "I7dI")
            name = b"".join(iter(lambda: _unpack(file, "c")[0], b"\0")).decode()
            (points,) = _unpack(file, "Q")
            file.seek(24 * points, 1)
            where = f"{path}, image {number}"
            yield _Image(where, name, str(camera), values.numbers(pose, "the pose", where))
