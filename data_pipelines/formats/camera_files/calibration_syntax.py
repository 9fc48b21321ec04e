"""Turns a calibration file of any syntax into a flat list of named values."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from data_pipelines.formats.camera_files import values
from run_harness.errors import reading, require
from run_harness.storage import files

COLOR = "rgb|colou?r"
NOT_COLOR = r"depth|(?:ir|infra|infrared)\d?|tof|thermal"

# A name that has its sensor in it, such as `fx_rgb` or `depthIntrinsics`.
_SENSOR = re.compile(rf"^({COLOR}|{NOT_COLOR})_(.+)|(.+)_({COLOR}|{NOT_COLOR}|d)$")
_ASSIGNMENT = re.compile(r"([a-z][\w.]*)\"?\s*[:=]", re.I)


class Value(NamedTuple):
    """A value, the blocks that it is in, and its name in lower case without punctuation."""

    blocks: tuple[str, ...]
    name: str
    value: Any


def read(path: Path) -> list[Value]:
    """Reads JSON, YAML, or text with `name = value`, a header and a row, or bare numbers."""
    suffix = path.suffix.lower()
    parse = files.read_json if suffix == ".json" else _yaml if suffix[:2] == ".y" else _text
    content = parse(path)
    with reading(path, "a calibration"):
        return list(_flat(content, ()))


def words(name: str) -> str:
    """A name in any style, as lower-case words with underscores between them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def _flat(content: Any, blocks: tuple[str, ...]) -> Iterator[Value]:
    for key, value in content.items() if isinstance(content, dict) else ():
        *outer, name = map(words, str(key).split("."))
        if sensor := _SENSOR.fullmatch(name):
            outer.append(sensor[1] or {"d": "depth"}.get(sensor[4], sensor[4]))
            name = sensor[2] or sensor[3]
        inner = (*blocks, *outer)
        if isinstance(value, dict) and not isinstance(value.get("data"), list):
            yield from _flat(value, (*inner, name))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for number, each in enumerate(value):
                yield from _flat(each, (*inner, f"{name}_{number}"))
        elif value is not None:
            value = value["data"] if isinstance(value, dict) else values.decimal(value)
            yield Value(inner, name.replace("_", ""), value)


def _yaml(path: Path) -> Any:
    import yaml

    with reading(path, "YAML"):  # OpenCV writes a first line and tags that are its own.
        text = re.sub(r"(?m)^%YAML.*", "", path.read_text("utf-8-sig"))
        for row in re.findall(r"\[[^\[\]]*\]", text):
            require(
                "." in row or not (re.search(r"\d,\d", row) and re.search(r"\d,\s", row)),
                f"{path} has decimal commas in a list. Write them as points.",
            )
        return next(yaml.load_all(text, yaml.BaseLoader), None)


def _text(path: Path) -> dict[str, Any]:
    lines = [bare for _, line in values.lines(path) if (bare := line.partition("#")[0].strip())]
    if not any(map(_ASSIGNMENT.search, lines)):
        header = _cells(lines[0]) if lines else []
        if not header or not header[0][0].isalpha():
            return {"numbers": _cells("\n".join(lines))} if header else {}
        row = _cells("\n".join(lines[1:]))
        return dict(zip(header, row, strict=True)) if len(header) == len(row) else {}
    # A heading in brackets, or a name with no value, begins a block.
    text = re.sub(r"(?mi)^\[([a-z][^\]]*)\]$", lambda m: f"{words(m[1])}:", "\n".join(lines))
    text = re.sub(r"(?mi)^[a-z][a-z \d]*(?=:)", lambda m: words(m[0]), text)
    _, *parts = _ASSIGNMENT.split(text)
    content: dict[str, Any] = {}
    block = content
    for name, rest in zip(parts[::2], parts[1::2], strict=True):
        if not (cells := _cells(rest)):
            block = content.setdefault(f"{name}.", {})
            continue
        value = " ".join(cells) if cells[0][0].isalpha() or len(cells) == 1 else cells
        require(
            block.setdefault(name, value) == value,
            f"{path} gives {name} twice. Keep only the colour camera's values.",
        )
    return content


def _cells(text: str) -> list[str]:
    """A comma between digits is a decimal one, if other marks part the numbers and none has two."""
    cells = [bare for cell in re.split(r"[\s;|\[\]()\"']+", text) if (bare := cell.strip(","))]
    if "." not in text and all(cell.count(",") < 2 for cell in cells):
        return [values.decimal(cell) for cell in cells]
    return [part for cell in cells for part in cell.split(",") if part]
