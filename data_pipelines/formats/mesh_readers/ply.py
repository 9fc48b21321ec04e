"""Stanford PLY files, as text or binary in either byte order."""

import dataclasses
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipelines.formats.mesh_readers import parts, polygons, ragged, records, textures
from data_pipelines.formats.mesh_readers.records import Field, Records
from data_pipelines.formats.mesh_readers.source import Source, utf8
from data_pipelines.formats.mesh_readers.text import Text, blanked
from data_pipelines.geometry.mesh import Part
from run_harness.errors import require

_START = re.compile(rb"\s*ply\s", re.IGNORECASE)
_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(?:\r\n|\r|\n|\Z)", re.IGNORECASE)
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_OLD_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "long": "int32",
    "ulong": "uint32",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
_COLOR_NAMES = (
    ("red", "green", "blue"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("r", "g", "b"),
)
_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
_CORNER_NAMES = ("vertex_indices", "vertex_index")


class _Element(NamedTuple):
    name: str
    length: int
    fields: list[Field]


class _Header(NamedTuple):
    is_text: bool
    elements: list[_Element]
    textures: list[str]
    size: int


def read(source: Source) -> list[Part]:
    """Returns a part for each texture, and one for the faces that have none."""
    if not _START.match(source.content):  # A byte-order mark may come first.
        source = dataclasses.replace(source, content=utf8(source.content))
    header = _header(source)
    kinds = [e.name for e in header.elements if e.name in ("face", "tristrips") and e.length]
    if not kinds:
        return []
    tables = _text(source, header) if header.is_text else _binary(source, header)
    vertices = _columns(tables["vertex"], [("x", "y", "z")])
    if vertices is None:
        raise ValueError("its vertices lack x, y or z")
    return [
        part
        for kind in kinds
        for part in _parts(source, header, tables, vertices.astype(float), kind)
    ]


def _header(source: Source) -> _Header:
    end = _END.search(source.content) if _START.match(source.content) else None
    if not end:
        raise ValueError("it has no header from 'ply' to 'end_header'")
    form, elements, names = "", [], []
    for line in map(os.fsdecode, source.content[: end.start()].splitlines()):
        match line.lower().split():
            case ["format", form, *_] if form in _BYTE_ORDERS:
                pass
            case ["comment", "texturefile", _, *_]:
                names.append(line.split(None, 2)[2].strip().strip('"'))
            case ["element", name, length, *_] if length.isdecimal():
                elements.append(_Element(name, int(length), []))
            case ["property", "list", size, kind, name, *_] if form and elements:
                elements[-1].fields.append(Field(name, _type(kind, form), _type(size, form)))
            case ["property", kind, name, *_] if form and elements:
                elements[-1].fields.append(Field(name, _type(kind, form)))
            case ["format" | "element" | "property", *_]:
                raise ValueError(f"its header has the line {line.strip()[:60]!r}")
    return _Header(form == "ascii", elements, names, end.end())


def _type(name: str, form: str) -> np.dtype:
    name = _OLD_TYPES.get(name, name)
    if not re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)", name):
        raise ValueError(f"its header names the type {name!r}")
    return np.dtype(_BYTE_ORDERS[form] + np.dtype(name).char)


def _binary(source: Source, header: _Header) -> dict[str, Records]:
    tables, offset = {}, header.size
    for name, length, fields in header.elements:
        tables[name], offset = records.read(source.content, offset, length, fields)
    return tables


def _text(source: Source, header: _Header) -> dict[str, Records]:
    """Reads the numbers as if they were packed floats. Most files have a line for each record."""
    lines = Text(source.path, blanked(source.content, header.size)).lines()
    data, kind = lines.numbers().astype(float).tobytes(), np.dtype(float)
    has_lines = len(lines) == sum(length for _, length, fields in header.elements if fields)
    tables, offset = {}, 0
    for name, length, stated in header.elements:
        fields = [Field(f.name, kind, None if f.size_type is None else kind) for f in stated]
        if has_lines and fields:
            rows, lines = lines[:length], lines[length:]
            tables[name], ends = records.gather(data, kind.itemsize * rows.first, fields)
            if (is_short := ends > kind.itemsize * (rows.first + rows.counts)).any():
                raise rows.error(is_short.argmax(), f"the {name} lacks numbers. Repair that line.")
        else:
            tables[name], offset = records.read(data, offset, length, fields)
    if not has_lines and offset < len(data):
        raise ValueError("it holds more than its header promises")
    return tables


