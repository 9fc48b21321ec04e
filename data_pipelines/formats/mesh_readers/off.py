"""Geomview's OFF files, as text or binary, with any of the prefixes ST, C, N, 4 and n."""

import re
from typing import NamedTuple

import numpy as np

from data_pipelines.formats.mesh_readers import parts, polygons, ragged, records
from data_pipelines.formats.mesh_readers.records import Field
from data_pipelines.formats.mesh_readers.source import Source, utf8
from data_pipelines.formats.mesh_readers.text import Rows, Text, blanked
from data_pipelines.geometry.mesh import Part
from run_harness.errors import require

_KEYWORD = re.compile(
    rb"(?:\s|#[^\r\n]*+)*+(?P<prefix>(?:ST|[CN4n])*)(?i:OFF)"
    rb"(?P<binary>\s+BINARY[^\n]*\n)?"
)
_INT, _FLOAT = np.dtype(">i4"), np.dtype(">f4")


class _Layout(NamedTuple):
    """How many numbers a vertex has of each kind, in their order."""

    position: int
    normal: int
    color: int
    uv: int


class _Faces(NamedTuple):
    """Corners end to end, how many each face has, and its colour, which is NaN if it has none."""

    corners: np.ndarray
    sizes: np.ndarray
    colors: np.ndarray


def read(source: Source) -> list[Part]:
    """Returns one part. A face's own colour hides those of its vertices."""
    content = utf8(source.content)
    keyword = _KEYWORD.match(content)
    prefix = keyword["prefix"].decode() if keyword else ""  # The keyword is optional.
    layout = _Layout(
        3 + ("4" in prefix), 3 * ("N" in prefix), 4 * ("C" in prefix), 2 * ("S" in prefix)
    )
    start = keyword.end() if keyword else 0  # The counts may be glued to it.
    if keyword and keyword["binary"]:
        positions, colors, faces = _binary(source, content[start:], layout, "n" in prefix)
    else:
        lines = Text(source.path, blanked(content, start)).lines()
        positions, colors, faces = _text(source, lines, layout, "n" in prefix)
    vertices = positions[:, :3] / positions[:, 3:] if "4" in prefix else positions
    corners = polygons.checked(faces.corners, len(vertices))
    places, owners = polygons.triangulate(vertices, corners, faces.sizes)
    if not len(places):
        return []
    if np.isnan(colors).all() and np.isnan(faces.colors).all():
        return [parts.painted(vertices, corners[places])]
    own = faces.colors[owners, None]
    color = np.where(np.isnan(own), colors[corners[places]], own)
    return [parts.painted(vertices, corners[places], np.where(np.isnan(color), parts.GREY, color))]


def _counts(source: Source, header: np.ndarray, has_dimension: bool) -> tuple[int, int]:
    """The numbers of vertices and faces."""
    if len(header) < 2 + has_dimension or ((header < 0) | (header % 1 != 0)).any():
        raise ValueError("it does not begin with the numbers of vertices and faces")
    require(
        not has_dimension or header[0] == 3,
        f"{source.path} has points in {header[0]} dimensions. Export it in 3.",
    )
    return int(header[0 + has_dimension]), int(header[1 + has_dimension])


def _binary(
    source: Source, data: bytes, layout: _Layout, has_dimension: bool
) -> tuple[np.ndarray, np.ndarray, _Faces]:
    header, offset = records.read(data, 0, 3 + has_dimension, [Field("count", _INT)])
    vertex_count, face_count = _counts(source, header.values["count"], has_dimension)
    numbers, offset = records.read(data, offset, vertex_count * sum(layout), [Field("x", _FLOAT)])
    table = numbers.values["x"].astype(float).reshape(-1, sum(layout))
    start = layout.position + layout.normal
    colors = table[:, start : start + 3] if layout.color else np.full((vertex_count, 3), np.nan)
    fields = [Field("corners", _INT, _INT), Field("color", _FLOAT, _INT)]
    (values, sizes), _ = records.read(data, offset, face_count, fields)
    face_colors = np.full((face_count, 3), np.nan)
    is_colored = sizes["color"] >= 3
    first = ragged.starts(sizes["color"])[is_colored]
    face_colors[is_colored] = values["color"][first[:, None] + np.arange(3)]
    faces = _Faces(values["corners"], sizes["corners"], parts.fractions(face_colors))
    return table[:, : layout.position], parts.fractions(colors), faces


