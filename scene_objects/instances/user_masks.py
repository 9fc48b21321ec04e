"""Turns the masks that came with a capture into objects, none of which may be lost."""

import dataclasses

import numpy as np
from scipy import spatial

from run_harness.errors import require
from scene_objects.calibration.photos import ViewBatch
from scene_objects.calibration.scene import Scene
from scene_objects.config import MAX_OBJECTS
from scene_objects.instances.surface import Surface

_LEAST_MEASURED = 0.05  # The share of an object's masked pixels that need a depth.
_REACH = 15  # In voxels: how far an id spreads to points that no masked view shows.


def prepared(scene: Scene) -> Scene:
    """Numbers the masks' ids from 1, and gives a rough depth to objects that stereo missed."""
    photos = scene.photos
    ids = np.unique(photos.masks[photos.masks > 0])
    if not len(ids):
        return scene
    require(len(ids) <= MAX_OBJECTS, f"The masks have {len(ids)} ids; the most is {MAX_OBJECTS}.")
    masks = np.where(photos.masks > 0, 1 + np.searchsorted(ids, photos.masks), photos.masks)
    depths = photos.depths.copy()
    for number in range(1, len(ids) + 1):
        is_own = masks == number
        if np.mean(depths[is_own] > 0) < _LEAST_MEASURED:
            distances = photos.project(_centre(photos, is_own)[None])[0][..., 2:]
            depths = np.where(is_own & (depths == 0), np.abs(distances), depths).astype(np.float32)
    return dataclasses.replace(
        scene, photos=dataclasses.replace(photos, masks=masks, depths=depths)
    )


def _centre(photos: ViewBatch, masks: np.ndarray) -> np.ndarray:
    """Triangulates the masks' centroids. A single ray ends near the workspace's middle."""
    matrix, vector = 1e-3 * np.diag([0.01, 0.01, 1]), np.zeros(3)
    for view in np.flatnonzero(masks.any((1, 2))).tolist():
        eye = photos.cameras.position[view]
        ray = photos.points(view, np.ones(photos.size), masks[view]).mean(0) - eye
        across = np.eye(3) - np.outer(ray, ray) / (ray @ ray)
        matrix, vector = matrix + across, vector + across @ eye
    return np.linalg.solve(matrix, vector)


def owners(surface: Surface, masks: np.ndarray) -> np.ndarray:
    """The id that most masks give each point, or its nearest neighbour's."""
    votes = surface.votes(masks, masks.max() + 1)
    is_known = votes.any(1)
    tree = spatial.KDTree(surface.points[is_known])
    nearest = tree.query(surface.points, distance_upper_bound=_REACH * surface.spacing)[1]
    numbers = np.append(votes[is_known].argmax(1), 0)[nearest]
    for number in np.setdiff1d(range(1, votes.shape[1]), numbers):
        numbers[votes[:, number] > 0] = number
    return numbers
