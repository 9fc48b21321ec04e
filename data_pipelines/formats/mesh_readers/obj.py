"""Wavefront OBJ files."""

import functools
import re

import numpy as np

from data_pipelines.formats.mesh_readers import mtl, parts, polygons, text, textures
from data_pipelines.formats.mesh_readers.source import Source, utf8
from data_pipelines.formats.mesh_readers.text import Rows, Text
from data_pipelines.geometry.mesh import Part
from run_harness.errors import require

_SLASH = ord("/")


def read(source: Source) -> list[Part]:
    """Returns a part for each material. A texture hides vertex colours, and those hide `Kd`."""
    lines = Text(source.path, utf8(source.content)).lines()
    require(
        not lines.after(b"surf"),
        f"{source.path} has free-form surfaces (NURBS), which cannot be read. Export them as "
        "polygons.",
    )
    face_rows, vertex_rows, uv_rows = _face_rows(lines), lines.after(b"v"), lines.after(b"vt")
    if not face_rows:
        return []
    source.limit_faces(int((face_rows.counts - 2).sum()))
    vertices, colors = vertex_rows.table(3), _vertex_colors(vertex_rows)
    corners, uv_corners = _corners(face_rows, vertex_rows, uv_rows)
    triangles, owners = polygons.triangulate(vertices, corners, face_rows.counts)
    materials, labels = _materials(source, lines, face_rows)
    load = functools.cache(textures.load)
    uv = functools.cache(lambda: uv_rows.table(2, padding=0))

    by_material = []
    for label, members in parts.groups(labels[owners]):
        material, places = materials[label], triangles[members]
        is_mapped = (uv_corners[places] >= 0).all(1)
        name = material.texture_name
        if name and is_mapped.any() and (texture := load(material.texture, name, source.path)):
            mapped, places = places[is_mapped], places[~is_mapped]
            used, uv_faces = parts.compact(uv_corners[mapped])
            placed = uv()[used] * material.scale + material.offset
            pixels, placed = texture.repeating(placed, [material.wrap] * 2)
            by_material.append(parts.textured(vertices, corners[mapped], placed, uv_faces, pixels))
        if len(places):
            faces = corners[places]
            by_material.append(parts.painted(vertices, faces, _color(faces, colors, material)))
    return by_material


def _face_rows(lines: Rows) -> Rows:
    """The statements `f`, and `fo` as it was once spelled, that have three corners or more."""
    chosen = [lines.text.matching(lines.first, keyword) for keyword in (b"f", b"fo")]
    rows = lines[np.sort(np.concatenate(chosen))].columns(1)
    return rows[rows.counts >= 3]


def _corners(rows: Rows, vertex_rows: Rows, uv_rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Reads corners written as v, v/vt, v//vn or v/vt/vn, as indices of vertices and of uv.

    A corner with no place in a texture has -1 for that.
    """
    numbers, written = rows.numbers(separator=b"/"), rows.characters()
    uv_numbers = np.zeros(rows.counts.sum(), np.int64)
    if (is_slash := written == _SLASH).any():
        places = text.word_places(np.where(is_slash, 0, written))
        opens_corner = ~is_slash[places - 1]
        if opens_corner.sum() != len(uv_numbers):
            raise ValueError("a face has a corner with no vertex")
        is_uv = ~opens_corner & ~is_slash[places - 2] & np.roll(opens_corner, 1)
        uv_numbers[np.cumsum(opens_corner)[is_uv] - 1] = numbers[is_uv]
        numbers = numbers[opens_corner]

    corners = _from_zero(numbers, rows, vertex_rows)
    if (is_wrong := (corners < 0) | (corners >= len(vertex_rows))).any():
        wrong = is_wrong.argmax()
        raise rows.error(
            np.searchsorted(np.cumsum(rows.counts), wrong, "right"),
            f"the face cannot be read, as there is no vertex {numbers[wrong]}. The file has "
            f"{len(vertex_rows):,}, which count from 1. Export it again.",
        )
    uv_corners = _from_zero(uv_numbers, rows, uv_rows)
    uv_corners[uv_corners >= len(uv_rows)] = -1
    return polygons.checked(corners, len(vertex_rows)), uv_corners


def _from_zero(numbers: np.ndarray, rows: Rows, listed: Rows) -> np.ndarray:
    """Positive numbers count from 1, and negative ones back from the latest before their line."""
    if (numbers >= 0).all():
        return numbers - 1
    so_far = np.repeat(np.searchsorted(listed.first, rows.first), rows.counts)
    return np.where(numbers < 0, so_far + numbers, numbers - 1)


def _vertex_colors(rows: Rows) -> np.ndarray | None:
    """Colours that follow positions, or ZBrush's from its comments. NaN stands for none."""
    if (is_colored := rows.counts >= 6).any():
        colors = np.full((len(rows), 3), np.nan)
        colors[is_colored] = parts.fractions(rows[is_colored].columns(3).table(3))
        return colors
    digits = b"".join(re.findall(rb"#MRGB ((?:[0-9a-fA-F]{8})+)", rows.text.content))
    if len(digits) == 8 * len(rows):
        return np.frombuffer(bytes.fromhex(digits.decode()), np.uint8).reshape(-1, 4)[:, 1:] / 255
    return None


def _color(faces: np.ndarray, colors: np.ndarray | None, material: mtl.Material) -> np.ndarray:
    """Programs fill in white for vertices that were never painted, so that yields to `Kd`."""
    if colors is None:
        return material.color
    corners = colors[faces]
    is_missing = np.isnan(corners)
    if is_missing.all() or ((corners == 1).all() and (material.color != parts.GREY).any()):
        return material.color
    return np.where(is_missing, material.color, corners)


def _materials(
    source: Source, lines: Rows, face_rows: Rows
) -> tuple[list[mtl.Material], np.ndarray]:
    """The materials in use, and each face's place among them."""
    switches, libraries = lines.after(b"usemtl"), lines.after(b"mtllib").names()
    known = mtl.read(source, libraries) if switches or libraries else {}
    names = switches.names()
    places = {name: place for place, name in enumerate(dict.fromkeys(names), 1)}
    # Scanners name a library of one material, and never switch to it.
    first = next(iter(known.values())) if len(known) == 1 and not names else mtl.Material()
    materials = [first, *(known.get(name) or mtl.named(known, name) for name in places)]
    labels = np.array([0, *map(places.get, names)])
    return materials, labels[np.searchsorted(switches.first, face_rows.first)]
