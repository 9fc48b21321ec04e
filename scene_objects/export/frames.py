"""The frames of a result: its own, and the simulator's."""

import dataclasses

import numpy as np

from data_pipelines.assets.bodies import Z_UP_TO_Y_UP
from data_pipelines.captures.capture import View
from scene_objects.calibration.support import Similarity
from scene_objects.result import Extraction, Scale


def with_scale(result: Extraction, scale: Scale) -> Extraction:
    """Records the real size. A frame that is ours to choose is also converted to metres."""
    if result.capture.cameras_were_estimated:
        result = _moved(result, Similarity(np.zeros(3), np.eye(3), scale.metres_per_unit))
        scale = scale._replace(metres_per_unit=1.0)
    return dataclasses.replace(result, scale=scale)


def upright(result: Extraction) -> Extraction:
    """Puts +y up, the origin on the support under the objects, and the first camera towards +z."""
    stage, first = result.stage, result.capture[0].pose
    # The picture's top stands in for the direction of a camera that looks straight down.
    x, y, _ = stage.rotation @ (first[:, 2] - 0.1 * first[:, 1])
    cos, sin = np.cos(angle := np.arctan2(x, -y)), np.sin(angle)
    level = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ stage.rotation
    result = dataclasses.replace(result, stage=Similarity(stage.origin, level, stage.scale))
    return _moved(result, Similarity(simulation(result).origin, Z_UP_TO_Y_UP @ level, 1.0))


def simulation(result: Extraction) -> Similarity:
    """To metres, with +z up, and the origin on the support under the middle of the objects."""
    stage = result.stage
    points = stage.of_points(np.concatenate([each.mesh.vertices for each in result.objects]))
    origin = stage.to_capture((points.min(0) + points.max(0)) * [0.5, 0.5, 0])
    return Similarity(origin, stage.rotation, result.scale.metres_per_unit)


def _moved(result: Extraction, change: Similarity) -> Extraction:
    def moved_view(view: View) -> View:
        pose = np.c_[change.rotation @ view.pose[:, :3], change.of_points(view.pose[:, 3])]
        depth_scale = change.scale * view.entry.depth_scale
        entry = dataclasses.replace(view.entry, pose=pose, depth_scale=depth_scale)
        return dataclasses.replace(view, entry=entry)

    capture, stage = result.capture, result.stage
    points = None if capture.points is None else change.of_points(capture.points)
    objects = [
        dataclasses.replace(
            each, mesh=change.of_mesh(each.mesh), pieces=[*map(change.of_mesh, each.pieces)]
        )
        for each in result.objects
    ]
    rotation = stage.rotation @ change.rotation.T
    return dataclasses.replace(
        result,
        capture=dataclasses.replace(capture, views=[*map(moved_view, capture)], points=points),
        stage=Similarity(change.of_points(stage.origin), rotation, stage.scale / change.scale),
        objects=objects,
    )
