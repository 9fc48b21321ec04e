"""Numbers out of camera files, with errors that say which one is wrong."""

import math
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from run_harness.errors import UserError, reading, require


def number(value: Any, name: str, where: object) -> float:
    """A finite number, which may be written as a string."""
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) < 1e30:
        raise UserError(f"{where}: {name} has {reprlib.repr(value)}, which is not a number.")
    return result


def decimal(value: Any) -> Any:
    """Spells a number with a decimal point and a hyphen. Cameras need no thousands separators."""
    if isinstance(value, str) and re.fullmatch(r"[-+\u2212]?\d+([,.]\d*)?([eE][-+]?\d+)?", value):
        return value.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return value


def positive(value: Any, name: str, where: object) -> float:
    """A number above 0."""
    result = number(value, name, where)
    require(result > 1e-30, f"{where}: {name} is {value}, and must be a number above 0.")
    return result


def numbers(values: Any, name: str, where: object, *counts: int) -> np.ndarray:
    """A list of numbers, or of rows of them, as one row. It must have one of the counts."""
    require(values is not None, f"{where} has no {name}.")
    rows = values if isinstance(values, list) else [values]
    cells = [cell for row in rows for cell in (row if isinstance(row, list) else [row])]
    require(
        not counts or len(cells) in counts,
        f"{where}: {name} must have {' or '.join(map(str, counts))} numbers, not {len(cells)}.",
    )
    return np.array([number(cell, name, where) for cell in cells])


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yields each line of a text file that is no comment, after its place for messages."""
    with reading(path, "UTF-8 text"), path.open(encoding="utf-8-sig") as file:
        for count, line in enumerate(file, 1):
            if not line.lstrip().startswith("#"):
                yield f"{path}, line {count}", line.strip()
