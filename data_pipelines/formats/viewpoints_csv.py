"""`viewpoints.csv`: a row for each picture, with its camera's place round the origin."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

from data_pipelines.cameras import RING_FOV, Cameras
from data_pipelines.formats.posed_picture import PosedPicture
from run_harness.errors import UserError, reading, require, unknown

_REQUIRED = ("file", "azimuth", "elevation", "distance")
_OPTIONAL = ("fov", "mask")
_LIMITS = {"elevation": (-90, 90), "distance": (1e-9, 1e9), "fov": (0.1, 179)}


def read(path: Path) -> list[PosedPicture]:
    """Reads the rows, however a spreadsheet has saved them."""
    pictures = []
    for line, row in _rows(path):
        where = f"{path}, line {line}"
        require(row["file"], f"{where} names no file.")
        row["fov"] = row.get("fov") or str(RING_FOV)
        numbers = {name: _number(row[name], name, where) for name in (*_REQUIRED[1:], "fov")}
        camera = Cameras.orbit(**numbers)
        pictures.append(PosedPicture(row["file"], camera, row.get("mask") or None, where))
    return pictures


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    with reading(path, "UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'"):
        text = path.read_text("utf-8-sig")
        tables = [_table(text, delimiter) for delimiter in ",;\t|"]
    # The header is the row that has most of our column names, under whichever delimiter.
    headers = [
        (len(set(_REQUIRED) & set(map(_column, cells))), -place, table)
        for table in tables
        for place, (_, cells) in enumerate(table)
    ]
    require(headers, f"{path} is empty. It needs the header {','.join(_REQUIRED)}.")
    _, place, table = max(headers, key=lambda header: header[:2])
    (_, titles), *body = table[-place:]
    columns = list(map(_column, titles))
    _check_header(path, columns)
    for line, cells in body:
        if list(map(_column, cells)) == columns or cells[0].startswith("#"):
            continue
        require(
            not any(cells[len(columns) :]),
            f"{path}, line {line} has more cells than the header. If it has decimal commas, "
            "separate the cells with semicolons.",
        )
        yield line, dict(zip(columns, cells + [""] * len(columns), strict=False))


def _table(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def _column(title: str) -> str:
    return re.sub(r"\s*[(\[](°|deg|degrees)[)\]]$", "", title.lower())


def _check_header(path: Path, columns: list[str]) -> None:
    missing = [name for name in _REQUIRED if name not in columns]
    require(
        not missing,
        f"{path} has no column {', '.join(missing)}. Its header must name {', '.join(_REQUIRED)}.",
    )
    for name in columns:
        if name in _REQUIRED + _OPTIONAL:
            require(columns.count(name) == 1, f"{path} has two columns named {name}. Remove one.")
        elif name in ("masks", "fovs", "field of view"):
            raise unknown(f"column of {path}", name, _OPTIONAL)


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