def _columns(table: Records, spellings: Sequence[Sequence[str]]) -> np.ndarray | None:
    """The first group of plain numbers that an element has, side by side."""
    for names in spellings:
        if all(name in table.values and name not in table.sizes for name in names):
            return np.column_stack([table.values[name] for name in names])
    return None


def _colors(header: _Header, tables: dict[str, Records], element: str) -> np.ndarray | None:
    """An element's own colours, or else its materials'."""
    colors = _columns(tables[element], _COLOR_NAMES) if element in tables else None
    if colors is not None:
        (fields,) = [each.fields for each in header.elements if each.name == element]
        kind = next(f.type for f in fields if any(f.name == names[0] for names in _COLOR_NAMES))
        if kind.kind == "f":
            return parts.fractions(np.nan_to_num(colors.astype(float)))
        if kind.itemsize == 1:  # Some programs call their bytes `char`.
            return colors.astype(int) % 256 / 255
        return np.clip(colors / (65535 if (colors > 255).any() else 255), 0, 1)
    if element == "material" or (palette := _colors(header, tables, "material")) is None:
        return None
    if (chosen := _columns(tables[element], [("material_index",)])) is None:
        return None
    is_known = (chosen[:, 0] >= 0) & (chosen[:, 0] < len(palette))
    return np.vstack([palette, parts.GREY])[np.where(is_known, chosen[:, 0], -1).astype(int)]


def _triangles(
    table: Records, name: str, vertices: np.ndarray, are_strips: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The triangles as indices of vertices and as places in the list `name`, and their records."""
    indices, sizes = table.values[name], table.sizes[name]
    if not are_strips:
        corners = polygons.checked(indices, len(vertices))
        places, owners = polygons.triangulate(vertices, corners, sizes)
        return corners[places], places, owners
    ends = np.cumsum(sizes)
    places = polygons.strips(np.insert(indices.astype(float), ends, -1))
    owners = np.searchsorted(ends + np.arange(len(ends)), places[:, 0])
    places -= owners[:, None]
    return polygons.checked(indices[places], len(vertices)), places, owners


def _parts(
    source: Source, header: _Header, tables: dict[str, Records], vertices: np.ndarray, kind: str
) -> list[Part]:
    table = tables[kind]
    names = [name for name in _CORNER_NAMES if name in table.sizes] or list(table.sizes)
    require(
        names and (names[0] in _CORNER_NAMES or len(names) == 1),
        f"{source.path} has faces with no list named vertex_indices. Export it again.",
    )
    faces, places, owners = _triangles(table, names[0], vertices, kind == "tristrips")
    if not len(faces):
        return []

    by_material, is_plain = [], np.ones(len(faces), bool)
    if header.textures and (mapping := _uv(tables, kind, names[0], faces, places, owners)):
        uv, uv_faces = mapping
        labels = table.values.get("texnumber", np.zeros(len(table.sizes[names[0]])))[owners]
        for label, members in parts.groups(np.where(uv_faces[:, 0] < 0, -1, labels.astype(int))):
            name = header.textures[label] if 0 <= label < len(header.textures) else None
            if name and (texture := textures.load(source.find(name), name, source.path)):
                by_material.append(
                    parts.textured(vertices, faces[members], uv, uv_faces[members], texture.pixels)
                )
                is_plain[members] = False
    if is_plain.any():
        faces, owners = faces[is_plain], owners[is_plain]
        by_material.append(
            parts.painted(vertices, faces, _color(header, tables, kind, faces, owners))
        )
    return by_material


def _uv(
    tables: dict[str, Records],
    kind: str,
    name: str,
    faces: np.ndarray,
    places: np.ndarray,
    owners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Places in the textures, and the triangles as indices of those: -1 where a face has none."""
    values, sizes = tables[kind]
    if "texcoord" not in sizes:
        uv = _columns(tables["vertex"], _UV_NAMES)
        return None if uv is None else (uv.astype(float), faces)
    is_mapped = sizes["texcoord"] == 2 * sizes[name]
    uv = values["texcoord"][np.repeat(is_mapped, sizes["texcoord"])].astype(float).reshape(-1, 2)
    shifts = ragged.starts(sizes[name] * is_mapped) - ragged.starts(sizes[name])
    return uv, np.where(is_mapped[owners, None], places + shifts[owners, None], -1)


def _color(
    header: _Header, tables: dict[str, Records], kind: str, faces: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Vertex colours, unless they are all alike and the faces have their own."""
    of_vertices, of_faces = _colors(header, tables, "vertex"), _colors(header, tables, kind)
    if of_faces is not None and (of_vertices is None or (of_vertices == of_vertices[0]).all()):
        return of_faces[owners]
    return parts.GREY if of_vertices is None else of_vertices[faces]
