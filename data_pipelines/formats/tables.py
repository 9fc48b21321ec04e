"""CSV files with a header, however a spreadsheet has saved them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from run_harness.errors import reading, require

_KIND = "UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'"
_TITLE_ROWS = 1000  # The header is among this many.


def rows(
    path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each row's place, for messages, and its cells by their columns' lower-case names.

    Args:
        path: The file.
        required: The columns that the header must have.
        aliases: Other names for columns. One that goes by an alias hides one of the usual name.
    """

    def names(cells: list[str]) -> list[str]:
        titles = [re.sub(r"\s*[(\[](°|deg|degrees)[)\]]$", "", cell.lower()) for cell in cells]
        known = {old: new for old, new in (aliases or {}).items() if old in titles}
        return [known.get(title, "" if title in known.values() else title) for title in titles]

    with reading(path, _KIND):
        text = path.read_text("utf-8-sig")
    # The header is the row that has most of our column names, under whichever delimiter.
    headers = [
        (len(set(required) & set(names(cells))), -place, delimiter)
        for delimiter in ",;\t|"
        for place, (_, cells) in enumerate(islice(_table(path, text, delimiter), _TITLE_ROWS))
    ]
    require(headers, f"{path} is empty. It needs the header {','.join(required)}.")
    _, place, delimiter = max(headers, key=lambda header: header[:2])
    body = islice(_table(path, text, delimiter), -place, None)
    _, titles = next(body)
    columns = names(titles)
    missing = [name for name in required if name not in columns]
    require(
        not missing,
        f"{path} has no column {', '.join(missing)}. Its header must name {', '.join(required)}.",
    )
    for name in filter(None, columns):
        require(columns.count(name) == 1, f"{path} has two columns named {name}. Remove one.")
    for line, cells in body:
        if names(cells) == columns or cells[0].startswith("#"):
            continue
        require(
            not any(cells[len(columns) :]),
            f"{path}, line {line} has more cells than the header. If it has decimal commas, "
            "separate the cells with semicolons.",
        )
        yield f"{path}, line {line}", dict(zip(columns, cells + [""] * len(columns), strict=False))


def _table(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    with reading(path, _KIND):
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
