"""The pictures that the fit works on: a well-spread few, small, and without distortion."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numba
import numpy as np
from scipy import ndimage

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import View
from scene_objects.config import Settings

UNKNOWN = -1  # In `masks`: the view has none.
_FLIP = np.array([1.0, -1.0, -1.0])


@dataclasses.dataclass(frozen=True)
class ViewBatch:
    """Pinhole pictures [view, row, column], padded to one size, with their cameras.

    Attributes:
        names: Of the views.
        colors: [..., 3] in 0..1.
        valid: False in the padding, and where a picture is to be ignored.
        cameras: Whose intrinsics are fractions of the padded size.
        depths: Along the optical axis, and 0 where unknown.
        masks: Object ids, 0 for the background, or `UNKNOWN`.
    """

    names: Sequence[str]
    colors: np.ndarray
    valid: np.ndarray
    cameras: Cameras
    depths: np.ndarray
    masks: np.ndarray

    @classmethod
    def read(cls, views: Sequence[View], settings: Settings) -> Self:
        lenses = [view.lens.shrunk(settings.side).pinhole() for view in views]
        height, width = max(lens.height for lens in lenses), max(lens.width for lens in lenses)
        shape = len(views), height, width
        colors, valid = np.zeros((*shape, 3), np.float32), np.zeros(shape, bool)
        depths, masks = np.zeros(shape, np.float32), np.full(shape, UNKNOWN, np.int32)
        for number, (view, lens) in enumerate(zip(views, lenses, strict=True)):
            place = number, slice(lens.height), slice(lens.width)
            colors[place] = images.to_floats(view.lens.redraw(images.flatten(view.pixels()), lens))
            usable = view.usable()
            valid[place] = True if usable is None else view.lens.redraw(usable, lens, labels=True)
            if settings.depth and (depth := view.depth()) is not None:
                depths[place] = view.lens.redraw(depth, lens, labels=True)
            if settings.masks and (mask := view.mask()) is not None:
                masks[place] = view.lens.redraw(mask, lens, labels=True)
        intrinsics = np.array([lens.intrinsics for lens in lenses]) / [width, height, width, height]
        cameras = Cameras(np.array([view.pose for view in views], float), intrinsics)
        return cls([view.name for view in views], colors, valid, cameras, depths, masks)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, views: Any) -> Self:
        """Some of the views, by a list of their numbers."""
        arrays = (self.colors[views], self.valid[views], self.cameras[views])
        return type(self)(
            [self.names[v] for v in views], *arrays, self.depths[views], self.masks[views]
        )

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.valid.shape[1], self.valid.shape[2]

    @property
    def focal(self) -> float:
        """The usual focal length, in pixels."""
        return float(np.median(self.cameras.intrinsics[:, 0]) * self.size[1])

    def projections(self) -> np.ndarray:
        """[view, 3, 4], which take a point to its depth times (x, y, 1), in pixels."""
        height, width = self.size
        inner = np.zeros((len(self), 3, 3))
        inner[:, [0, 1, 0, 1], [0, 1, 2, 2]] = self.cameras.intrinsics * [
            width,
            height,
            width,
            height,
        ]
        inner[:, 2, 2] = 1
        turn = inner @ (self.cameras.pose[..., :3] * _FLIP).swapaxes(1, 2)
        return np.concatenate([turn, -turn @ self.cameras.position[..., None]], -1)

    def unprojections(self) -> np.ndarray:
        """[view, 3, 4], which take a depth times (x, y, 1), followed by 1, to the point."""
        back = np.linalg.inv(self.projections()[..., :3])
        return np.concatenate([back, self.cameras.position[..., None]], -1)

    def points(self, view: int, depths: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The points that some pixels of one view show, given its depth map."""
        rows, columns = np.nonzero(where)
        scaled = np.c_[columns + 0.5, rows + 0.5, np.ones(len(rows))] * depths[where, None]
        matrix = self.unprojections()[view]
        return scaled @ matrix[:, :3].T + matrix[:, 3]

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns [view, point, 3] as x, y and depth, and whether each is on a valid pixel."""
        matrices = self.projections()
        found = points @ matrices[..., :3].swapaxes(1, 2) + matrices[:, None, :, 3]
        found[..., :2] /= np.maximum(found[..., 2:], 1e-9)
        is_within = (found > 0).all(-1) & (found[..., :2] < self.size[::-1]).all(-1)
        return found, is_within & self.look_up(self.valid, found)

    def look_up(self, layer: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The nearest pixels of [view, row, column, ...] to [view, point, 2 or more] places."""
        within = np.clip(places[..., :2], 0, np.subtract(self.size[::-1], 1))
        columns, rows = np.moveaxis(within, -1, 0).astype(int)
        return layer[np.arange(len(self))[:, None], rows, columns]

    def count(self, layer: np.ndarray, points: np.ndarray) -> np.ndarray:
        """In how many views each point falls on a valid pixel where a boolean layer is set."""
        return _count(layer & self.valid, self.projections(), np.ascontiguousarray(points))

    def rebased(self, origin: np.ndarray, rotation: np.ndarray, scale: float) -> Self:
        """See `Cameras.rebased`."""
        cameras = self.cameras.rebased(origin, rotation, scale)
        return dataclasses.replace(self, cameras=cameras, depths=self.depths * np.float32(scale))

    def reduced(self, factor: int) -> Self:
        """The pictures at a whole fraction of their size."""
        if factor == 1:
            return self
        height, width = (side // factor for side in self.size)
        kept = slice(None), slice(height * factor), slice(width * factor)
        blocks = len(self), height, factor, width, factor
        middles = slice(None), *(slice(factor // 2, n * factor, factor) for n in (height, width))
        shifts = [
            (slice(None), slice(i, None, factor), slice(j, None, factor))
            for i, j in np.ndindex(factor, factor)
        ]
        return type(self)(
            self.names,
            np.asarray(sum(self.colors[kept][shift] for shift in shifts) / factor**2),
            np.asarray(self.valid[kept].reshape(blocks).all((2, 4))),
            self.cameras.cropped(
                0, 0, width * factor / self.size[1], height * factor / self.size[0]
            ),
            self.depths[middles],
            self.masks[middles],
        )

    def without_fixtures(self) -> Self:
        """Ignores what stays in its place in the frame, such as a caption or a robot's gripper."""
        small = self.reduced(4)
        grey = small.colors.mean(-1)
        detail = grey - ndimage.gaussian_filter(grey, (0, 2, 2))
        common = ndimage.gaussian_filter(np.median(detail, 0) ** 2, 3)
        usual = ndimage.gaussian_filter(np.mean(detail**2, 0), 3)
        is_fixed = common > np.maximum(0.7 * usual, 1e-4)
        labels = ndimage.label(is_fixed)[0]
        at_edge = np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
        is_fixed = ndimage.binary_dilation(np.isin(labels, at_edge[at_edge > 0]), iterations=2)
        if len(self) < 6 or not 0 < is_fixed.mean() < 0.4:
            return self
        zoom = np.divide(self.size, is_fixed.shape)
        return dataclasses.replace(self, valid=self.valid & ~ndimage.zoom(is_fixed, zoom, order=0))


@numba.njit(cache=True, inline="always", error_model="numpy")
def projected(m: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Returns the column, the row and the depth, given one of `ViewBatch.projections`."""
    depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
    u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / depth
    return u, (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / depth, depth


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _count(layer: np.ndarray, matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(points), np.int32)
    for view, m in enumerate(matrices):
        for point in range(len(points)):
            u, v, depth = projected(m, points[point, 0], points[point, 1], points[point, 2])
            if depth > 0 and 0 <= u < layer.shape[2] and 0 <= v < layer.shape[1]:
                counts[point] += layer[view, int(v), int(u)]
    return counts


def spread(views: Sequence[View], count: int) -> list[int]:
    """The numbers of at most `count` views, each as far as can be from those before it."""
    poses = np.array([view.pose for view in views])
    positions = poses[..., 3] - poses[..., 3].mean(0)
    places = np.c_[positions / (np.abs(positions).max() + 1e-30), poses[..., 2]]
    return (
        sorted(farthest(places, count).tolist()) if len(views) > count else list(range(len(views)))
    )


def farthest(points: np.ndarray, count: int) -> np.ndarray:
    """Farthest-point sampling, from the first."""
    chosen, gaps = [0], np.linalg.norm(points - points[0], axis=1)
    while len(chosen) < count and gaps.max() > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen)
