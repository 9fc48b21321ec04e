"""The files that `scene-objects extract` and `edit` write."""

import dataclasses
import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from data_pipelines.assets.bodies import Body
from data_pipelines.captures.capture import Capture, View
from data_pipelines.formats import colored_meshes, glb
from run_harness.storage import files
from scene_objects import threads
from scene_objects.calibration.support import Similarity
from scene_objects.config import Settings
from scene_objects.export import cameras, frames, page, physics
from scene_objects.export.finishing import extract
from scene_objects.export.options import AssetSettings
from scene_objects.meshing import drawing
from scene_objects.result import Extraction, SceneObject

FORMAT_VERSION = 1

_LOG = logging.getLogger(__name__)


def extract_files(
    capture: Capture | files.PathLike,
    out: files.PathLike,
    settings: Settings | None = None,
    assets: AssetSettings | None = None,
) -> Extraction:
    """Runs `extract`, and writes the meshes, assets, masks, depths, cameras, scene and page."""
    settings, assets = settings or Settings(), assets or AssetSettings()
    with files.new_folder(out) as folder:
        result = extract(capture, settings, assets)
        cameras.write(folder, result.capture)
        given = {**dataclasses.asdict(settings), **dataclasses.asdict(assets)}
        write(folder, result, assets.density, {"settings": given, **write_views(folder, result)})
    return result


def write(folder: Path, result: Extraction, density: float, more: Mapping[str, Any]) -> None:
    """Writes the files of textured objects, with `more` entries in `objects.json`."""
    started = time.monotonic()
    rigid = threads.each(lambda each: physics.rigid_body(each, result, density), result.objects)
    scene, bodies = frames.simulation(result), [body for body, _ in rigid]
    floating = physics.write(folder / "scene.xml", rigid, scene)
    for warning in floating:
        _LOG.warning(warning)
    result = dataclasses.replace(result, warnings=[*result.warnings, *floating])
    seconds = {**result.seconds, "physics": round(time.monotonic() - started, 1)}

    (folder / "objects").mkdir()
    entries = threads.each(
        lambda n: _write_object(folder, n + 1, result.objects[n], bodies[n], result.stage),
        range(len(bodies)),
    )
    glb.write(folder / "scene.glb", [_node(each, result.stage) for each in result.objects])
    turn = scene.scale * scene.rotation
    about = {
        "format_version": FORMAT_VERSION,
        "capture": result.capture.name,
        "objects": entries,
        "scale": result.scale._asdict(),
        "cameras_were_estimated": result.capture.cameras_were_estimated,
        "up": result.stage.up.tolist(),
        "support": result.stage.origin.tolist(),
        "workspace_radius": 1 / result.stage.scale,
        "to_simulation": [*np.c_[turn, -turn @ scene.origin].tolist(), [0, 0, 0, 1]],
        "warnings": list(result.warnings),
        "camera_error": result.camera_error,
        "comparison": {
            key: getattr(result.comparison, key) for key in ("name", "is_held_out", "psnr")
        },
        "fitted_views": list(result.fitted_views),
        "left_out": dict(result.capture.left_out),
        "seconds": seconds,
        **more,
    }
    files.write_json(folder / "objects.json", about)
    page.write(folder / "index.html", result, bodies)


def _write_object(
    folder: Path, number: int, one: SceneObject, body: Body, stage: Similarity
) -> dict[str, Any]:
    name, (pose, sides) = f"objects/{number:02}.glb", one.box(stage.up)
    colored_meshes.write(folder / name, one.mesh, one.colors, one.name)
    body.write(folder / "assets" / one.name)
    return {
        "name": one.name,
        "mesh": name,
        "asset": f"assets/{one.name}",
        "box": [one.mesh.vertices.min(0).tolist(), one.mesh.vertices.max(0).tolist()],
        "pose": pose.tolist(),
        "size": sides.tolist(),
        "volume": one.volume,
        "mass": body.mass,
        "mass_was_given": one.mass is not None,
        "convex_pieces": len(body.pieces),
        "fit": one.fit,
        "seen": one.seen,
        "warnings": list(one.warnings),
    }


def _node(one: SceneObject, stage: Similarity) -> glb.Node:
    pose = one.box(stage.up)[0]
    return glb.Node(
        one.name, one.mesh.moved(-pose[:3, 3]).mapped(pose[:3, :3].T), one.texture, pose
    )


def write_views(folder: Path, result: Extraction) -> dict[str, Any]:
    """Writes each picture's mask and depth. Returns what `objects.json` says of the views."""
    for name in ("masks", "depth"):
        (folder / name).mkdir()
    stage, parts = result.stage, [each.mesh for each in result.objects]
    farthest = max(np.linalg.norm(view.pose[:, 3] - stage.origin) for view in result.capture)
    unit = float(10 ** np.ceil(np.log10((farthest + 2 / stage.scale) / 65_535)))

    def write_view(view: View) -> None:
        drawn = drawing.draw(parts, view.lens, view.pose)
        depths = drawing.with_support(drawn.depths, view.lens, view.pose, stage)
        depths /= unit
        layers = {
            "masks": drawn.ids,
            "depth": depths.round(out=depths).clip(0, 65_534, out=depths).astype(np.uint16),
        }
        for name, layer in layers.items():
            Image.fromarray(layer).save(folder / name / f"{view.name}.png", compress_level=1)
        bar.update()

    with tqdm(total=len(result.capture), desc="masks", unit="view", delay=2) as bar:
        threads.each(write_view, result.capture.views)
    return {
        "depth_scale": unit,
        "poses": {view.name: view.pose.tolist() for view in result.capture},
    }
