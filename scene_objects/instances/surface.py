"""The measured surface that may belong to objects, as a point cloud that pixels refer to."""

import dataclasses
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from scene_objects.calibration.scene import Scene

NO_DEPTH, SUPPORT, OUTSIDE = -1, -2, -3


@dataclasses.dataclass(frozen=True)
class SurfaceConfig:
    """Which depths may be those of objects.

    Attributes:
        spacing: The side of the voxels that the points are merged in, in pixels' widths.
        least_height: Above the support, in pixels' widths. Print and shadows are lower.
        reach: The greatest distance from the workspace's axis, in its radii.
        least_in_view: The share of the views that have a point in frame.
    """

    spacing: float = 2.0
    least_height: float = 3.0
    reach: float = 1.25
    least_in_view: float = 0.35


@dataclasses.dataclass(frozen=True)
class Surface:
    """Points on a voxel grid.

    Attributes:
        points: In the stage's frame.
        spacing: The side of a voxel.
        pixels: The point that each pixel shows; or `NO_DEPTH`, `SUPPORT` (also for what is under
            it), or `OUTSIDE` the workspace.
    """

    points: Float[np.ndarray, "point 3"]
    spacing: float
    pixels: Int[np.ndarray, "view row column"]

    @classmethod
    def of(
        cls, scene: Scene, box: np.ndarray | None = None, config: SurfaceConfig = SurfaceConfig()
    ) -> Self:
        """`box` has the two corners of the user's workspace, in the capture's frame."""
        photos, spacing = scene.photos, config.spacing * scene.photos.pixel_width
        has_depth = photos.depths > 0
        points = np.concatenate(
            [photos.points(v, photos.depths[v], has_depth[v]) for v in range(len(photos))]
        )
        is_masked = photos.masks[has_depth] > 0  # What the user masked is never left out.
        is_raised = (points[:, 2] > config.least_height * photos.pixel_width) | is_masked
        is_raised |= not scene.has_support
        cells = np.floor(points[is_raised] / spacing).clip(-(2**19), 2**19 - 1).astype(int) + 2**19
        keys = np.ravel_multi_index(tuple(cells.T), (2**20,) * 3)
        _, first, voxels = np.unique(keys, return_index=True, return_inverse=True)
        merged = points[is_raised][first]
        if box is None:
            is_inside = np.hypot(*merged[:, :2].T) < config.reach
            is_inside &= photos.share_in_view(merged) >= config.least_in_view
        else:
            own, slack = scene.stage.to_capture(merged), 2 * spacing / scene.stage.scale
            is_inside = ((own > box[0] - slack) & (own < box[1] + slack)).all(1)
        is_inside[voxels[is_masked[is_raised]]] = True
        codes = np.full(len(points), SUPPORT, np.int32)
        codes[is_raised] = np.where(is_inside, np.cumsum(is_inside) - 1, OUTSIDE)[voxels]
        pixels = np.full(has_depth.shape, NO_DEPTH, np.int32)
        pixels[has_depth] = codes
        return cls(merged[is_inside], spacing, pixels)

    def votes(self, labels: Int[np.ndarray, "view row column"], count: int) -> np.ndarray:
        """[point, count]: how many pixels with each label show it. Negative labels abstain."""
        is_counted = (self.pixels >= 0) & (labels >= 0)
        pairs = self.pixels[is_counted].astype(int) * count + labels[is_counted]
        return np.bincount(pairs, minlength=len(self.points) * count).reshape(-1, count)
