"""Finds the shapes in a download or a folder, without loading them."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from data_pipelines.formats import meshes
from data_pipelines.formats.camera_files import photos, scene_folders
from data_pipelines.records import manifest
from run_harness.errors import reading
from run_harness.storage import files

SYNSETS = {
    "02691156": "plane",
    "02828884": "bench",
    "02933112": "cabinet",
    "02958343": "car",
    "03001627": "chair",
    "03211117": "monitor",
    "03636649": "lamp",
    "03691459": "speaker",
    "04090263": "rifle",
    "04256520": "sofa",
    "04379243": "table",
    "04401088": "telephone",
    "04530566": "watercraft",
}
_OBJ_FACE = re.compile(rb"(^|\r)\s*f\s")
_PLY_FACES = re.compile(rb"element\s+(face|tristrips)\s+0*[1-9]")


@dataclasses.dataclass(frozen=True)
class ShapeFile:
    """Where one shape is.

    Attributes:
        layout: "meshes", "posed", "modelnet", "shapenet-v1", "shapenet-v2" or "r2n2".
        category: Its name; a synset's id only if it is not one of the 13.
        name: The shape's id.
        path: The mesh or binvox file, which may be missing.
        root: What the file may refer to lies under this.
        up: Its up axis.
        split: If the layout decides it.
        pictures: The folder of its posed pictures, if it comes with any.
    """

    layout: str
    category: str
    name: str
    path: Path
    root: Path
    up: str = "y"
    split: str | None = None
    pictures: Path | None = None


def find(root: Path) -> list[ShapeFile]:
    """Lists the shapes under a folder, in a fixed order."""
    if not root.is_dir():
        return []
    if (root / "ShapeNetRendering").is_dir():
        return list(_r2n2(root))
    return list(_walk(root, root, None, None))


def recognises(path: Path) -> bool:
    """Tells whether a path is a mesh, or holds shapes. Point clouds beside views are none."""
    if path.is_file():
        return path.suffix.lower() in meshes.SUFFIXES
    shapes = find(path)
    if not all(is_point_cloud(each.path) for each in shapes):
        return True
    has_views = scene_folders.find(path) or manifest.split_folders(path) or photos.recognise(path)
    return bool(shapes) and not has_views


def is_point_cloud(path: Path) -> bool:
    """Tells whether a PLY or OBJ file has points and no faces. A damaged one is still a mesh."""
    if path.suffix.lower() not in (".ply", ".obj") or not path.is_file():
        return False
    with reading(path, "a mesh"), path.open("rb") as file:
        if path.suffix.lower() == ".obj":
            has_points = False
            for line in file:
                if _OBJ_FACE.search(line):
                    return False
                has_points |= line.startswith(b"v")
            return has_points
        header, end, _ = file.read(2**16).partition(b"end_header")
        return bool(end) and not _PLY_FACES.search(header)


def _r2n2(root: Path) -> Iterator[ShapeFile]:
    for synset in files.subfolders(root / "ShapeNetRendering"):
        names = sorted(model.name for model in files.subfolders(synset))
        for place, name in enumerate(names):
            grid = root / "ShapeNetVox32" / synset.name / name / "model.binvox"
            split = "train" if place < int(0.8 * len(names)) else "test"
            category, pictures = SYNSETS.get(synset.name, synset.name), synset / name / "rendering"
            yield ShapeFile("r2n2", category, name, grid, root, "y", split, pictures)


def _shapenet(synset: Path) -> Iterator[ShapeFile]:
    category = SYNSETS.get(synset.name, synset.name)
    for model in files.subfolders(synset):
        if (model / "models").is_dir():
            path = model / "models/model_normalized.obj"
            yield ShapeFile("shapenet-v2", category, model.name, path, model)
        else:
            yield ShapeFile("shapenet-v1", category, model.name, model / "model.obj", model)


def _is_synset(folder: Path, inner: list[Path]) -> bool:
    """A date has eight digits too, so a synset must also hold a model."""
    models = (each / name for each in inner for name in ("model.obj", "models"))
    return len(folder.name) == 8 and folder.name.isdecimal() and any(map(Path.exists, models))


def _walk(
    root: Path, folder: Path, category: Path | None, split: str | None
) -> Iterator[ShapeFile]:
    """The category is the first folder on the way that is not named after a split."""
    inner, mesh_files = files.subfolders(folder), files.children(folder, meshes.SUFFIXES)
    if not mesh_files and _is_synset(folder, inner):
        yield from _shapenet(folder)
        return
    if (mesh_files or inner) and scene_folders.camera_files(folder):
        # Without a mesh of its own it is a scene, whatever other programs have left under it.
        label = category if category and category != folder else root.absolute()
        for path in [path for path in mesh_files if not is_point_cloud(path)][:1]:
            name = folder.absolute().name
            yield ShapeFile("posed", label.name, name, path, root, "z", split, folder)
        return
    is_modelnet = split is not None and category == folder.parent
    for path in mesh_files:
        within = path.relative_to(category or root).with_suffix("").parts
        name = "/".join(part for part in within if part.lower() not in manifest.SPLIT_FOLDERS)
        is_off = path.suffix.lower() == ".off"
        layout, up = ("modelnet", "z") if is_modelnet and is_off else ("meshes", "y")
        label = category or root.absolute()
        yield ShapeFile(layout, label.name, name or path.stem, path, root, up, split)
    for child in inner:
        if child.is_symlink() and folder.resolve().is_relative_to(child.resolve()):
            continue
        if child.name.lower() in manifest.SPLIT_FOLDERS:
            yield from _walk(root, child, category, manifest.SPLIT_FOLDERS[child.name.lower()])
        else:
            yield from _walk(root, child, category or child, split)
