"""Fuses one object's silhouettes and depth maps at points in space: a visual hull and a TSDF."""

import dataclasses
from typing import NamedTuple, Self

import numba
import numpy as np
from jaxtyping import Float
from scipy import ndimage

from scene_objects.calibration.photos import UNKNOWN, ViewBatch, projected

Values = Float[np.ndarray, "*point"]
Maps = Float[np.ndarray, "view row column"]

_MOST_RANK = 8


class Evidence(NamedTuple):
    """What the views say of some points. Distances are signed, and above 0 inside the object.

    Attributes:
        strict_hull: The distance to the intersection of all silhouette cones.
        hull: The same if the tightest cone is left out, as a wrong mask's would have to be.
        loose_hull: The same without the tightest quarter of the cones.
        tsdf: The mean truncated distance to the depths, over the next two kinds of view.
        near: The views whose depth is within the truncation distance of the point.
        free: The views that see further than that past it.
        visible: The share of the views that have it in frame, and no other object in front of it.
    """

    strict_hull: Values
    hull: Values
    loose_hull: Values
    tsdf: Values
    near: Values
    free: Values
    visible: Values

    def carved_hull(self, truncation: float) -> Values:
        """The estimate without a learned prior: the hull, less what the depths show to be empty."""
        count = self.near + self.free
        prior = np.exp(-count / 1.5) * 1.5  # One stray depth does not hollow an object out.
        carved = (self.tsdf * count + truncation * prior) / (count + prior)
        return np.minimum(self.hull, carved).clip(-truncation)


@dataclasses.dataclass(frozen=True)
class Observations:
    """The views of one object.

    Attributes:
        views: Crops round it. Their masks are 1 on it, or `UNKNOWN`, and their depths are its own.
        occluders: The depth of whatever may hide it at a pixel, or 0.
        silhouettes: The signed distance, in pixels, to the edge of the object and its occluders.
    """

    views: ViewBatch
    occluders: Maps
    silhouettes: Maps

    @classmethod
    def of(cls, views: ViewBatch, occluders: Maps, smoothing: float = 0.8) -> Self:
        """`smoothing` is the deviation in pixels of the blur that takes out the masks' steps."""
        silhouettes = np.zeros(views.masks.shape, np.float32)
        for view, mask in enumerate((views.masks > 0) | (occluders > 0) | ~views.valid):
            inside, outside = (ndimage.distance_transform_edt(each) for each in (mask, ~mask))
            silhouettes[view] = np.where(mask, inside - 0.5, 0.5 - outside)
        silhouettes = ndimage.gaussian_filter(silhouettes, smoothing, axes=(1, 2))
        return cls(views, occluders.astype(np.float32), silhouettes)

    def fuse(self, points: Float[np.ndarray, "*point 3"], truncation: float) -> Evidence:
        """All distances are cut off at twice `truncation`."""
        views = self.views
        masks = np.where(views.valid, views.masks, UNKNOWN).astype(np.int8)
        focals = views.cameras.intrinsics[:, 0] * views.size[1]
        layers = self.silhouettes, self.occluders, views.depths, masks
        table = _fuse(points.reshape(-1, 3), views.projections(), focals, *layers, truncation)
        return Evidence(*table.T.reshape(table.shape[1], *points.shape[:-1]))


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _fuse(
    points: np.ndarray,
    matrices: np.ndarray,
    focals: np.ndarray,
    silhouettes: np.ndarray,
    occluders: np.ndarray,
    depths: np.ndarray,
    masks: np.ndarray,
    truncation: float,
) -> np.ndarray:
    table, tightest = np.zeros((len(points), 7), np.float32), np.empty(_MOST_RANK + 1)
    height, width = masks.shape[1:]
    for point in range(len(points)):
        tightest[:] = 2 * truncation
        total, near, free, visible, on_object = 0.0, 0, 0, 0, 0
        for view in range(len(matrices)):
            u, v, z = projected(
                matrices[view], points[point, 0], points[point, 1], points[point, 2]
            )
            # What lies beyond a crop is taken to be like its edge.
            u, v = min(max(u, 0.5), width - 0.501), min(max(v, 0.5), height - 0.501)
            row, column = int(v), int(u)
            if z <= 0 or masks[view, row, column] == UNKNOWN:
                continue
            distance = _bilinear(silhouettes[view], u - 0.5, v - 0.5) * z / focals[view]
            occluder = occluders[view, row, column]
            if occluder > 0:
                distance = min(distance, z - occluder + 0.2 * truncation)
            visible += occluder == 0 or z < occluder
            on_object += masks[view, row, column] > 0
            rank = _MOST_RANK
            while rank and tightest[rank - 1] > distance:
                tightest[rank], rank = tightest[rank - 1], rank - 1
            tightest[rank] = distance
            behind = z - depths[view, row, column]
            if depths[view, row, column] > 0 and behind < truncation:
                total += max(behind, -truncation)
                near, free = near + (behind > -truncation), free + (behind <= -truncation)
        # Space that fewer than two masks cover is not the object's, though no view may rule it out.
        most = (
            2 * truncation if on_object >= 2 else -0.1 * truncation if visible > 2 else -truncation
        )
        ranks = 0, int(visible >= 6), min(max(visible // 4, int(visible >= 6)), _MOST_RANK - 1)
        for place in range(3):
            table[point, place] = max(min(tightest[ranks[place]], most), -2 * truncation)
        table[point, 3], table[point, 4], table[point, 5] = total / max(near + free, 1), near, free
        table[point, 6] = visible / len(matrices)
    return table


@numba.njit(cache=True, inline="always", fastmath=True)
def _bilinear(values: np.ndarray, x: float, y: float) -> float:
    j, i = int(x), int(y)
    upper = values[i, j] + (x - j) * (values[i, j + 1] - values[i, j])
    lower = values[i + 1, j] + (x - j) * (values[i + 1, j + 1] - values[i + 1, j])
    return upper + (y - i) * (lower - upper)
