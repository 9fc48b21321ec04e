"""A scene of the BOP benchmark: `scene_camera.json`, with `rgb`, `depth` and `mask_visib`."""

import collections
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipelines.cameras import distortions
from data_pipelines.formats.camera_files import calibration, values
from data_pipelines.formats.camera_files.posed_picture import (
    Calibration,
    PosedPicture,
    from_opencv,
    is_rotation,
    require_few,
)
from run_harness.errors import UserError, reading, require
from run_harness.storage import files

NAME = "bop"
METRES_PER_UNIT = 0.001

_LOG = logging.getLogger(__name__)
_FILE = re.compile(r"scene_camera(_.+)?\.json")


class _Instance(NamedTuple):
    """An object in one picture, with the 4×4 matrix from its frame to the camera's."""

    kind: int
    to_camera: np.ndarray


def find(folder: Path) -> list[Path]:
    """Lists the camera file of each sensor, those with colour pictures first."""
    paths = [path for path in files.children(folder, [".json"]) if _FILE.fullmatch(path.name)]
    return sorted(
        paths,
        key=lambda path: (
            not _pictures(path).startswith("rgb"),
            len(path.name) > len("scene_camera.json"),
        ),
    )


def _pictures(path: Path) -> str:
    """A sensor's folder is `rgb_SENSOR` or `gray_SENSOR`, or in HOT3D just its name."""
    sensor = path.stem.removeprefix("scene_camera")
    own = sensor[1:] or "rgb"
    return _folder(path.parent, ("rgb", "gray"), sensor) or own


def is_dataset(root: Path) -> bool:
    """Tells whether a folder is a whole download, which has the objects' meshes too."""
    splits = files.subfolders(root) if root.is_dir() else []
    return any(find(scene) for split in splits for scene in files.subfolders(split)[:1])


def read(path: Path) -> list[PosedPicture]:
    """Reads the pictures that have a pose, in millimetres."""
    folder, sensor = path.parent, path.stem.removeprefix("scene_camera")
    entries = _by_picture(path, dict)
    require_few(len(entries), path)
    instances = _instances(folder / f"scene_gt{sensor}.json")
    poses = {
        number: _matrix(entry, "w2c", f"{path}, image {number}")
        for number, entry in entries.items()
        if "cam_R_w2c" in entry or "cam_t_w2c" in entry
    } or _from_an_object(instances, path)
    to_world = {number: np.linalg.inv(pose) for number, pose in poses.items() if number in entries}
    ids = _object_ids(instances, to_world, path)
    colour = _pictures(path)
    require(
        (folder / colour).is_dir() or not sensor,
        f"{path} has no folder of pictures, such as rgb{sensor} or {colour}.",
    )
    depth, masks = (_folder(folder, (kind,), sensor) for kind in ("depth", "mask_visib"))
    pictures = []
    for number, pose in to_world.items():
        entry, where, stem = entries[number], f"{path}, image {number}", f"{number:06}"
        layers = [(n, f"{masks}/{stem}_{place:06}") for place, n in enumerate(ids.get(number, ()))]
        picture = PosedPicture(
            f"{colour}/{stem}",
            from_opencv(pose[:3, :3], pose[:3, 3]),
            _lens(entry, where),
            where,
            object_masks=tuple(layers if masks else ()),
            depth=depth and f"{depth}/{stem}",
            depth_scale=values.positive(entry.get("depth_scale", 1), "depth_scale", where),
        )
        pictures.append(picture)
    return pictures


def _folder(scene: Path, names: tuple[str, ...], sensor: str) -> str | None:
    return next((name + sensor for name in names if (scene / (name + sensor)).is_dir()), None)


def _by_picture(path: Path, kind: type) -> dict[int, Any]:
    entries = files.read_json(path)
    for key, entry in entries.items():
        require(
            key.isdecimal() and len(key) < 20 and isinstance(entry, kind),
            f"{path}: {key!r} must be an image's number, with a {kind.__name__} of its values.",
        )
    return {int(key): entries[key] for key in sorted(entries, key=int)}


