"""Frames a user's picture as the training pictures are framed."""

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import images
from data_pipelines.shape import IMAGE_SIZE

# The diagonal of an object's outline, in fractions of the picture's side, and how far its middle is
# from the picture's. Both are for a shape whose own diagonal would span the picture exactly.
_TYPICAL_DIAGONAL = 1.0
_USUAL_DIAGONALS = (0.45, 1.4)
_USUAL_OFFSET = 0.2

_PLAIN = 12  # Grey levels by which a plain background may vary.


def frame(picture: np.ndarray, span: float, mode: str = "auto") -> tuple[np.ndarray, bool]:
    """Returns a uint8 128² RGB picture, and whether its object could be found.

    An object with alpha or on a plain background is put on white, centred and scaled. Any other
    picture is taken to be framed already, and gives its central square.

    Args:
        picture: uint8 RGB or RGBA.
        span: The fraction of the picture's side that a length of 1 covers at the origin.
        mode: "always" centres and scales; "never" does not; "auto" does not if the picture is
            square and its object is already placed as in training.
    """
    picture, mask = _cut_out(picture)
    if mask is None:
        return images.resize(picture, IMAGE_SIZE), False
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    low, high = np.array([columns[0], rows[0]]), np.array([columns[-1], rows[-1]]) + 1
    middle, diagonal, side = (low + high) / 2, np.linalg.norm(high - low), len(picture)
    is_framed = (
        picture.shape[1] == side
        and _USUAL_DIAGONALS[0] <= diagonal / side / span <= _USUAL_DIAGONALS[1]
        and np.abs(middle / side - 0.5).max() <= _USUAL_OFFSET * span
    )
    if mode == "never" or (mode == "auto" and is_framed):
        return images.resize(picture, IMAGE_SIZE), True
    side = max(round(diagonal / _TYPICAL_DIAGONAL / span), int((high - low).max() * 1.04), 1)
    cut = Image.fromarray(picture[low[1] : high[1], low[0] : high[0]])
    canvas = Image.new("RGB", (side, side), "white")
    canvas.paste(cut, ((side - cut.width) // 2, (side - cut.height) // 2))
    return np.asarray(canvas.resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC)), True


def _cut_out(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The object on white, and its mask if the picture tells it."""
    if picture.shape[-1] == 4 and picture[..., 3].min() < 128:
        mask = picture[..., 3] > 16
        return images.flatten(picture), mask if mask.any() else None
    picture = images.flatten(picture)
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    backdrop = np.median(border, 0).astype(np.int16)
    if (np.abs(border - backdrop).max(-1) <= _PLAIN).mean() < 0.9:
        return picture, None
    differs = np.abs(picture - backdrop).max(-1) > _PLAIN
    # Specks of noise or dust are no part of the object.
    labels, _ = ndimage.label(differs, np.ones((3, 3)))
    areas = np.bincount(labels[differs], minlength=1)
    mask = differs & (areas >= 0.01 * areas.max())[labels]
    if backdrop.min() < 255 - _PLAIN:
        picture = np.where(mask[..., None], picture, np.uint8(255))
    return picture, mask if mask.any() else None
