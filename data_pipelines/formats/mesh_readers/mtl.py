"""The material libraries of OBJ files: diffuse colours and textures."""

import contextlib
import dataclasses
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from data_pipelines.formats.mesh_readers import parts
from data_pipelines.formats.mesh_readers.source import Source, utf8
from data_pipelines.formats.mesh_readers.textures import Wrap

_LOG = logging.getLogger(__name__)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_OPTION = re.compile(
    rf"-(o|s|t|mm|bm|boost|texres)((?:\s+{_NUMBER}){{1,3}})\s+"
    r"|-(blendu|blendv|cc|clamp|imfchan|type|colorspace)\s+(\S+)\s+",
    re.IGNORECASE,
)


@dataclasses.dataclass
class Material:
    """A colour, and a texture that replaces it. A place `uv` lies at `offset + scale * uv`."""

    color: np.ndarray = dataclasses.field(default_factory=parts.GREY.copy)
    texture: Path | None = None
    texture_name: str = ""
    offset: Sequence[float] = (0, 0)
    scale: Sequence[float] = (1, 1)
    wrap: Wrap = "repeat"


def read(source: Source, statements: Sequence[str]) -> dict[str, Material]:
    """The materials of an OBJ file's `mtllib` statements, or else of the library with its name."""
    paths = [path for names in dict.fromkeys(statements) for path in _libraries(source, names)]
    materials: dict[str, Material] = {}
    for path in paths or _libraries(source, f"{source.path.stem}.mtl"):
        with contextlib.suppress(OSError):
            materials = dict(_materials(source.sibling(path), source)) | materials
    lost = [names for names in dict.fromkeys(statements) if not _libraries(source, names)]
    if lost and (paths or not materials):
        _LOG.warning(
            "%s lacks its materials %s, and is coloured without them.", source.path, lost[0]
        )
    return materials


def named(materials: dict[str, Material], name: str) -> Material:
    """Looks a material up. What follows `#` may be a comment, or a part of the name."""
    for loosen in (str, _uncommented, str.casefold):
        for known, material in materials.items():
            if loosen(known) == loosen(name):
                return material
    return Material()


def _uncommented(rest: str) -> str:
    return re.sub(r"\s+#(?!\d).*", "", rest)


def _find(source: Source, name: str) -> Path | None:
    return source.find(name.strip('"'), _uncommented(name).strip('"'))


def _libraries(source: Source, names: str) -> list[Path]:
    """Spaces separate libraries, but many programs write one name that has spaces."""
    if whole := _find(source, names):
        return [whole]
    for pattern in (r'(?i)"[^"]*"|\S.*?\.mtl(?!\S)', r"\S+"):
        split = [name for name in re.findall(pattern, names) if name != names]
        if libraries := [path for name in split if (path := _find(source, name))]:
            return libraries
    return []


def _materials(library: Source, mesh: Source) -> Iterator[tuple[str, Material]]:
    material = Material()
    for line in re.sub(rb"(?m)^([^#\r\n]*)\\\r?\n", rb"\1 ", utf8(library.content)).splitlines():
        keyword, rest = map(os.fsdecode, [*line.strip().split(None, 1), b"", b""][:2])
        if keyword.lower() == "newmtl":
            yield rest, (material := Material())
        elif keyword.lower() == "kd":
            with contextlib.suppress(ValueError):  # As for `Kd spectral FILE`.
                color = np.array(rest.partition("#")[0].split()[:3], float)
                material.color = parts.fractions(np.nan_to_num(color) * np.ones(3))
        elif keyword.lower() == "map_kd":
            name = material.texture_name = _apply_options(material, rest)
            material.texture = _find(library, name) or _find(mesh, name)


def _apply_options(material: Material, rest: str) -> str:
    """Takes in the options before a texture's name, and returns that name."""
    while option := _OPTION.match(rest):
        name, values = (option[1] or option[3]).lower(), (option[2] or option[4]).split()
        if name == "o":
            material.offset = [*map(float, values), 0][:2]
        elif name == "s":
            material.scale = [*map(float, values), 1][:2]
        elif name == "clamp":
            material.wrap = "clamp" if values[0].lower() == "on" else "repeat"
        rest = rest[option.end() :]
    return rest
