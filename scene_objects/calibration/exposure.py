"""Evens out the exposure and white balance, which a phone changes from one photo to the next."""

import dataclasses

import numpy as np

from scene_objects.calibration.photos import ViewBatch

_POINTS = 3000


def evened_on_support(photos: ViewBatch) -> ViewBatch:
    """For photos in the stage's frame, of which nothing else is known yet."""
    points = np.random.default_rng(0).uniform(-1, 1, (_POINTS, 3)) * [1, 1, 0]
    return _evened(photos, points, np.True_)


def evened_on_depths(photos: ViewBatch) -> ViewBatch:
    """By the points that were measured, on the support or above it."""
    points = [
        photos.points(view, depth, depth > 0)[::50] for view, depth in enumerate(photos.depths)
    ]
    return evened_on_objects(photos, photos.depths, np.concatenate(points), 0.03)


def evened_on_objects(
    photos: ViewBatch, depths: np.ndarray, points: np.ndarray, slack: float
) -> ViewBatch:
    """By points on a fitted surface, where each view's depths show them."""
    points = points[:: max(len(points) // _POINTS, 1)]
    places = photos.project(points)[0]
    return _evened(photos, points, np.abs(photos.look_up(depths, places) - places[..., 2]) < slack)


def _evened(photos: ViewBatch, points: np.ndarray, is_clear: np.ndarray | np.bool_) -> ViewBatch:
    """Gives each view the gain in each channel under which it agrees with the others."""
    small = photos.reduced(max(max(photos.size) // 100, 1))
    places, is_within = small.project(points)
    is_seen = is_within & is_clear
    is_seen &= is_seen.sum(0) >= 3
    logs = np.log(small.look_up(small.colors, places) + 0.02)
    logs = np.ma.masked_where(~is_seen[..., None].repeat(3, -1), logs)
    gains = np.zeros((len(photos), 1, 3))
    for tolerance in (0.6, 0.3, 0.15):  # What differs by more has something in the way.
        misses = np.ma.median(logs + gains, 0) - logs - gains
        misses[(np.abs(misses).max(-1) > tolerance).filled(True)] = np.ma.masked
        gains += np.ma.median(misses, 1, keepdims=True).filled(0) * (misses.count(1)[:, None] > 50)
    factors = np.exp(gains[:, None]).astype(np.float32)
    return dataclasses.replace(photos, colors=photos.colors * factors)
