"""The batch of views that the pipeline works on: undistorted, and reduced or cropped."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from jaxtyping import Bool, Float, Int
from PIL import Image
from scipy import ndimage

from data_pipelines import images
from data_pipelines.cameras.lenses import Lens
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import View
from scene_objects import threads
from scene_objects.config import Settings

UNKNOWN = -1  # In `masks`: the view has none.
_FLIP = np.array([1.0, -1.0, -1.0])
_LONGEST_ORIGINAL = 2048
_WARP_CELLS = 8  # Along each side of a crop. Distortion is interpolated within a cell.


class Original(NamedTuple):
    """A photo at full size, or at 2,048 pixels if it is larger, with its distortion."""

    lens: Lens
    image: Image.Image

    @classmethod
    def read(cls, view: View) -> Self:
        lens = view.lens.shrunk(_LONGEST_ORIGINAL)
        image = Image.fromarray(images.flatten(view.pixels()))
        return cls(lens, image.resize((lens.width, lens.height), reducing_gap=2))

    def through(self, lens: Lens) -> np.ndarray:
        """The uint8 picture that another lens at the same pose would have taken."""
        xs, ys = (np.linspace(0, n, _WARP_CELLS + 1).round() for n in (lens.width, lens.height))
        reduction = max(round(0.9 * self.lens.intrinsics[0] / lens.intrinsics[0]), 1)
        rays = lens.rays(np.stack(np.meshgrid(xs, ys), -1))
        corners = np.nan_to_num(self.lens.project(rays) / reduction, nan=-1)
        cells = [
            (
                (int(xs[j]), int(ys[i]), int(xs[j + 1]), int(ys[i + 1])),
                tuple(corners[[i, i + 1, i + 1, i], [j, j, j + 1, j + 1]].ravel()),
            )
            for i, j in np.ndindex(_WARP_CELLS, _WARP_CELLS)
        ]
        warped = self.image.reduce(reduction).transform(
            (lens.width, lens.height), Image.Transform.MESH, cells, Image.Resampling.BICUBIC
        )
        return np.asarray(warped)


@dataclasses.dataclass(frozen=True)
class ViewBatch:
    """Pinhole pictures, padded to one size, with their cameras.

    Attributes:
        names: Of the views.
        colors: In 0..1.
        valid: False in the padding, and where a picture is to be ignored.
        cameras: Whose intrinsics are fractions of the padded size.
        depths: Along the optical axis, and 0 where unknown.
        masks: Object ids, 0 for the background, or `UNKNOWN`.
        originals: What crops are cut from.
    """

    names: Sequence[str]
    colors: Float[np.ndarray, "view row column 3"]
    valid: Bool[np.ndarray, "view row column"]
    cameras: Cameras
    depths: Float[np.ndarray, "view row column"]
    masks: Int[np.ndarray, "view row column"]
    originals: Sequence[Original] = ()

    @classmethod
    def read(cls, views: Sequence[View], settings: Settings) -> Self:
        lenses = [view.lens.shrunk(settings.side).pinhole() for view in views]
        originals = threads.each(Original.read, views)
        height, width = max(lens.height for lens in lenses), max(lens.width for lens in lenses)
        shape = len(views), height, width
        colors, valid = np.zeros((*shape, 3), np.float32), np.zeros(shape, bool)
        depths, masks = np.zeros(shape, np.float32), np.full(shape, UNKNOWN, np.int32)
        for number, (view, lens) in enumerate(zip(views, lenses, strict=True)):
            place = number, slice(lens.height), slice(lens.width)
            usable = view.usable()
            if usable is not None and is_foreground(usable):
                image = originals[number].image
                outside = Image.fromarray(~usable).resize(image.size)
                image.paste((128, 128, 128), mask=outside)
                usable = None
            colors[place] = images.to_floats(originals[number].through(lens))
            valid[place] = True if usable is None else view.lens.redraw(usable, lens, labels=True)
            if settings.depth and (depth := view.depth()) is not None:
                depths[place] = view.lens.redraw(depth, lens, labels=True)
            if settings.masks and (mask := view.mask()) is not None:
                masks[place] = view.lens.redraw(mask, lens, labels=True)
        intrinsics = np.array([lens.intrinsics for lens in lenses]) / [width, height, width, height]
        cameras = Cameras(np.array([view.pose for view in views], float), intrinsics)
        return cls([view.name for view in views], colors, valid, cameras, depths, masks, originals)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, views: Any) -> Self:
        """Some of the views, by a list of their numbers."""
        arrays = (self.colors[views], self.valid[views], self.cameras[views])
        originals = [self.originals[v] for v in views] if self.originals else ()
        names = [self.names[v] for v in views]
        return type(self)(names, *arrays, self.depths[views], self.masks[views], originals)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.valid.shape[1], self.valid.shape[2]

    @property
    def focal(self) -> float:
        """The usual focal length, in pixels."""
        return float(np.median(self.cameras.intrinsics[:, 0]) * self.size[1])

    @property
    def pixel_width(self) -> float:
        """The usual width of a pixel at the origin."""
        return float(np.median(self.cameras.distance)) / self.focal

    def lens(self, view: int) -> Lens:
        return Lens(*self.size, tuple(self.cameras.intrinsics[view] * (self.size[::-1] * 2)))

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

    def share_in_view(self, points: np.ndarray) -> np.ndarray:
        """The share of the views that have each point on a valid pixel."""
        return _count(self.valid, self.projections(), np.ascontiguousarray(points)) / len(self)

    def cropped(self, boxes: Float[np.ndarray, "view 4"], size: tuple[int, int]) -> Self:
        """Crops cut from the originals, by boxes of left, top, right and bottom in pixels."""
        fractions = boxes / (self.size[::-1] * 2)
        intrinsics = np.array(
            [self.cameras[v].cropped(*f).intrinsics for v, f in enumerate(fractions)]
        )
        colors = [
            original.through(Lens(*size, tuple(own * (size[::-1] * 2))))
            for original, own in zip(self.originals, intrinsics, strict=True)
        ]
        return type(self)(
            self.names,
            images.to_floats(np.array(colors)),
            crop(self.valid, boxes, size),
            Cameras(self.cameras.pose, intrinsics),
            crop(self.depths, boxes, size),
            crop(self.masks, boxes, size),
        )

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


def crop(layer: np.ndarray, boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The nearest pixels of [view, row, column] in a box of each view, and 0 beyond the frame."""
    crops = np.zeros((len(layer), *size), layer.dtype)
    for view, (left, top, right, bottom) in enumerate(boxes):
        scales = np.array([bottom - top, right - left]) / size
        offset = np.array([top, left]) + (scales - 1) / 2
        ndimage.affine_transform(
            layer[view], scales, offset, size, crops[view], order=0, mode="grid-constant"
        )
    return crops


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


def is_foreground(usable: np.ndarray | None) -> bool:
    """Whether a mask of usable pixels outlines the objects, and does not hide what is in front."""
    return usable is not None and usable.mean() < 0.5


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
