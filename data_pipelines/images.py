"""Pictures in and out, as uint8 arrays indexed [row, column, channel]."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from run_harness.errors import UserError, reading, require
from run_harness.storage.files import PathLike

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif")
MAX_PIXELS = 128_000_000

_WARNING_FILTERS = threading.Lock()  # They are the whole process's.

# A part of a picture: left, top, right and bottom, in fractions of its size.
Box = tuple[float, float, float, float]


@contextlib.contextmanager
def _opened(source: PathLike | bytes, name: object) -> Iterator[Image.Image]:
    """Reads a picture's header. Our own limit on its size stands in for Pillow's warning."""
    too_large = f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down."
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with reading(name, "a picture"), _WARNING_FILTERS, quiet:
        try:
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
                require(image.width * image.height <= MAX_PIXELS, too_large)
                yield image
        except Image.DecompressionBombError:
            raise UserError(too_large) from None


def _open(source: PathLike | bytes, name: object, upright: bool) -> Image.Image:
    with _opened(source, name) as image:
        return ImageOps.exif_transpose(image) if upright else image.copy()


def size(source: PathLike | bytes, name: object = None) -> tuple[int, int, int]:
    """The height and width of the stored pixels, and the EXIF orientation: 1 if it is upright."""
    with _opened(source, name or source) as image:
        return image.height, image.width, image.getexif().get(ExifTags.Base.Orientation, 1)


def verify(source: PathLike | bytes, name: object = None) -> None:
    """Refuses a picture that `read` would refuse. A JPEG is decoded at an eighth of its size."""
    with _opened(source, name or source) as image:
        image.draft(None, (1, 1))
        image.load()


def exif(source: PathLike | bytes) -> dict[int, object]:
    """The EXIF tags of the picture and of its camera."""
    with _opened(source, source) as image:
        return {**image.getexif(), **image.getexif().get_ifd(ExifTags.IFD.Exif)}


def read(source: PathLike | bytes, name: object = None, upright: bool = True) -> np.ndarray:
    """Reads a picture of any kind, as RGB or (if it has transparency) RGBA.

    Args:
        source: A path, or a file's contents.
        name: What to call the source in an error. Defaults to the path.
        upright: Applies the EXIF orientation. Otherwise the pixels are as they are stored.
    """
    image = _open(source, name or source, upright)
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white.
        image = Image.fromarray(np.clip(np.asarray(image) / 257 + 0.5, 0, 255).astype(np.uint8))
    elif image.mode == "F":
        image = Image.fromarray(to_bytes(np.nan_to_num(np.asarray(image))))
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def read_labels(source: PathLike | bytes, name: object = None, upright: bool = True) -> np.ndarray:
    """Reads a picture of object ids, as integers. In a colour picture each colour is an id."""
    image = _open(source, name or source, upright)
    labels = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image, np.int64)
    return labels @ [65536, 256, 1] if labels.ndim == 3 else labels


def encode_png(pixels: np.ndarray) -> bytes:
    """Compresses a picture or a label map without loss."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def write(path: Path, pixels: np.ndarray) -> None:
    """Writes a picture in the format of the path's ending."""
    Image.fromarray(to_bytes(pixels)).save(path)


def write_animation(path: Path, frames: Sequence[np.ndarray], seconds: float = 3.6) -> None:
    """Writes a looping GIF."""
    first, *rest = [Image.fromarray(to_bytes(frame)) for frame in frames]
    duration = 1000 * seconds / len(frames)
    first.save(path, save_all=True, append_images=rest, duration=duration, loop=0)


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Turns floats in 0..1, booleans or uint16 into uint8, and leaves uint8 as it is."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind != "f":
        pixels = to_floats(pixels)
    return (np.clip(pixels, 0, 1) * 255 + 0.5).astype(np.uint8)


def to_floats(pixels: np.ndarray) -> np.ndarray:
    """Turns uint8, uint16 or booleans into floats in 0..1, and leaves floats as they are."""
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        return pixels.astype(np.float32) / np.iinfo(pixels.dtype).max
    require(
        pixels.dtype.kind in "fb",
        f"A picture of {pixels.dtype} does not say which value is white. Give uint8, uint16, or "
        "floats in 0..1.",
    )
    return pixels.astype(np.float32)


def flatten(pixels: np.ndarray, background: np.ndarray | float = 255) -> np.ndarray:
    """Lays RGBA over a background, white by default. RGB passes through."""
    if pixels.shape[-1] == 3:
        return pixels
    alpha = pixels[..., 3:] / np.float32(255)
    return (pixels[..., :3] * alpha + background * (1 - alpha) + 0.5).astype(np.uint8)


def with_alpha(pixels: np.ndarray) -> np.ndarray:
    """Makes RGB opaque, and clears whatever colour RGBA has where it is transparent."""
    if pixels.shape[-1] == 3:
        return np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    return pixels * (pixels[..., 3:] > 0)


def central_square(height: int, width: int) -> Box:
    """The largest square in the middle of a picture."""
    side = min(height, width)
    left, top = (1 - side / width) / 2, (1 - side / height) / 2
    return left, top, 1 - left, 1 - top


def resize(pixels: np.ndarray, size: int, labels: bool = False) -> np.ndarray:
    """Scales a picture's `central_square` to size², without blending if it holds labels."""
    height, width = pixels.shape[:2]
    if (height, width) == (size, size):
        return pixels
    box = tuple(np.multiply(central_square(height, width), [width, height] * 2))
    method = Image.Resampling.NEAREST if labels else Image.Resampling.BICUBIC
    return np.asarray(Image.fromarray(pixels).resize((size, size), method, box))


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    """Undoes the sRGB curve, in 0..1."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(values: np.ndarray) -> np.ndarray:
    """Clips to 0..1 and applies the sRGB curve."""
    values = np.clip(values, 0, 1)
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)
