"""NeRF's `transforms.json`, as its Blender scenes, instant-ngp and nerfstudio write it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonc
import numpy as np

from data_pipelines.formats.camera_files import transforms_lenses, values
from data_pipelines.formats.camera_files.posed_picture import PosedPicture, is_rotation, require_few
from run_harness.errors import reading, require
from run_harness.storage import files

NAME = "transforms.json"

_FILE = re.compile(r"transforms(?:_(train|val|valid|validation|test))?\.json", re.IGNORECASE)
_ALIASES = {"fx": "fl_x", "fy": "fl_y", "width": "w", "height": "h"}


def find(folder: Path) -> list[Path]:
    """Lists `transforms.json` and the files of each split."""
    return [path for path in files.children(folder, [".json"]) if _FILE.fullmatch(path.name)]


def recognises(path: Path) -> bool:
    """Tells whether a file that a user names is of this format, whatever it is called."""
    return path.suffix.lower() == ".json" and bool(
        _FILE.fullmatch(path.name) or b'"transform_matrix' in path.read_bytes()
    )


def read(path: Path) -> list[PosedPicture]:
    """Reads the frames. A frame's own intrinsics override those at the top."""
    with reading(path, "JSON"):
        content = path.read_bytes()
        top = jsonc.loads(content.decode(json.detect_encoding(content)))  # instant-ngp's comments.
    require(isinstance(top, dict), f"{path} must hold a JSON object, in braces.")
    top = _tidy(top)
    frames = top.pop("frames", None)
    require(isinstance(frames, list), f"{path} has no list of frames. Give a NeRF camera file.")
    require_few(len(frames), path)
    return [_picture(top, frame, f"{path}, frame {n}") for n, frame in enumerate(frames, 1)]


def _tidy(entries: Mapping[str, Any]) -> dict[str, Any]:
    given = {name.strip().lower(): value for name, value in entries.items() if value is not None}
    return {_ALIASES[name]: given[name] for name in _ALIASES if name in given} | given


def _picture(top: Mapping[str, Any], frame: Any, where: str) -> PosedPicture:
    require(isinstance(frame, dict), f"{where} must be a JSON object, in braces.")
    entry = transforms_lenses.merged(top, _tidy(frame))
    file = _file(entry, "file_path", where)
    require(file, f"{where} has no file_path.")
    where = f"{where} ({file})"
    lens = transforms_lenses.read(entry, where)
    depth, depth_scale = _depth(entry, where)
    return PosedPicture(
        str(file),
        _pose(entry, where),
        lens,
        where,
        mask=_file(entry, "mask", where),
        depth=depth,
        depth_scale=depth_scale,
        usable=_file(entry, "mask_path", where),
    )


def _file(entry: Mapping[str, Any], key: str, where: str) -> str | None:
    name = entry.get(key) or ""
    require(isinstance(name, str | int), f"{where}: {key} must be a file's name, in quotes.")
    return str(name) or None


def _pose(entry: Mapping[str, Any], where: str) -> np.ndarray:
    matrix = entry.get("transform_matrix", entry.get("transform_matrix_start"))
    rows = matrix if isinstance(matrix, list) else []
    is_four_wide = all(len(row) == 4 for row in rows if isinstance(row, list))
    require(is_four_wide, f"{where}: transform_matrix must be 4 rows of 4.")
    pose = values.numbers(matrix, "transform_matrix", where, 16, 12).reshape(-1, 4)
    axes = pose[:3, :3] / (np.linalg.norm(pose[:3, :3], axis=0) + 1e-30)
    require(
        is_rotation(axes) and np.allclose(pose[3:, :3], 0, atol=1e-4),
        f"{where}: transform_matrix is not a camera-to-world rotation and position, row by row.",
    )
    if entry.get("from_mitsuba", "normal_mts_args" in entry):  # Its cameras look along +z.
        axes = axes * [-1, 1, -1]
    return np.column_stack([axes, pose[:3, 3]])


def _depth(entry: Mapping[str, Any], where: str) -> tuple[str | None, float]:
    """nerfstudio's depths are in thousandths. instant-ngp uses none without a stated scale."""
    file = _file(entry, "depth_file_path", where)
    for key in ("integer_depth_scale", "depth_unit_scale_factor"):
        if key in entry and (named := file or _file(entry, "depth_path", where)):
            return named, values.positive(entry[key], key, where)
    return file, 1e-3
