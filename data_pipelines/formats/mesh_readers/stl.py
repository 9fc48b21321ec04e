"""STL files, as text or binary."""

import re

import numpy as np

from data_pipelines.formats.mesh_readers import parts, polygons, ragged
from data_pipelines.formats.mesh_readers.source import Source, utf8
from data_pipelines.formats.mesh_readers.text import Rows, Text
from data_pipelines.geometry.mesh import Part

_TITLE, _HEADER = 80, 84
_TEXT = re.compile(rb"facet\s+normal|outer\s+loop|endsolid", re.IGNORECASE)
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(source: Source) -> list[Part]:
    """Returns one part, however many solids there are."""
    content = source.content
    count = int.from_bytes(content[_TITLE:_HEADER], "little")
    # A binary file's title may begin with "solid" too, so its size decides first.
    fits = len(content) == _HEADER + count * _FACET.itemsize
    is_text = not fits and _TEXT.search(content[:4096].replace(b"\0", b""))
    return _text(source) if is_text else _binary(source, count)


def _binary(source: Source, count: int) -> list[Part]:
    room, spare = divmod(len(source.content) - _HEADER, _FACET.itemsize)
    if room < 0:
        raise ValueError("it has neither facets in words nor a binary header")
    if room < count:
        raise ValueError(f"it holds {room:,} of the {count:,} faces that it promises")
    facets = np.frombuffer(source.content, _FACET, count if spare else room, _HEADER)
    # A program that streams its faces may never go back to count them. Zeros are only padding.
    facets = facets[(np.arange(len(facets)) < count) | facets["corners"].any((1, 2))]
    if not len(facets):
        return []
    source.limit_faces(len(facets))
    vertices = facets["corners"].reshape(-1, 3).astype(float)
    color = _color(source.content[:_TITLE], facets["attribute"])
    return [parts.painted(vertices, np.arange(len(vertices)).reshape(-1, 3), color)]


def _color(title: bytes, attributes: np.ndarray) -> np.ndarray:
    """Five bits a channel. Magics marks a colour by a clear top bit, and VisCAM by a set one."""
    is_set = attributes >= 2**15
    if magics := re.search(rb"COLOR=(...)", title, re.DOTALL):
        default, has_own, shifts = np.array(list(magics[1])) / 255, ~is_set, [0, 5, 10]
        has_own &= attributes.any()
    else:
        default, has_own, shifts = parts.GREY, is_set, [10, 5, 0]
    if not has_own.any():
        return default
    return np.where(has_own[:, None], (attributes[:, None] >> np.array(shifts) & 31) / 31, default)


def _text(source: Source) -> list[Part]:
    text = Text(source.path, utf8(source.content))
    words = np.arange(len(text))
    outers, ends = text.matching(words, b"outer"), text.matching(words, b"endloop")
    starts = outers[text.matching(outers + 1, b"loop")] + 2
    last = text.places[ends[-1]] if len(ends) else 0
    if len(starts) != len(ends) or not re.search(rb"(?i)end\s*solid", text.content[last:]):
        raise ValueError("it does not close every loop and solid")
    sizes, spare = np.divmod(ends - starts, 4)
    if (is_wrong := (spare != 0) | (sizes < 0)).any():
        place = text.places[starts[is_wrong.argmax()] - 1]
        raise text.error(place, "each vertex of this loop needs three numbers. Repair it.")
    first = ragged.ranges(starts + 1, sizes, step=4)
    vertices = Rows(text, first, np.full(len(first), 3)).table(3)
    faces, _ = polygons.triangulate(vertices, np.arange(len(vertices)), sizes)
    return [parts.painted(vertices, faces)] if len(faces) else []
