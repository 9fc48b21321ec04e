"""Writes a mesh with its normals, and a texture or vertex colours on a matte material.

A mesh that is far from the origin, as at UTM coordinates, keeps its precision in every format.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import trimesh

from data_pipelines import images
from data_pipelines.formats import glb, meshes
from data_pipelines.geometry import mesh, meshing
from data_pipelines.geometry.mesh import Part

if TYPE_CHECKING:
    from data_pipelines.assets.atlas import Texture

_FAR = 100  # In diagonals of the mesh. Beyond it, single precision would show.
_POSITION = "%.15g %.15g %.15g"


def write(
    path: Path,
    part: Part,
    colors: np.ndarray | None = None,
    note: str = "",
    texture: "Texture | None" = None,
) -> None:
    """Writes the format of the path's ending. STL and OFF get the geometry alone.

    Args:
        path: An OBJ file gets an MTL file beside it, and its texture as a PNG file.
        part: The mesh.
        colors: [vertices, 3], sRGB in 0..1.
        note: For the formats that have room for one.
        texture: Replaces the colours in GLB and OBJ.
    """
    kind, is_far = path.suffix[1:].lower(), _offset(part).any()
    if kind == "glb":
        glb.write(path, [_node(path.stem, part, texture or colors)], note)
    elif kind == "obj":
        _write_obj(path, part, texture or colors, note)
    elif kind == "ply":
        _write_ply(path, part, colors, "double" if is_far else "float")
    elif kind == "stl" and is_far:  # Binary STL has only single precision.
        trimesh.Trimesh(part.vertices, part.faces, process=False).export(path, "stl_ascii")
    else:
        meshes.write(path, part, note)


def write_parts(path: Path, parts: Sequence[Part], note: str = "") -> None:
    """Writes bare meshes: as nodes in GLB, objects in OBJ, and separate shells in the others."""
    names = [f"part_{number:02}" for number in range(len(parts))]
    if path.suffix.lower() == ".glb":
        glb.write(path, [_node(*each) for each in zip(names, parts, strict=True)], note)
    elif path.suffix.lower() == ".obj":
        text, first = _comment(note), 1
        for name, part in zip(names, parts, strict=True):
            text += f"o {name}\n" + _lines(f"v {_POSITION}", part.vertices)
            text += _lines("f %d %d %d", part.faces + first)
            first += len(part.vertices)
        path.write_text(text, "utf-8", "replace")
    else:
        write(path, mesh.join(parts), note=note)


def texture_path(obj: Path) -> Path:
    """Where the texture of an OBJ file is written."""
    return _library(obj).with_suffix(".texture.png")


def _library(obj: Path) -> Path:
    return obj.with_name(re.sub(r"[\s#]", "_", obj.stem) + ".mtl")  # A space would part names.


def _offset(part: Part) -> np.ndarray:
    """The middle of a mesh that is far from the origin, and 0 for any other."""
    low, high = mesh.bounds([part])
    return (low + high) / 2 * (np.abs(low).max() > _FAR * np.linalg.norm(high - low))


def _node(name: str, part: Part, paint: "Texture | np.ndarray | None" = None) -> glb.Node:
    pose = np.eye(4)
    pose[:3, 3] = _offset(part)
    return glb.Node(name, part.moved(-pose[:3, 3]), paint, pose)


def _comment(note: str) -> str:
    return f"# {' '.join(note.split())}\n"


def _lines(pattern: str, table: np.ndarray) -> str:
    return f"{pattern}\n" * len(table) % tuple(table.ravel().tolist())


def _write_obj(path: Path, part: Part, paint: "Texture | np.ndarray | None", note: str) -> None:
    """Faces share their positions across the texture's seams, so the surface stays closed."""
    text = f"{_comment(note)}mtllib {_library(path).name}\nusemtl photo\n"
    if paint is None or isinstance(paint, np.ndarray):
        colors = np.full_like(part.vertices, 0.7) if paint is None else paint
        diffuse = _lines("Kd %.3f %.3f %.3f", colors.mean(0, keepdims=True))
        text += _lines(f"v {_POSITION} %.3f %.3f %.3f", np.c_[part.vertices, colors])
        faces = _lines("f %d//%d %d//%d %d//%d", (part.faces + 1).repeat(2, 1))
    else:
        texture_path(path).write_bytes(images.encode_png(paint.image))
        diffuse = f"Kd 1 1 1\nmap_Kd {texture_path(path).name}\n"
        _, uv, corners = paint.split(part.faces)
        text += _lines(f"v {_POSITION}", part.vertices) + _lines("vt %.6f %.6f", uv)
        indices = np.dstack([part.faces, corners, part.faces]) + 1
        faces = _lines("f %d/%d/%d %d/%d/%d %d/%d/%d", indices)
    text += _lines("vn %.3f %.3f %.3f", meshing.vertex_normals(part)) + faces
    _library(path).write_text(f"newmtl photo\n{diffuse}Ks 0 0 0\nillum 1\n", "utf-8", "replace")
    path.write_text(text, "utf-8", "replace")


def _write_ply(path: Path, part: Part, colors: np.ndarray | None, precision: str) -> None:
    """Binary. trimesh's exporter has only single precision."""
    groups = [
        (precision, "x y z", part.vertices),
        ("float", "nx ny nz", meshing.vertex_normals(part)),
    ]
    if colors is not None:
        groups.append(("uchar", "red green blue", images.to_bytes(colors)))
    types = {"double": "<f8", "float": "<f4", "uchar": "u1"}
    header = [
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(part.vertices)}",
        *(f"property {kind} {name}" for kind, names, _ in groups for name in names.split()),
        f"element face {len(part.faces)}\nproperty list uchar int vertex_indices\nend_header\n",
    ]
    vertices = [np.ascontiguousarray(table, types[kind]).view("u1") for kind, _, table in groups]
    faces = np.insert(np.ascontiguousarray(part.faces, "<i4").view("u1"), 0, 3, axis=1)
    path.write_bytes("\n".join(header).encode() + np.hstack(vertices).tobytes() + faces.tobytes())
