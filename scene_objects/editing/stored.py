"""Reads back what `extract` or `edit` wrote."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.assets import bodies
from data_pipelines.assets.atlas import Texture
from data_pipelines.captures.capture import Capture
from data_pipelines.captures.sources import open_capture
from data_pipelines.formats import colored_meshes, meshes
from data_pipelines.geometry import meshing
from data_pipelines.geometry.mesh import Part
from run_harness.errors import reading, require
from run_harness.storage import files
from scene_objects.calibration.support import Similarity
from scene_objects.export import finishing, physics
from scene_objects.export.outputs import FORMAT_VERSION
from scene_objects.result import Comparison, Extraction, Scale, SceneObject


def read(folder: Path, photos: files.PathLike | None = None) -> tuple[Extraction, dict[str, Any]]:
    """Returns a result, and its `objects.json`.

    Args:
        folder: The result's.
        photos: Its capture, for a result that holds no photos. Without either, it has no views.
    """
    path = folder / "objects.json"
    require(path.is_file(), f"{folder} has no objects.json. Name what `extract` wrote.")
    about = files.read_versioned_json(path, FORMAT_VERSION)
    with reading(path, "a result"):
        require(about["objects"], f"{folder} has no objects to edit.")
        up, origin, radius = (np.array(about[key]) for key in ("up", "support", "workspace_radius"))
        stage = Similarity.on_plane(np.r_[up, -up @ origin], origin, float(radius))
        if "to_simulation" in about:
            turn = np.array(about["to_simulation"])[:3, :3]
            stage = dataclasses.replace(stage, rotation=turn / np.linalg.norm(turn[0]))
        nothing = np.zeros((0, 0, 3), np.uint8)
        result = Extraction(
            _capture(folder, about, photos),
            stage,
            [_object(folder, entry, about) for entry in about["objects"]],
            Comparison(**about["comparison"], photo=nothing, rendering=nothing),
            about["fitted_views"],
            about["camera_error"],
            about["warnings"],
            about["seconds"],
        )
        scale = Scale(**about["scale"]) if "scale" in about else finishing.nominal_scale(result)
    return dataclasses.replace(result, scale=scale), about


def _capture(folder: Path, about: Mapping[str, Any], photos: files.PathLike | None) -> Capture:
    views, poses = [], about["poses"]
    if source := photos or ((folder / "transforms.json").exists() and folder / "transforms.json"):
        given = {view.name: view for view in open_capture(source)}
        for name, pose in poses.items():
            require(
                name in given, f"{source} lacks the photo {name}, which the result was made of."
            )
            entry = dataclasses.replace(given[name].entry, pose=np.array(pose))
            views.append(dataclasses.replace(given[name], entry=entry))
    capture = Capture(about["capture"], "transforms.json", views, about["left_out"])
    is_ours = about.get("cameras_were_estimated", False)
    return dataclasses.replace(capture, cameras_were_estimated=is_ours)


def _object(folder: Path, entry: Mapping[str, Any], about: Mapping[str, Any]) -> SceneObject:
    part, name = meshes.read(files.inside(folder, entry["mesh"], "objects.json"))[0], entry["name"]
    colors = np.zeros_like(part.vertices)
    colors[part.faces] = part.color
    shape = Part(part.vertices, part.faces)
    one = SceneObject(name, shape, colors, entry["fit"], entry["seen"], tuple(entry["warnings"]))
    if "asset" not in entry:
        return one

    def in_asset(file: str) -> Path:
        return files.inside(folder, f"{entry['asset']}/{file}", "objects.json")

    textured = meshes.read(path := in_asset(f"{name}.glb"))[0]
    require(
        textured.uv is not None and len(textured.faces) == len(part.faces),
        f"{path} no longer matches {entry['mesh']}. Edit a result whose files are unchanged.",
    )
    image = images.flatten(images.read(colored_meshes.texture_path(in_asset(f"{name}.obj"))))
    metres = about["scale"]["metres_per_unit"]
    frame = physics.own_frame(np.array(entry["pose"]), np.array(entry["size"]), metres)
    paths = (in_asset(bodies.collider_file(name, n + 1)) for n in range(entry["convex_pieces"]))
    hulls = (meshing.convex_hull(meshes.read(path)[0].vertices) for path in paths)
    return dataclasses.replace(
        one,
        texture=Texture(np.asarray(textured.uv)[textured.faces], image),
        pieces=[Part(frame.to_capture(hull.vertices), hull.faces) for hull in hulls],
        mass=entry["mass"] if entry["mass_was_given"] else None,
    )