def _matrix(entry: Mapping[str, Any], ending: str, where: str) -> np.ndarray:
    rotation, shift, matrix = f"cam_R_{ending}", f"cam_t_{ending}", np.eye(4)
    matrix[:3, :3] = values.numbers(entry.get(rotation), rotation, where, 9).reshape(3, 3)
    matrix[:3, 3] = values.numbers(entry.get(shift), shift, where, 3)
    require(is_rotation(matrix[:3, :3]), f"{where}: {rotation} is not a rotation.")
    return matrix


def _lens(entry: Mapping[str, Any], where: str) -> Calibration:
    if "cam_model" not in entry:
        return calibration.from_matrix(entry.get("cam_K"), "cam_K", where)
    with reading(where, "a cam_model"):
        stated = entry["cam_model"]
        model = stated["projection_model_type"]
        given = values.numbers(stated["projection_params"], "projection_params", where).tolist()
        size = [values.positive(stated[key], key, where) for key in ("image_height", "image_width")]
    if model.endswith("FISHEYE624") and len(given) in (15, 16):
        focal = [given[0], given[-15]]
        lens = distortions.fisheye_624(given[-12:])
        return calibration.of([*focal, *given[-14:-12]], where, lens, (size[0], size[1]))
    if "PINHOLE" in model.upper() and len(given) == 4:
        return calibration.of(given, where, size=(size[0], size[1]))
    raise UserError(f"{where} has the unknown lens {model}. Undistort the pictures first.")


def _instances(path: Path) -> dict[int, list[_Instance]]:
    instances = {}
    for number, entries in (_by_picture(path, list) if path.is_file() else {}).items():
        with reading(where := f"{path}, image {number}", "a list of objects"):
            instances[number] = [
                _Instance(int(entry["obj_id"]), _matrix(entry, "m2c", where)) for entry in entries
            ]
    return instances


def _from_an_object(instances: dict[int, list[_Instance]], path: Path) -> dict[int, np.ndarray]:
    """Takes as the world the frame of the object that most pictures have exactly one of."""
    poses: dict[int, dict[int, np.ndarray]] = collections.defaultdict(dict)
    for number, seen in instances.items():
        counts = collections.Counter(each.kind for each in seen)
        for kind, to_camera in seen:
            if counts[kind] == 1:
                poses[kind][number] = to_camera
    require(
        poses,
        f"{path} has no cam_R_w2c, and no scene_gt.json beside it has an object to place the "
        "cameras by. Name the rgb folder, to have them found from the pictures.",
    )
    kind = max(poses, key=lambda each: len(poses[each]))
    _LOG.info("%s has no cam_R_w2c, so the world is the frame of object %d.", path, kind)
    return poses[kind]


def _object_ids(
    instances: dict[int, list[_Instance]], to_world: dict[int, np.ndarray], path: Path
) -> dict[int, list[int]]:
    """Numbers the objects from 1. Lists differ between pictures, so twins are told by place."""
    from scipy.optimize import linear_sum_assignment

    kinds, places, ids, moved = np.zeros(0), np.zeros((0, 3)), {}, False
    for number in (number for number in to_world if instances.get(number)):
        seen = np.array([each.kind for each in instances[number]])
        local = np.array([each.to_camera[:, 3] for each in instances[number]])
        in_world = (local @ to_world[number].T)[:, :3]
        distances = np.linalg.norm(in_world[:, None] - places, axis=-1)
        rows, known = linear_sum_assignment(distances + 1e9 * (seen[:, None] != kinds))
        alike = seen[rows] == kinds[known]
        rows, known = rows[alike], known[alike]
        moved |= bool((distances[rows, known] > 0.05 * np.linalg.norm(local[rows], axis=-1)).any())
        new = np.setdiff1d(np.arange(len(seen)), rows)
        order = np.argsort(np.concatenate([rows, new]))
        ids[number] = (1 + np.append(known, len(kinds) + np.arange(len(new)))[order]).tolist()
        kinds, places = np.append(kinds, seen[new]), np.concatenate([places, in_world[new]])
    if moved:
        _LOG.warning("The objects of %s move between its pictures: it is no still scene.", path)
    return ids
