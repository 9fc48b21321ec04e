"""Cuts the object out of a photo: by a given mask, by alpha, or by finding it."""

import dataclasses
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import images, segmentation
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats import mask_files
from data_pipelines.segmentation.prompt import Prompt
from run_harness.errors import UserError, require
from run_harness.storage.files import PathLike

_SEARCHED_SIDE = 1024  # The object is looked for in a picture of at most this size,
_KEPT_SIDE = 768  # and kept at no more than this.
PLAIN = 12  # Grey levels by which a plain background may vary.
_LEAST_CONFIDENCE = 0.45


@dataclasses.dataclass(frozen=True)
class Cutout:
    """An object without its background.

    Attributes:
        pixels: uint8 RGBA: the box round the object, perhaps scaled down.
        box: Where that is in the photo.
        size: The photo's height and width.
        source: Of the mask: "mask", "alpha", "plain background", "segmenter" or "none".
        overview: uint8 RGB: the photo, small, and paled outside the mask.
        warnings: Why the mask may be wrong. Each continues a sentence about the photo.
        name: The photo's, for messages.
    """

    pixels: np.ndarray
    box: images.Box
    size: tuple[int, int]
    source: str
    overview: np.ndarray
    warnings: tuple[str, ...] = ()
    name: str = "the picture"

    def camera(self, of_photo: Cameras) -> Cameras:
        """The camera of `pixels`."""
        return of_photo.cropped(*self.box)


def read(mask: np.ndarray | PathLike) -> np.ndarray:
    """Returns uint8 opacities from a mask: black and white, soft, object ids, or a cut-out."""
    if not isinstance(mask, np.ndarray):
        return images.to_bytes(mask_files.coverage(Path(mask)))
    values = mask
    require(values.ndim in (2, 3) and values.size, f"A mask of shape {values.shape} is no picture.")
    if values.ndim == 3:
        has_alpha = values.shape[-1] == 4 and np.ptp(values[..., 3].astype(float))
        values = values[..., 3] if has_alpha else values[..., :3].max(-1)
    is_soft = values.dtype.kind == "f" or (values.max() > 127 and len(np.unique(values[::2])) > 16)
    return images.to_bytes(values / max(values.max(), 1e-9) if is_soft else values > 0)


def whole(picture: np.ndarray) -> Cutout:
    """Takes a picture with its background."""
    photo = Image.fromarray(images.flatten(picture))
    pixels = images.with_alpha(_shrunk(np.asarray(photo), _KEPT_SIDE))
    overview = _overview(photo, np.ones((1, 1), bool))
    return Cutout(pixels, (0, 0, 1, 1), picture.shape[:2], "none", overview)


def cut_out(
    picture: np.ndarray, mask: np.ndarray | None = None, prompt: Prompt | None = None
) -> Cutout:
    """Finds the object in uint8 RGB or RGBA, and drops stray pixels.

    Args:
        picture: The photo.
        mask: uint8, above 0 on the object. It may be smaller or larger than the photo.
        prompt: Says which object is meant, in the photo's pixels.

    Raises:
        UserError: With a message that continues a sentence about the photo.
    """
    height, width = picture.shape[:2]
    warnings: list[str] = []
    if mask is not None:
        require(
            abs(mask.shape[0] * width - mask.shape[1] * height) <= 0.02 * mask.shape[0] * width,
            f"is {width}×{height}, and its mask {mask.shape[1]}×{mask.shape[0]}. Match them.",
        )
        require(mask.any(), "has a mask that is empty. Make the object white in it.")
        source, alpha = "mask", mask
    elif prompt:
        picture = images.flatten(picture)
        searched = _shrunk(picture, _SEARCHED_SIDE)
        source, alpha = "segmenter", _segmented(searched, prompt.relative(width, height)).alpha
        require(alpha.max() > 127, f"has no object at {prompt}. Try another place.")
    elif picture.shape[-1] == 4 and _is_cut_out(picture[..., 3]):
        source, alpha = "alpha", picture[..., 3]
    else:
        picture = images.flatten(picture)
        require(np.ptp(picture, (0, 1)).any(), "is blank: it shows no object.")
        source, alpha = _find(_shrunk(picture, _SEARCHED_SIDE), warnings)
    photo, opacity = Image.fromarray(picture[..., :3]), Image.fromarray(alpha)
    kept = _without_strays(alpha)
    if source != "none" and _touches_frame(kept):
        warnings.append("cuts the object off at its edge, so the shape may be cut off too")
    rows, columns = np.flatnonzero(kept.any(1)), np.flatnonzero(kept.any(0))
    edges = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]) / (kept.shape[::-1] * 2)
    edges = np.r_[np.floor(edges[:2] * photo.size + 1e-6), np.ceil(edges[2:] * photo.size - 1e-6)]
    box = tuple((edges / (photo.size * 2)).tolist())
    size = _fitted(edges[2:] - edges[:2], _KEPT_SIDE)
    layers = photo, opacity, Image.fromarray(kept.astype(np.uint8) * 255)
    colors, cover, near = (np.asarray(_part(layer, box, size)) for layer in layers)
    cover = cover * (near > 0)
    pixels = np.dstack([colors, (cover * (255 / max(cover.max(), 1)) + 0.5).astype(np.uint8)])
    return Cutout(pixels, box, (height, width), source, _overview(photo, kept), tuple(warnings))


