"""Cuts one object out of the full-size photos, and measures its depths again at its own scale."""

import dataclasses

import numpy as np
from scipy import ndimage

from scene_objects.calibration.photos import UNKNOWN, ViewBatch, crop
from scene_objects.calibration.scene import Scene
from scene_objects.instances.tracking import Instances
from scene_objects.volume import stereo
from scene_objects.volume.fusion import Observations
from scene_objects.volume.stereo import StereoConfig

_MATCHING = StereoConfig(coarse_sweeps=3, fine_sweeps=2)


@dataclasses.dataclass(frozen=True)
class CropConfig:
    """The crops round an object.

    Attributes:
        margin: On each side of its masks, as a share of their extent.
        zoom: A crop's pixels along each pixel of the photo, if the next two allow.
        most_pixels: In all its crops together.
        least_pixels: In one crop.
        matching: The background is masked out, and the depths start near the truth.
    """

    margin: float = 0.08
    zoom: float = 1.4
    most_pixels: int = 4_000_000
    least_pixels: int = 12_000
    matching: StereoConfig = _MATCHING


def observe(
    scene: Scene,
    instances: Instances,
    number: int,
    points: np.ndarray,
    config: CropConfig = CropConfig(),
) -> Observations:
    """Returns the views that outline an object, given the points that are measured on it."""
    views = np.flatnonzero(instances.is_outlined[:, number]).tolist()
    photos, labels = scene.photos[views], instances.masks[views]
    low, high = np.quantile(photos.project(points)[0], [0.002, 0.998], axis=1)
    boxes, size = _boxes(photos, labels == number, low, high, config)
    crops, labels = photos.cropped(boxes, size), crop(labels, boxes, size)
    is_own, zoom = labels == number, crops.focal / photos.focal
    occluders = [
        _occluders(*each, seam=2 * round(1.5 * zoom) + 1)
        for each in zip(crops.depths, labels * ~is_own, is_own, low[:, 2], high[:, 2], strict=True)
    ]

    sensed = crops.depths * crop(scene.is_sensed[views], boxes, size) * is_own
    masked = dataclasses.replace(crops, valid=crops.valid & is_own, depths=sensed)
    # The choice of source views measures angles at the origin.
    masked = masked.rebased(points.mean(0), np.eye(3), 1)
    planes, _ = stereo.coarse(masked, points - points.mean(0), config.matching)
    # A large patch cuts through a round surface, so the coarse depths only start the search.
    measured = stereo.fine(masked, stereo.Level(planes, 0 * sensed), False, config.matching).depths
    own = dataclasses.replace(crops, depths=measured, masks=np.where(crops.valid, is_own, UNKNOWN))
    return Observations.of(own, np.array(occluders), max(0.7 * zoom, 0.8))


def _occluders(
    depths: np.ndarray, others: np.ndarray, is_own: np.ndarray, near: float, far: float, seam: int
) -> np.ndarray:
    """The least depth of whatever may hide an object between `near` and `far` in one view, or 0."""
    # Stereo spreads an object's depth a little past its outline, so clutter must be well before it.
    is_clutter = (depths > 0) & (depths < near - 0.15 * (far - near)) & ~is_own
    occluders = np.where(is_clutter, depths, np.inf)
    for other in np.unique(others[others > 0]):
        own = depths[others == other]
        front, back = np.quantile(own[own > 0], [0.05, 0.9]) if own.any() else (near / 2,) * 2
        if front < far:
            occluders[others == other] = np.where(own > 0, own.clip(max=back), front)
    # Two masks that meet leave a seam, which must not be taken for empty space.
    return np.nan_to_num(ndimage.minimum_filter(occluders, seam), posinf=0) * ~is_own


def _boxes(
    photos: ViewBatch, masks: np.ndarray, low: np.ndarray, high: np.ndarray, config: CropConfig
) -> tuple[np.ndarray, tuple[int, int]]:
    """Boxes that show the object at one scale, and the height and width of the crops.

    `low` and `high` bound the x, y and depth of its points in each view.
    """
    scales = (low + high)[:, 2:] / photos.cameras.intrinsics[:, :1]
    scales /= np.median(scales)
    low, high = low[:, :2].copy(), high[:, :2].copy()
    for view, mask in enumerate(masks):
        pixels, reach = np.argwhere(mask)[:, ::-1], 0.4 * (high[view] - low[view]).max()
        pixels = pixels[((pixels > low[view] - reach) & (pixels < high[view] + reach)).all(1)]
        corners = np.r_[pixels, [low[view], high[view]]]
        low[view], high[view] = corners.min(0), corners.max(0)
    extent = np.quantile((high - low) * scales, 0.9, axis=0)
    extent += 2 * config.margin * extent.max() + 6
    zoom = config.zoom * photos.originals[0].lens.intrinsics[0] / photos.focal
    area = np.clip(zoom**2 * extent.prod(), config.least_pixels, config.most_pixels / len(masks))
    zoom = np.sqrt(area / extent.prod())
    width, height = 6 * np.ceil(zoom * extent / 6).astype(int)
    half, middle = np.array([width, height]) / (2 * zoom * scales), (low + high) / 2
    return np.c_[middle - half, middle + half], (int(height), int(width))
