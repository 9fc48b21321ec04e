"""Asks the formats whether a path holds scenes or shapes."""

from pathlib import Path

from data_pipelines.formats.camera_files import bop, scene_folders
from data_pipelines.formats.datasets import shape_folders
from data_pipelines.records import manifest
from run_harness.errors import require


def kind_of(path: Path) -> str:
    """Returns "shapes" or "scenes". Posed pictures with a mesh are shapes."""
    require(path.exists(), f"{path} does not exist. Check the path.")
    if manifest.is_dataset(path):
        return manifest.read(path)["kind"]
    comes_with_meshes = bop.is_dataset(path) or scene_folders.comes_with_meshes(path)
    return "shapes" if not comes_with_meshes and shape_folders.recognises(path) else "scenes"
