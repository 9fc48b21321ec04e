"""Frames a user's picture as the training pictures are framed."""

import dataclasses

import numpy as np
from PIL import Image

from data_pipelines import cutouts, images
from voxel_ige.photo.masks import Cutout

DETAIL_SIZE = 384
DIMMED = 0.82  # The exposure of a white object.

# The diagonal of an object's outline, in fractions of the picture's side, and how far its middle is
# from the picture's. Both are for a shape whose own diagonal would span the picture exactly.
USUAL_DIAGONALS = (0.45, 1.4)
USUAL_OFFSET = 0.2


@dataclasses.dataclass(frozen=True)
class Framed:
    """A square picture of an object, twice.

    Attributes:
        shown: What the model is given: uint8 RGB of its `picture_size`, on white.
        detailed: uint8 RGBA, for the mesh's outline and colours.
        box: Where the cut-out's pixels lie in the square, if they were only scaled.
    """

    shown: np.ndarray
    detailed: np.ndarray
    box: images.Box = (0, 0, 1, 1)


def is_framed(cutout: Cutout, span: float) -> bool:
    """Tells whether a picture is square, with its object about where a rendering has it."""
    low, high = np.reshape(cutout.box, (2, 2))
    return bool(
        cutout.size[0] == cutout.size[1]
        and USUAL_DIAGONALS[0] <= np.linalg.norm(high - low) / span <= USUAL_DIAGONALS[1]
        and np.abs((low + high) / 2 - 0.5).max() <= USUAL_OFFSET * span
    )


def centred(cutout: Cutout, span: float, size: int) -> Framed:
    """Puts the object in the middle of a square that its outline just fits."""
    outline = np.array(cutout.pixels.shape[1::-1])
    extent = outline / cutouts.side_for(outline, span)
    low = 0.5 - extent / 2
    return from_square(_placed(cutout.pixels, low, extent), size, (*low, *(low + extent)))


def from_square(detailed: np.ndarray, size: int, box: images.Box = (0, 0, 1, 1)) -> Framed:
    """Takes a cut-out that is framed already."""
    small = Image.fromarray(detailed).resize((size, size), Image.Resampling.BILINEAR)
    pixels = np.array(small)
    pixels[..., :3] = np.minimum(pixels[..., :3] * _exposure(pixels), cutouts.BRIGHTEST)
    return Framed(images.flatten(pixels), detailed, box)


def in_place(picture: np.ndarray, cutout: Cutout, size: int) -> Framed:
    """Takes the picture's central square, which keeps a rendering's known camera valid."""
    square = np.reshape(images.central_square(*cutout.size), (2, 2))
    low, high = (np.reshape(cutout.box, (2, 2)) - square[0]) / (square[1] - square[0])
    detailed = _placed(cutout.pixels, low, high - low)
    is_on_white = cutout.source == "plain background" and picture[0, 0].min() > cutouts.BRIGHTEST
    if _exposure(detailed) < 1 or not (is_on_white or cutout.source in ("alpha", "none")):
        return from_square(detailed, size, (*low, *high))
    return Framed(images.resize(images.flatten(picture), size), detailed, (*low, *high))


def _exposure(pixels: np.ndarray) -> float:
    """A white object is dimmed, or it would have no outline and no shading against white."""
    palest = pixels[pixels[..., 3] > 127, :3].min(-1)
    return DIMMED if (palest > cutouts.BRIGHTEST).sum() > 0.25 * len(palest) else 1.0


def _placed(pixels: np.ndarray, corner: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Draws RGBA into a clear square, at a place and size in fractions of its side."""
    low, high = np.round(np.array([corner, corner + extent]) * DETAIL_SIZE)
    high = np.maximum(high, low + 1)
    canvas, image = Image.new("RGBA", (DETAIL_SIZE,) * 2), Image.fromarray(pixels)
    # Only what falls in the square is scaled, as the whole may be far larger.
    shown = np.clip([low, high], 0, DETAIL_SIZE).astype(int)
    if (shown[1] > shown[0]).all():
        box = ((shown - low) / (high - low) * image.size).ravel()
        part = image.resize(tuple(shown[1] - shown[0]), Image.Resampling.BICUBIC, tuple(box))
        canvas.paste(part, tuple(shown[0]))
    return np.asarray(canvas)
