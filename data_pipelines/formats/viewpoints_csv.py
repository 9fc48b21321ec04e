"""`viewpoints.csv`: a row for each picture, with its camera's place round the origin."""

import math
from pathlib import Path

from data_pipelines.cameras import RING_FOV, Cameras
from data_pipelines.formats import tables
from data_pipelines.formats.posed_picture import PosedPicture
from run_harness.errors import UserError, require

_REQUIRED = ("file", "azimuth", "elevation", "distance")
_ALIASES = {"masks": "mask", "fovs": "fov", "field of view": "fov"}
_LIMITS = {"elevation": (-90, 90), "distance": (1e-9, 1e9), "fov": (0.1, 179)}


def read(path: Path) -> list[PosedPicture]:
    """Reads the rows, however a spreadsheet has saved them."""
    pictures = []
    for where, row in tables.rows(path, _REQUIRED, _ALIASES):
        require(row["file"], f"{where} names no file.")
        row["fov"] = row.get("fov") or str(RING_FOV)
        numbers = {name: _number(row[name], name, where) for name in (*_REQUIRED[1:], "fov")}
        camera = Cameras.orbit(**numbers)
        pictures.append(PosedPicture(row["file"], camera, row.get("mask") or None, where))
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
