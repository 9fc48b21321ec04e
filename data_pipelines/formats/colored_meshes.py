"""Writes a mesh with a colour and a normal at each vertex, and a matte material.

Colours at the vertices need no seams, so the surface stays closed in every program that reads it.
"""

import re
from pathlib import Path

import numpy as np
import trimesh

from data_pipelines import images
from data_pipelines.formats import meshes
from data_pipelines.geometry import meshing
from data_pipelines.geometry.mesh import Part


def write(path: Path, part: Part, colors: np.ndarray, note: str = "") -> None:
    """Writes the format of the path's ending. STL and OFF get the geometry alone.

    Args:
        path: An OBJ file gets an MTL file beside it.
        part: The mesh.
        colors: [vertices, 3], sRGB in 0..1.
        note: For the formats that have room for one.
    """
    kind = path.suffix[1:].lower()
    if kind not in ("obj", "ply", "glb"):
        meshes.write(path, part, note)
        return
    if kind == "obj":
        _write_obj(path, part, meshing.vertex_normals(part), colors, note)
        return
    surface = for_gltf(part, colors)
    surface.metadata["note"] = note
    if kind == "ply":
        surface.visual = trimesh.visual.ColorVisuals(vertex_colors=images.to_bytes(colors))
    surface.export(path, kind, **{"vertex_normal" if kind == "ply" else "include_normals": True})


def for_gltf(part: Part, colors: np.ndarray) -> trimesh.Trimesh:
    """The mesh with its normals, its material, and linear colours, as glTF wants them."""
    normals = meshing.vertex_normals(part)
    surface = trimesh.Trimesh(part.vertices, part.faces, vertex_normals=normals, process=False)
    matte = trimesh.visual.material.PBRMaterial("photo", metallicFactor=0.0, roughnessFactor=0.8)
    surface.visual = trimesh.visual.TextureVisuals(material=matte)
    surface.visual.vertex_attributes["color"] = images.to_bytes(images.srgb_to_linear(colors))
    return surface


def _write_obj(path: Path, part: Part, normals: np.ndarray, colors: np.ndarray, note: str) -> None:
    """The material has the mean colour, for the programs that ignore those of vertices."""
    library = path.with_name(re.sub(r"[\s#]", "_", path.stem) + ".mtl")  # A space would part names.
    material = "newmtl photo\nKd {:.3f} {:.3f} {:.3f}\nKs 0 0 0\nillum 1\n"
    library.write_text(material.format(*colors.mean(0)), "utf-8")
    tables = {
        "v %.7g %.7g %.7g %.3f %.3f %.3f\n": np.c_[part.vertices, colors],
        "vn %.3f %.3f %.3f\n": normals,
        "f %d//%d %d//%d %d//%d\n": (part.faces + 1).repeat(2, 1),
    }
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.write(f"# {' '.join(note.split())}\nmtllib {library.name}\nusemtl photo\n")
        for line, table in tables.items():
            file.write(line * len(table) % tuple(table.ravel().tolist()))
