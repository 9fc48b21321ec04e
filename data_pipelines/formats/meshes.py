"""Mesh files in and out, through trimesh."""

import contextlib
import logging
import re
import warnings
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from data_pipelines import images
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from run_harness import files
from run_harness.errors import UserError, reading, require

SUFFIXES = (".obj", ".off", ".ply", ".stl", ".glb", ".gltf")
WRITTEN_SUFFIXES = (".obj", ".ply", ".stl", ".glb", ".off")
MAX_BYTES = 2**30
MAX_FACES = 20_000_000

_TEXTURE_SIDE = 512
_HEADERS = {
    ".off": rb"\W*C?OFF\s*(\d+)\s+(\d+)[^\n]*",
    ".ply": rb"ply\s+format ascii.*?end_header",
}

logging.getLogger("trimesh").addHandler(logging.NullHandler())


def read(path: files.PathLike, root: Path | None = None) -> list[Part]:
    """Reads every part of a file in its place, in the file's own axes and units.

    Materials and textures that are missing, or that lie outside `root` (by default the file's
    folder), are left out, and such a part is grey.
    """
    source = Path(path)
    require(
        source.suffix.lower() in SUFFIXES,
        f"{source} is not a kind of mesh that can be read: {', '.join(SUFFIXES)}.",
    )
    with (
        reading(source, "a mesh"),
        source.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
    ):
        require(source.stat().st_size <= MAX_BYTES, f"{source} is larger than 1 GiB. Simplify it.")
        _check_counts(source)
        resolver = _Resolver(source.parent, root or source.parent)
        scene = trimesh.load_scene(file, source.suffix[1:].lower(), resolver, process=False)
        placed = [
            (scene.geometry[scene.graph[n][1]], scene.graph[n][0])
            for n in sorted(scene.graph.nodes_geometry, key=str)
        ]
        placed = [
            each for each in placed if isinstance(each[0], trimesh.Trimesh) and len(each[0].faces)
        ]
        require(placed, f"{source} has no faces. Export it as a surface, not as points or lines.")
        count = sum(len(geometry.faces) for geometry, _ in placed)
        require(count <= MAX_FACES, f"{source} has more than {MAX_FACES:,} faces. Simplify it.")
        parts = [
            _part(geometry).mapped(pose[:3, :3]).moved(pose[:3, 3]) for geometry, pose in placed
        ]
        low, high = mesh.bounds(parts)
        extent = np.linalg.norm(high - low)
    require(np.isfinite(extent), f"{source} has a vertex that is not a finite number. Repair it.")
    require(extent > 0, f"{source} has no extent: all its vertices are one point.")
    return parts


def write(path: Path, part: Part, note: str = "") -> None:
    """Writes geometry in the format of the path's ending, with a note if that has room."""
    surface = trimesh.Trimesh(part.vertices, part.faces, process=False, metadata={"note": note})
    kind = path.suffix[1:].lower()
    surface.export(path, kind, **({"header": " ".join(note.split())} if kind == "obj" else {}))


def _check_counts(path: Path) -> None:
    """Holds a text file to the counts in its header. trimesh takes whatever lines there are."""
    pattern = _HEADERS.get(path.suffix.lower())
    content = re.sub(rb"#.*", b"", path.read_bytes()) if pattern else b""
    if pattern and (header := re.match(pattern, content, re.DOTALL)):
        counts = [n for n in header.groups() if n] or re.findall(rb"element +\S+ +(\d+)", header[0])
        claimed = sum(map(int, counts))
        found = sum(1 for _ in re.finditer(rb"\S.*", content[header.end() :]))
        if found < claimed:
            raise ValueError(f"it has {found:,} of the {claimed:,} lines that its header promises")


class _Resolver(trimesh.resolvers.FilePathResolver):
    """Opens what a mesh file names, if that is under `root`."""

    def __init__(self, folder: Path, root: Path) -> None:
        super().__init__(str(folder))
        self._from_root, self._root = folder.relative_to(root), root

    def get(self, name: str) -> bytes:
        """Like trimesh, also looks beside the mesh for a file that was named by an old path."""
        for relative in (name.strip(), PureWindowsPath(name.strip()).name):
            with contextlib.suppress(UserError, OSError):
                return files.inside(self._root, str(self._from_root / relative), "It").read_bytes()
        raise FileNotFoundError(name)


def _part(geometry: trimesh.Trimesh) -> Part:
    vertices, faces, visual = np.array(geometry.vertices), np.array(geometry.faces), geometry.visual
    if faces.ndim != 2 or faces.min() < 0 or faces.max() >= len(vertices):
        raise ValueError("a face names a vertex that is missing")
    part = Part(vertices, faces)
    if isinstance(visual, trimesh.visual.TextureVisuals):
        return _with_material(part, visual)
    if isinstance(visual, trimesh.visual.ColorVisuals) and visual.kind == "vertex":
        return part.painted(visual.vertex_colors[faces, :3] / 255)
    if isinstance(visual, trimesh.visual.ColorVisuals) and visual.kind == "face":
        return part.painted(np.repeat(visual.face_colors[:, None, :3], 3, 1) / 255)
    return part


def _with_material(part: Part, visual: Any) -> Part:
    material, uv = visual.material, visual.uv
    is_pbr = isinstance(material, trimesh.visual.material.PBRMaterial)
    picture = material.baseColorTexture if is_pbr else getattr(material, "image", None)
    color = material.baseColorFactor if is_pbr else material.main_color
    color = np.ones(3) if color is None else np.asarray(color)[:3] / 255
    if is_pbr:  # glTF's factor and vertex colours are linear, and multiply.
        if "color" in visual.vertex_attributes:
            corners = trimesh.visual.to_rgba(visual.vertex_attributes["color"])[part.faces, :3]
            color = color * corners / 255
        color = images.linear_to_srgb(color)
    if picture is None or uv is None or len(uv) != len(part.vertices):
        return part.painted(color)
    try:
        picture = picture.convert("RGB")
    except OSError:  # A damaged texture counts as a missing one.
        return part.painted(color)
    picture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE), Image.Resampling.BOX)
    # In an OBJ file the texture replaces the colour, and in glTF it multiplies it.
    tint = color if is_pbr else np.ones(3)
    return Part(part.vertices, part.faces, tint, np.array(uv)[:, :2], np.asarray(picture))
