"""Tells a piece of a wall from an object. A wall is background, as the support is."""

import numpy as np

from scene_objects.calibration.photos import ViewBatch

_THICKNESS = 0.02  # In the workspace's radii.
_TRIALS = 200
_FLAT, _CONTINUED = 0.6, 0.5
_ALIKE = 0.15


def pieces(photos: ViewBatch, masks: np.ndarray, count: int) -> np.ndarray:
    """For each number up to `count`: whether it is flat and upright, and goes on as background.

    A book in front of a shelf's side parts that side in two, and the near part looks like a thing.

    Args:
        photos: In the stage's frame, with their measured depths.
        masks: [view, row, column]: the object that each pixel shows, or 0.
        count: The highest number.
    """
    is_measured = (photos.depths > 0) & (np.indices(photos.size).sum(0) % 5 == 0)
    points = np.concatenate(
        [photos.points(view, depth, is_measured[view]) for view, depth in enumerate(photos.depths)]
    )
    is_raised = (points[:, 2] > 2 * _THICKNESS) & (np.hypot(*points[:, :2].T) < 1.2)
    plan, owners = points[is_raised, :2], masks[is_measured][is_raised]
    colors, found = photos.colors[is_measured][is_raised], np.zeros(count + 1, bool)
    for number in np.unique(owners[owners > 0]):
        is_own, is_background = owners == number, owners == 0
        is_alike = np.linalg.norm(colors - np.median(colors[is_own], 0), axis=1) < _ALIKE
        found[number] = _is_wall(plan[is_own], plan[is_background], _THICKNESS)
        # A plain wall's depths are rough, but then it goes on in the same colour.
        found[number] |= _is_wall(plan[is_own], plan[is_background & is_alike], 2 * _THICKNESS)
    return found


def _is_wall(own: np.ndarray, background: np.ndarray, thickness: float) -> bool:
    """Seen from above, a wall is a line. Of those along the thing, any may go on beyond it."""
    if len(own) < 100:
        return False
    random = np.random.default_rng(0)
    starts = own[random.integers(len(own), size=_TRIALS)]
    angles = random.uniform(0, np.pi, _TRIALS)
    normals = np.c_[np.cos(angles), np.sin(angles)]

    def on_lines(points: np.ndarray) -> np.ndarray:
        step = len(points) // 4000 + 1
        gaps = points[::step] @ normals.T - (starts * normals).sum(1)
        return step * (np.abs(gaps) < thickness).sum(0)

    is_along = on_lines(own) > _FLAT * len(own)
    return bool((is_along & (on_lines(background) > _CONTINUED * len(own))).any())
