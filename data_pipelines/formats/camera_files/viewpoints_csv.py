"""`viewpoints.csv`: a row for each picture, with its camera's place round the origin."""

import itertools
import math
from pathlib import Path

from data_pipelines.cameras.pinhole import RING_FOV, Cameras
from data_pipelines.formats import tables
from data_pipelines.formats.camera_files.posed_picture import Calibration, PosedPicture, require_few
from data_pipelines.scenes.scene import MAX_VIEWS
from run_harness.errors import UserError, require
from run_harness.storage import files

NAME = "viewpoints.csv"

_REQUIRED = ("file", "azimuth", "elevation", "distance")
_ALIASES = {"masks": "mask", "fovs": "fov", "field of view": "fov"}
_LIMITS = {"elevation": (-90, 90), "distance": (1e-9, 1e9), "fov": (0.1, 179)}


def find(folder: Path) -> list[Path]:
    """Lists the file, in any letter case."""
    return [path for path in files.children(folder, [".csv"]) if path.name.lower() == NAME]


def read(path: Path) -> list[PosedPicture]:
    """Reads the rows, however a spreadsheet has saved them."""
    rows = list(itertools.islice(tables.rows(path, _REQUIRED, _ALIASES), MAX_VIEWS + 1))
    require_few(len(rows), path)
    pictures = []
    for where, row in rows:
        require(row["file"], f"{where} names no file.")
        row["fov"] = row.get("fov") or str(RING_FOV)
        numbers = {name: _number(row[name], name, where) for name in (*_REQUIRED[1:], "fov")}
        camera, mask = Cameras.orbit(**numbers), row.get("mask") or None
        lens = Calibration(camera.intrinsics, ("width", "width", "width", "height"))
        pictures.append(PosedPicture(row["file"], camera.pose, lens, where, mask, upright=True))
    return pictures


def _number(cell: str, name: str, where: str) -> float:
    """Cameras have no use for thousands separators, so a comma is a decimal point."""
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("°"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(f"{where}: the {name} is {cell!r}, which is not a number.")
    low, high = _LIMITS.get(name, (-math.inf, math.inf))
    require(low <= value <= high, f"{where}: the {name} is {cell}, not in {low:g}..{high:g}.")
    return value
