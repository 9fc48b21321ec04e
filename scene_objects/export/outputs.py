"""The files that `scene-objects extract` writes."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from tqdm import tqdm

from data_pipelines.captures.capture import Capture, View
from data_pipelines.formats import colored_meshes
from run_harness.storage import files
from scene_objects import threads
from scene_objects.config import Settings
from scene_objects.export import page, physics
from scene_objects.meshing import drawing
from scene_objects.pipeline import extract
from scene_objects.result import Extraction, SceneObject

FORMAT_VERSION = 1


def extract_files(
    capture: Capture | files.PathLike, out: files.PathLike, settings: Settings | None = None
) -> Extraction:
    """Runs `extract`, and writes the meshes, masks, depths, MuJoCo model and page."""
    settings = settings or Settings()
    with files.new_folder(out) as folder:
        result = extract(capture, settings)
        for name in ("objects", "masks", "depth"):
            (folder / name).mkdir()
        entries = [
            _write_object(folder, each, n, result) for n, each in enumerate(result.objects, 1)
        ]
        _write_scene(folder / "scene.glb", result)
        physics.write(folder / "scene.xml", result.objects, result.stage)
        depth_scale = _write_views(folder, result)
        about = {
            "format_version": FORMAT_VERSION,
            "capture": result.capture.name,
            "objects": entries,
            "up": result.stage.up.tolist(),
            "support": result.stage.origin.tolist(),
            "workspace_radius": 1 / result.stage.scale,
            "depth_scale": depth_scale,
            "warnings": list(result.warnings),
            "camera_error": result.camera_error,
            "comparison": {
                key: getattr(result.comparison, key) for key in ("name", "is_held_out", "psnr")
            },
            "fitted_views": list(result.fitted_views),
            "left_out": dict(result.capture.left_out),
            "poses": {view.name: view.pose.tolist() for view in result.capture},
            "seconds": dict(result.seconds),
            "settings": dataclasses.asdict(settings),
        }
        files.write_json(folder / "objects.json", about)
        page.write(folder / "index.html", result)
    return result


def _write_object(
    folder: Path, one: SceneObject, number: int, result: Extraction
) -> dict[str, Any]:
    name, (pose, sides) = f"objects/{number:02}.glb", one.box(result.stage.up)
    colored_meshes.write(folder / name, one.mesh, one.colors, one.name)
    return {
        "name": one.name,
        "mesh": name,
        "box": [one.mesh.vertices.min(0).tolist(), one.mesh.vertices.max(0).tolist()],
        "pose": pose.tolist(),
        "size": sides.tolist(),
        "volume": one.volume,
        "fit": one.fit,
        "seen": one.seen,
        "warnings": list(one.warnings),
    }


def _write_scene(path: Path, result: Extraction) -> None:
    """Each object is a node at its own pose. A scene without objects has just an empty node."""
    scene = trimesh.Scene()
    for each in result.objects:
        pose = each.box(result.stage.up)[0]
        local = each.mesh.moved(-pose[:3, 3]).mapped(pose[:3, :3].T)
        surface = colored_meshes.for_gltf(local, each.colors)
        scene.add_geometry(surface, node_name=each.name, geom_name=each.name, transform=pose)
    path.write_bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=True))


def _write_views(folder: Path, result: Extraction) -> float:
    """Writes each picture's mask and depth. Returns the length that a depth of 1 stands for."""
    stage, parts = result.stage, [each.mesh for each in result.objects]
    farthest = max(np.linalg.norm(view.pose[:, 3] - stage.origin) for view in result.capture)
    unit = float(10 ** np.ceil(np.log10((farthest + 2 / stage.scale) / 65_535)))

    def write(view: View) -> None:
        drawn = drawing.draw(parts, view.lens, view.pose)
        depths = drawing.with_support(drawn.depths, view.lens, view.pose, stage) / unit
        layers = {"masks": drawn.ids, "depth": (np.clip(depths, 0, 65_534) + 0.5).astype(np.uint16)}
        for name, layer in layers.items():
            Image.fromarray(layer).save(folder / name / f"{view.name}.png", compress_level=1)
        bar.update()

    with tqdm(total=len(result.capture), desc="masks", unit="view", delay=2) as bar:
        threads.each(write, result.capture.views)
    return unit
