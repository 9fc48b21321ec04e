"""Finds objects and their masks from depths and colours alone. Objects that touch become one."""

import dataclasses

import numpy as np
from scipy import ndimage

from data_pipelines import images
from data_pipelines.segmentation import edges
from scene_objects.calibration.photos import ViewBatch
from scene_objects.instances import clustering
from scene_objects.instances.patches import Owners
from scene_objects.instances.surface import Surface

_HALO = 0.15  # A point that more of the views show outside the foreground is a false match.


def owners(photos: ViewBatch, surface: Surface) -> Owners:
    """The connected components of the points that no other view contradicts."""
    places, is_within = photos.project(surface.points)
    beyond = (photos.look_up(photos.depths, places) * is_within - places[..., 2]) / surface.spacing
    is_solid = (beyond > 2).sum(0) <= (np.abs(beyond) < 1).sum(0)
    foreground = [masks(photos[[v]], surface.points, is_solid) for v in range(len(photos))]
    is_outside = is_within & (photos.look_up(np.array(foreground), places) == 0)
    is_solid &= is_outside.sum(0) <= _HALO * is_within.sum(0)
    numbers = np.zeros(len(surface.points), int)
    if is_solid.any():
        solid = dataclasses.replace(surface, points=surface.points[is_solid])
        numbers[is_solid] = clustering.by_connectivity(solid)
    return numbers


def masks(photo: ViewBatch, points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Draws each object's points in one view, and moves their outline to the colours' edges."""
    (places,), (is_within,) = photo.project(points)
    labels, picture = np.zeros(photo.size, np.uint8), images.to_bytes(photo.colors[0])
    numbers = np.unique(owners[is_within & (owners > 0)])
    for number in sorted(numbers, key=lambda each: -np.median(places[owners == each, 2])):
        own = np.zeros(photo.size, bool)
        own[tuple(places[is_within & (owners == number), 1::-1].astype(int).T)] = True
        own = ndimage.binary_fill_holes(own | ndimage.binary_closing(own, iterations=5))
        distances = ndimage.distance_transform_edt(own) - ndimage.distance_transform_edt(~own)
        logits = np.maximum(4 * distances / min(distances.max(), 12), 0.2 * distances)
        square = ndimage.zoom(np.float32(logits), np.divide(128, photo.size), order=1)
        labels[edges.matte(picture, square) > 127] = number
    return labels