def _is_cut_out(alpha: np.ndarray) -> bool:
    """A few clear pixels, such as a screenshot's rounded corners, make no mask."""
    return bool(np.mean(alpha < alpha.max() / 2) > 0.005)


def _find(picture: np.ndarray, warnings: list[str]) -> tuple[str, np.ndarray]:
    """A crisp object on a flat colour is cut out exactly. Any other needs the segmenter."""
    plain, is_crisp = _against_plain(picture)
    if not is_crisp:
        segmented = _segmented(picture)
        if segmented.alpha.max() > 127:
            if segmented.confidence < _LEAST_CONFIDENCE:
                warnings.append("has no clear main object, so check the mask, or give --point")
            elif _contrast(picture, segmented.alpha > 127) < PLAIN:
                warnings.append("has an object much like its background, so check the mask")
            return "segmenter", segmented.alpha
    if plain is None:
        warnings.append("has no alpha or plain background, so its middle is taken as it is")
        return "none", np.full(picture.shape[:2], 255, np.uint8)
    if not is_crisp:
        warnings.append("has an object that fades into its background, so check the mask")
    return "plain background", plain.astype(np.uint8) * 255


def _segmented(picture: np.ndarray, prompt: Prompt | None = None) -> "segmentation.Found":
    try:
        return segmentation.find_object(picture, prompt)
    except segmentation.Unavailable as error:
        raise UserError(f"needs the segmenter. {error} Or give --mask.") from error


def _against_plain(picture: np.ndarray) -> tuple[np.ndarray | None, bool]:
    """What differs from the border, if that is of one colour; and whether little is in doubt."""
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    backdrop = np.median(border, 0).astype(np.int16)
    if (np.abs(border - backdrop).max(-1) <= PLAIN).mean() < 0.9:
        return None, False
    difference = np.abs(picture - backdrop).max(-1)
    differs = difference > PLAIN
    if not differs.any():
        return None, False
    # Shadows and pale parts differ a little over a wide area; a blended outline is thin.
    faint = ndimage.minimum_filter((difference > 3) & (difference < 4 * PLAIN), 3)
    return differs, faint.sum() < 0.02 * differs.sum()


def _contrast(picture: np.ndarray, mask: np.ndarray) -> float:
    """The median difference in grey levels across the mask's outline."""
    mask, picture, step = mask[::2, ::2], picture[::2, ::2].astype(np.int16), 3
    differences = [
        np.abs(a[step:] - a[:-step])[m[step:] != m[:-step]].max(-1, initial=0)
        for a, m in ((picture, mask), (picture.swapaxes(0, 1), mask.T))
    ]
    across = np.concatenate(differences)
    return float(np.median(across)) if len(across) else 0.0


def _without_strays(alpha: np.ndarray) -> np.ndarray:
    """The pixels of the object: its large pieces, and the small ones that lie close to those."""
    block = -(-max(alpha.shape) // 2048)
    for axis in (0, 1) if block > 1 else ():
        alpha = np.maximum.reduceat(alpha, np.arange(0, alpha.shape[axis], block), axis)
    labels, _ = ndimage.label(alpha > alpha.max() // 15, np.ones((3, 3)))
    areas = np.bincount(labels.ravel(), alpha.ravel() * (labels.ravel() > 0))
    is_large = areas >= 0.05 * areas.max()
    if (is_large | (areas == 0)).all():
        return labels > 0
    large = is_large[labels]
    reach = 0.04 * np.hypot(large.any(0).sum(), large.any(1).sum())
    beside = ndimage.maximum_filter(large, 2 * int(reach) + 3)
    is_near = np.bincount(labels[beside], minlength=len(areas)) > 0
    return (is_near & (areas >= 0.002 * areas.max()))[labels]


def _touches_frame(mask: np.ndarray) -> bool:
    """A tight crop touches the frame too, but not along a tenth of a side."""
    return any(side.mean() > 0.1 for side in (mask[0], mask[-1], mask[:, 0], mask[:, -1]))


def _fitted(size: np.ndarray | tuple[int, ...], longest: int) -> tuple[int, int]:
    width, height = np.maximum(np.round(np.multiply(size, min(longest / max(size), 1))), 1)
    return int(width), int(height)


def _part(layer: Image.Image, box: images.Box, size: tuple[int, int]) -> Image.Image:
    edges = np.clip(np.multiply(box, layer.size * 2).round(3), 0, layer.size * 2)
    return layer.resize(size, Image.Resampling.BILINEAR, tuple(edges), reducing_gap=3)


def _shrunk(picture: np.ndarray, longest: int) -> np.ndarray:
    image = Image.fromarray(picture)
    return np.asarray(_part(image, (0, 0, 1, 1), _fitted(image.size, longest)))


def _overview(photo: Image.Image, mask: np.ndarray, side: int = 256) -> np.ndarray:
    size = _fitted(np.multiply(photo.size, side), side)
    small = _part(photo, (0, 0, 1, 1), size)
    paled = Image.blend(small, Image.new("RGB", size, (110, 150, 220)), 0.75)
    cover = _part(Image.fromarray(mask.astype(np.uint8) * 255), (0, 0, 1, 1), size)
    square = Image.new("RGB", (side, side), "white")
    corner = (side - size[0]) // 2, (side - size[1]) // 2
    square.paste(Image.composite(small, paled, cover), corner)
    return np.asarray(square)