def _text(
    source: Source, lines: Rows, layout: _Layout, has_dimension: bool
) -> tuple[np.ndarray, np.ndarray, _Faces]:
    text, start = lines.text, 2 + has_dimension
    header = Rows(text, np.array([0]), np.array([min(start, len(text))]))
    vertex_count, face_count = _counts(source, header.numbers(), has_dimension)
    following = lines[lines.first == start]
    # The number of edges, which nothing uses, is sometimes left out.
    is_left_out = following and following.counts[0] >= layout.position
    lines = lines.since(start if is_left_out else start + 1)

    rows, width = lines[:vertex_count], sum(layout)
    surplus = len(lines) - vertex_count - face_count
    least = layout.position if surplus == 0 else width - bool(layout.color)
    if surplus >= 0 and (rows.counts >= least).all():
        face_rows = lines[vertex_count:]
    else:  # Line breaks mean nothing between vertices.
        if vertex_count * width > lines.counts.sum():
            raise ValueError("it holds less than its header promises")
        first = len(text) - lines.counts.sum() + width * np.arange(vertex_count + 1)
        rows = Rows(text, first[:-1], np.full(vertex_count, width))
        face_rows = lines.since(first[-1])
    return rows.table(layout.position), _vertex_colors(rows, layout), _faces(face_rows, face_count)


def _vertex_colors(rows: Rows, layout: _Layout) -> np.ndarray:
    extras = rows.columns(layout.position)
    if layout.color:
        # The normal belongs before the colour, but MeshLab writes it after.
        if not (layout.normal and (np.abs(extras.table(3, padding=0)) >= 2).any()):
            extras = extras.columns(layout.normal)
        return _colors(extras.columns(0, np.where(extras.counts >= 3 + layout.uv, 4, 0)))
    # Some programs add colours and still write plain OFF. Normals would not all be positive.
    is_plain = not layout.normal and not layout.uv
    if is_plain and np.isin(extras.counts, (3, 4)).all() and (extras.numbers() >= 0).all():
        return _colors(extras)
    return np.full((len(rows), 3), np.nan)


def _faces(lines: Rows, count: int) -> _Faces:
    """Each face has a line, whose rest is its colour. Without colours, lines may break anywhere."""
    rows = lines[:count]
    sizes = rows.columns(0, 1).numbers()
    if len(rows) == count and ((sizes >= 0) & (sizes < rows.counts) & (sizes % 1 == 0)).all():
        sizes = sizes.astype(np.int64)
        return _Faces(rows.columns(1, sizes).numbers(), sizes, _colors(rows.columns(1 + sizes, 4)))
    data, kind = lines.numbers().astype(float).tobytes(), np.dtype(float)
    (values, lengths), end = records.read(data, 0, count, [Field("corners", kind, kind)])
    if end < len(data):
        raise ValueError("its faces do not fit the counts in its header")
    return _Faces(values["corners"], lengths["corners"], np.full((count, 3), np.nan))


def _colors(rows: Rows) -> np.ndarray:
    """RGB or RGBA, as integers to 255 or fractions. A lone number indexes a map that we lack.

    Programs also write the fraction 1.0 as 1, so small integers count as such only beside larger.
    """
    colors = np.full((len(rows), 3), np.nan)
    is_colored = rows.counts >= 3
    rows = rows[is_colored]
    table = rows.table(4, padding=0)

    if (table >= 2).any():
        is_fraction = (table[:, :3] < 2).all(1) & rows.columns(0, 3).contain(".")
        table[~is_fraction] /= 255
    colors[is_colored] = np.clip(table[:, :3], 0, 1)
    return colors
