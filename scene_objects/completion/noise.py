"""Gives exact masks and depths the errors of a segmenter's and of stereo's."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from scene_objects.calibration.photos import ViewBatch


def degraded(views: ViewBatch, random: np.random.Generator) -> ViewBatch:
    """The errors grow with a random coarseness, as those of a smaller object in a photo do."""
    is_object, coarseness = views.masks > 0, np.exp(1.4 * random.random() ** 1.5)
    points = np.zeros((*is_object.shape, 3), np.float32)
    for view, own in enumerate(is_object):
        points[view][own] = views.points(view, views.depths[view], own)
    masks = _blurred(_with_blunders(is_object, points, random), coarseness, random)
    depths = _noisy_depths(views, points, coarseness, random)
    return dataclasses.replace(views, masks=masks.astype(int), depths=depths)


def _smooth_noise(shape: Sequence[int], sigma: float, random: np.random.Generator) -> np.ndarray:
    noise = random.standard_normal(shape, np.float32)
    noise = ndimage.gaussian_filter(noise, sigma, axes=(1, 2), truncate=2)
    return noise / noise.std()


def _with_blunders(
    masks: np.ndarray, points: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Some views miss a part or a patch, or take in a gap, a shadow or some background."""
    wrong, (rows, columns) = masks.copy(), np.indices(masks.shape[1:])

    def some_views(*chances: float) -> np.ndarray:
        is_chosen = random.random(len(masks)) < random.choice(chances)
        return np.flatnonzero(is_chosen & masks.any((1, 2)))

    def patch(view: int) -> np.ndarray:
        row, column = random.choice(np.argwhere(masks[view]))
        return np.hypot(rows - row, columns - column) < random.uniform(3, 15)

    for view in some_views(0, 0.5, 1):
        wrong[view] = ndimage.binary_fill_holes(masks[view])
    for view in some_views(0, 0, 0, 0.5):
        wrong[view] |= np.roll(masks[view], random.integers(1, 4), 0)
    for view in some_views(0, 0, 0.1, 0.3):
        wrong[view] |= patch(view)
    for view in some_views(0, 0.1, 0.25):
        wrong[view] &= ~patch(view)
    heights = points @ random.normal(size=3)  # The part is the same in all of the views.
    end = np.quantile(heights[masks], random.uniform(0.7, 0.97)) if masks.any() else 0
    for view in some_views(0, 0, 0, 0.25, 0.6):
        wrong[view] &= ~(masks[view] & (heights[view] > end))
    return wrong


def _blurred(masks: np.ndarray, coarseness: float, random: np.random.Generator) -> np.ndarray:
    """Edges wander, and thin parts fade."""
    soft = ndimage.gaussian_filter(np.float32(masks), 0.7 * coarseness, axes=(1, 2))
    noise = random.uniform(0.03, 0.15) * _smooth_noise(masks.shape, 3, random)
    level = random.normal(random.normal(0.5, 0.04), 0.05, (len(masks), 1, 1))
    return soft + noise.clip(-0.3, 0.3) > level.clip(0.35)


def _noisy_depths(
    views: ViewBatch, points: np.ndarray, coarseness: float, random: np.random.Generator
) -> np.ndarray:
    """Plain regions and grazing angles have no depth, gloss makes pits, and outliers occur."""
    pixel, is_object = views.pixel_width, views.depths > 0
    waves = random.normal(0, [[[7]], [[14]]], (2, 3, 6))
    phases = random.uniform(0, 2 * np.pi, (2, 1, 6))
    texture, gloss = np.zeros((2, *is_object.shape), np.float32)
    texture[is_object], gloss[is_object] = (
        np.sin(points[is_object] @ waves + phases).sum(-1) / 3**0.5
    )
    slopes = np.hypot(*np.gradient(views.depths, axis=(1, 2))) / pixel
    noise = _smooth_noise(is_object.shape, 1.3 * coarseness**0.5, random)
    is_measured = texture + 0.7 * noise[::-1] > random.choice([-3, -1.5, -1, -0.5, 0, 0.5, 1.2])
    is_measured &= is_object & (slopes < random.uniform(1.2, 4))
    # A window that is matched as a plane averages the depths in it, across edges too.
    sums, areas = (
        ndimage.gaussian_filter(np.float32(each), 0.7 * coarseness, axes=(1, 2))
        for each in (views.depths, is_object)
    )
    pits = np.maximum(gloss - 1.2, 0) * random.choice([0, 0, 4, 10]) * (1 + 0.5 * noise)
    errors = coarseness * random.uniform(0.2, 0.7) * (noise + 0.3 * gloss + 0.4) + pits
    errors += random.choice([0, 10, 40]) * (noise - noise.clip(-1.9, 1.9))
    return ((sums / areas.clip(1e-6) + pixel * errors) * is_measured).astype(np.float32)
