"""Colours an object's mesh, and scores it against the views."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from data_pipelines.geometry import coloring, meshing
from data_pipelines.geometry.mesh import Part
from scene_objects.calibration.photos import ViewBatch
from scene_objects.meshing import drawing
from scene_objects.volume.fusion import Observations

_UP = np.array([0, 0, 1.0])


class ScoredMesh(NamedTuple):
    """A mesh in the stage's frame. `SceneObject` describes the fields."""

    mesh: Part
    colors: np.ndarray
    fit: float
    seen: float


def score(part: Part, observations: Observations) -> ScoredMesh:
    """The fit is the mean IoU of the mesh's silhouettes with the masks, where nothing hides it."""
    views = observations.views
    drawn = [drawing.draw([part], views.lens(v), views.cameras.pose[v]) for v in range(len(views))]
    depths, is_own = np.array([each.depths for each in drawn]), views.masks > 0
    is_shown = np.isfinite(depths) & views.valid & (observations.occluders == 0)
    ious = (is_shown & is_own).sum((1, 2)) / np.maximum((is_shown | is_own).sum((1, 2)), 1)

    places, is_within = views.project(part.vertices)
    to_eyes = views.cameras.position[:, None] - part.vertices
    cosines = (to_eyes * meshing.vertex_normals(part)).sum(-1) / np.linalg.norm(to_eyes, axis=-1)
    slack = 0.03 * np.linalg.norm(np.ptp(part.vertices, axis=0))
    is_seen = is_within & views.look_up(ndimage.minimum_filter(is_own, 3, axes=(1, 2)), places)
    is_seen &= (cosines > 0) & (places[..., 2] < views.look_up(depths, places) + slack)
    colors = coloring.blended(part, views.look_up(views.colors, places), cosines * is_seen, _UP)
    corners = part.vertices[part.faces]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    seen = np.average((is_seen.sum(0) >= 2)[part.faces].mean(1), weights=areas)
    return ScoredMesh(part, colors.clip(0, 1), float(ious.mean()), float(seen))


def most_ordinary(photos: ViewBatch) -> int:
    """The view that its two nearest neighbours replace best."""
    eyes = photos.cameras.position
    return int(np.sort(np.linalg.norm(eyes[:, None] - eyes, axis=-1), 1)[:, 1:3].sum(1).argmin())
