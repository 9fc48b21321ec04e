"""Maps a picture's pixels to rays and back, and redraws it through another lens."""

import dataclasses
import functools
from typing import Self

import numpy as np
from jaxtyping import Float
from PIL import Image

from data_pipelines import images
from data_pipelines.cameras.distortions import PINHOLE, Distortion
from data_pipelines.cameras.pinhole import Cameras

_FLIP = np.array([1.0, -1.0, -1.0])  # Between OpenGL's axes and OpenCV's.
_BAND = 2**16  # Pixels that are mapped at once.


@dataclasses.dataclass(frozen=True)
class Lens:
    """A camera without its pose.

    A place in the picture is x, y in pixels from its top left corner, so the first pixel's centre
    is at 0.5, 0.5. Rays have the axes of `Cameras`: x right, y up, and the view along -z.

    Attributes:
        height: Of the picture.
        width: Of the picture.
        intrinsics: fx, fy, cx and cy, in pixels.
        distortion: How it differs from a pinhole.
    """

    height: int
    width: int
    intrinsics: tuple[float, ...]
    distortion: Distortion = PINHOLE

    @property
    def is_pinhole(self) -> bool:
        return self.distortion == PINHOLE

    def project(self, rays: Float[np.ndarray, "*n 3"]) -> Float[np.ndarray, "*n 2"]:
        """Maps rays to places, which are NaN where the lens cannot look."""
        return self.distortion.points(rays * _FLIP) * self.intrinsics[:2] + self.intrinsics[2:]

    def rays(self, places: Float[np.ndarray, "*n 2"]) -> Float[np.ndarray, "*n 3"]:
        """Maps places to unit rays, which are NaN where no ray lands."""
        points = np.subtract(places, self.intrinsics[2:]) / self.intrinsics[:2]
        return self.distortion.rays(points) * _FLIP

    def camera(self, pose: np.ndarray) -> Cameras:
        """The `Cameras` of a pinhole lens at a [3, 4] pose."""
        if not self.is_pinhole:
            raise ValueError(f"A {self.distortion.name} lens has no Cameras. Use its pinhole().")
        return Cameras(pose, np.divide(self.intrinsics, [self.width, self.height] * 2))

    def resized(self, height: int, width: int, box: images.Box = (0, 0, 1, 1)) -> Self:
        """The lens of the picture, or of a part of it, once that is scaled to another size."""
        left, top, right, bottom = np.multiply(box, [self.width, self.height] * 2)
        factors = [width / (right - left), height / (bottom - top)] * 2
        intrinsics = tuple((np.subtract(self.intrinsics, [0, 0, left, top]) * factors).tolist())
        return dataclasses.replace(self, height=height, width=width, intrinsics=intrinsics)

    def shrunk(self, longest: int) -> Self:
        """The lens of the picture once no side is longer than this."""
        factor = min(longest / max(self.height, self.width), 1)
        return self.resized(max(round(self.height * factor), 1), max(round(self.width * factor), 1))

    def pinhole(self) -> "Lens":
        """The same lens without distortion, zoomed in as far as it takes to leave no gaps."""
        return self if self.is_pinhole else _pinhole(self)

    def redraw(self, picture: np.ndarray, through: "Lens", labels: bool = False) -> np.ndarray:
        """Returns a picture of this lens's as another lens at the same pose would have taken it.

        What this lens does not see is 0.

        Args:
            picture: [height, width] or [height, width, channels].
            through: The other lens.
            labels: Blends no values, as masks and depths need. Otherwise the picture is uint8.
        """
        if picture.shape[:2] != (self.height, self.width):
            raise ValueError(f"A {picture.shape} picture is not {self.height}×{self.width}.")
        if through == self:
            return picture
        source = self
        factor = max(np.divide(through.intrinsics[:2], self.intrinsics[:2]))
        if not labels and factor < 0.75:  # Sampling alone would alias.
            source = self.shrunk(round(factor / 0.75 * max(self.height, self.width)))
            size = source.width, source.height
            picture = np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))
        return _sample(picture, *_places(source, through), order=0 if labels else 1)


@functools.lru_cache(maxsize=256)
def _pinhole(lens: Lens) -> Lens:
    size, along = np.array([lens.width, lens.height]), np.linspace(0, 1, 33)
    sides = [np.column_stack([along, np.full_like(along, end)]) for end in (0, 1)]
    border = np.concatenate([*sides, *(side[:, ::-1] for side in sides)]) * (size - 1) + 0.5
    focals = max(lens.intrinsics[:2]) * np.geomspace(1, 4, 200)
    points = (border - lens.intrinsics[2:]) / focals[:, None, None]
    places = lens.project(PINHOLE.rays(points) * _FLIP)
    filled = ((places >= 0) & (places <= size)).all((1, 2))
    focal = float(focals[np.argmax(filled)])  # If no zoom fills the picture, it keeps its gaps.
    return Lens(lens.height, lens.width, (focal, focal, *lens.intrinsics[2:]))


@functools.lru_cache(maxsize=2)
def _places(source: Lens, target: Lens) -> tuple[np.ndarray, np.ndarray]:
    """The [2, height, width] row and column in the source of each pixel, and which it sees."""
    indices = np.zeros((2, target.height, target.width), np.float32)
    seen = np.zeros((target.height, target.width), bool)
    step = max(_BAND // target.width, 1)
    for top in range(0, target.height, step):
        band = slice(top, min(top + step, target.height))
        centres = np.moveaxis(np.mgrid[band, : target.width][::-1], 0, -1) + 0.5
        places = source.project(target.rays(centres))
        seen[band] = ((places >= 0) & (places <= [source.width, source.height])).all(-1)
        indices[:, band] = np.where(seen[band], np.moveaxis(places, -1, 0)[::-1] - 0.5, 0)
    return indices, seen


def _sample(picture: np.ndarray, indices: np.ndarray, seen: np.ndarray, order: int) -> np.ndarray:
    from scipy import ndimage

    if picture.ndim == 3:
        layers = np.moveaxis(picture, -1, 0)
        return np.dstack([_sample(layer, indices, seen, order) for layer in layers])
    return ndimage.map_coordinates(picture, indices, order=order, mode="nearest") * seen
