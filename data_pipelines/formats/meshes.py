"""Mesh files in and out."""

import logging
from pathlib import Path

import numpy as np
import trimesh

from data_pipelines.formats.mesh_readers import gltf, obj, off, ply, stl
from data_pipelines.formats.mesh_readers.source import Source
from data_pipelines.geometry.mesh import Part
from run_harness.errors import UserError, reading, require
from run_harness.storage import files

_READERS = {
    ".obj": obj.read,
    ".off": off.read,
    ".ply": ply.read,
    ".stl": stl.read,
    ".glb": gltf.read,
    ".gltf": gltf.read,
}

SUFFIXES = tuple(_READERS)
WRITTEN_SUFFIXES = (".obj", ".ply", ".stl", ".glb", ".off")
MAX_BYTES = 2**30
MAX_FACES = 20_000_000

logging.getLogger("trimesh").addHandler(logging.NullHandler())


def read(path: files.PathLike, root: Path | None = None) -> list[Part]:
    """Reads every part of a file in its place, in the file's own axes and units.

    Materials and textures that are missing, or that lie outside `root` (by default the file's
    folder), are left out, and such a part is grey. Vertices that no face uses are left out too.
    """
    file = Path(path)
    if file.suffix.lower() not in SUFFIXES:
        raise UserError(f"{file} is not a kind of mesh that can be read: {', '.join(SUFFIXES)}.")
    with reading(file, "a mesh"), np.errstate(all="ignore"):
        require(file.stat().st_size <= MAX_BYTES, f"{file} is larger than 1 GiB. Simplify it.")
        source = Source(file, root or file.parent, MAX_FACES, file.read_bytes())
        require(source.content, f"{file} is empty. Copy or export it again.")
        require(
            not source.content.startswith(b"version https://git-lfs"),
            f"{file} only points to a mesh in Git LFS. Fetch it with 'git lfs pull'.",
        )
        parts = _READERS[file.suffix.lower()](source)
        require(parts, f"{file} has no faces. Export it as a surface, not as points or lines.")
        source.limit_faces(sum(len(part.faces) for part in parts))
        extent = np.linalg.norm(np.ptp(np.concatenate([part.vertices for part in parts]), axis=0))
    require(np.isfinite(extent), f"{file} has a vertex that is not a finite number. Repair it.")
    require(extent > 0, f"{file} has no extent: all its vertices are one point.")
    return parts


def write(path: Path, part: Part, note: str = "") -> None:
    """Writes geometry in the format of the path's ending, with a note if that has room."""
    surface = trimesh.Trimesh(part.vertices, part.faces, process=False, metadata={"note": note})
    kind = path.suffix[1:].lower()
    surface.export(path, kind, **({"header": " ".join(note.split())} if kind == "obj" else {}))
