"""Pictures in and out, as uint8 arrays indexed [row, column, channel]."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from data_pipelines import colors
from data_pipelines.colors import linear_to_srgb as linear_to_srgb, srgb_to_linear as srgb_to_linear
from run_harness.errors import UserError, reading, require
from run_harness.storage.files import PathLike

HEIF_SUFFIXES = (".heic", ".heif", ".hif")
WRITTEN_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif")
SUFFIXES = (
    *WRITTEN_SUFFIXES,
    *(
        ".jpe",
        ".jfif",
        ".mpo",
        ".avif",
        ".jp2",
        ".ppm",
        ".pgm",
        ".pbm",
        ".pnm",
        ".tga",
        ".qoi",
        *HEIF_SUFFIXES,
    ),
)
# Pictures that are refused by name. Of a raw file, Pillow would read the thumbnail.
UNREADABLE_SUFFIXES = (
    *(".exr", ".hdr", ".jxl", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf"),
    *(".rw2", ".pef", ".srw"),
)
MAX_PIXELS = 128_000_000

_WARNING_FILTERS = threading.Lock()  # They are the whole process's.

_INVERSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}

# A part of a picture: left, top, right and bottom, in fractions of its size.
Box = tuple[float, float, float, float]


@contextlib.contextmanager
def _opened(source: PathLike | bytes, name: object) -> Iterator[Image.Image]:
    """Reads a picture's header. Our own limit on its size stands in for Pillow's warning."""
    too_large = f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down."
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with reading(name, "a picture"), _WARNING_FILTERS, quiet:
        if _start(source)[4:8] == b"ftyp":  # HEIF, whatever the file is called.
            import pillow_heif

            pillow_heif.register_heif_opener(thumbnails=False)
        try:
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
                require(image.width * image.height <= MAX_PIXELS, too_large)
                yield image
        except Image.DecompressionBombError:
            raise UserError(too_large) from None
        except UnidentifiedImageError:
            raise ValueError(
                "its format is not known" if _start(source) else "it is empty"
            ) from None


def _start(source: PathLike | bytes) -> bytes:
    if isinstance(source, bytes):
        return source[:8]
    require_readable(Path(source))
    with open(source, "rb") as file:
        return file.read(8)


def require_readable(path: Path) -> None:
    """Refuses by name the kinds of picture that other programs read and we do not."""
    require(
        path.suffix.lower() not in UNREADABLE_SUFFIXES,
        f"{path} is in {path.suffix[1:].upper()} format, which cannot be read. Save it as JPEG or "
        "PNG, and the others like it.",
    )


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def oriented(pixels: np.ndarray, orientation: int, inverse: bool = False) -> np.ndarray:
    """Stored pixels as an EXIF orientation shows them, or with `inverse` the other way round."""
    orientation = {6: 8, 8: 6}.get(orientation, orientation) if inverse else orientation
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    pixels = pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def decode(
    source: PathLike | bytes, name: object = None, upright: bool = True
) -> tuple[Image.Image, str | None]:
    """A picture in its own mode and colours, and Pillow's name for its format."""
    with _opened(source, name or source) as image:
        if upright:
            return ImageOps.exif_transpose(image), image.format
        # Pillow turns a TIFF as it loads it.
        applied = _orientation(image) if image.format == "TIFF" else 1
        stored = image.transpose(_INVERSES[applied]) if applied > 1 else image.copy()
        return stored, image.format


def size(source: PathLike | bytes, name: object = None) -> tuple[int, int, int]:
    """The height and width of the stored pixels, and the EXIF orientation: 1 if it is upright."""
    with _opened(source, name or source) as image:
        (width, height), orientation = image.size, _orientation(image)
        is_turned = image.format == "TIFF" and orientation > 4
        return (width, height, orientation) if is_turned else (height, width, orientation)


def verify(source: PathLike | bytes, name: object = None) -> None:
    """Refuses a picture that `read` would refuse. A JPEG is decoded at an eighth of its size."""
    with _opened(source, name or source) as image:
        image.draft(None, (1, 1))
        image.load()


def exif(source: PathLike | bytes) -> dict[int, object]:
    """The EXIF tags of the picture and of its camera."""
    with _opened(source, source) as image:
        return {**image.getexif(), **image.getexif().get_ifd(ExifTags.IFD.Exif)}


def read(
    source: PathLike | bytes, name: object = None, upright: bool = True, srgb: bool = True
) -> np.ndarray:
    """Reads a picture of any kind, as RGB or (if it has transparency) RGBA.

    Args:
        source: A path, or a file's contents.
        name: What to call the source in an error. Defaults to the path.
        upright: Applies the EXIF orientation. Otherwise the pixels are as they are stored.
        srgb: Converts from the colour space that the file states.
    """
    image, _ = decode(source, name, upright)
    stated = image.info if srgb else {}
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white.
        image = Image.fromarray(np.clip(np.asarray(image) / 257 + 0.5, 0, 255).astype(np.uint8))
    elif image.mode == "F":
        image = Image.fromarray(to_bytes(np.nan_to_num(np.asarray(image))))
    plain = image.convert("RGBA" if image.has_transparency_data else "RGB")
    nclx = stated.get("nclx_profile") or {}  # HEIF's other way to state it.
    space = nclx.get("color_primaries", 0), nclx.get("transfer_characteristics", 0)
    if profile := stated.get("icc_profile"):
        pixels = np.asarray(colors.from_profile(plain if image.mode == "P" else image, profile))
    elif colors.needs_conversion(*space):
        pixels = colors.from_signal(np.asarray(plain)[..., :3].astype(np.uint16) * 257, *space)
    else:
        return np.asarray(plain)
    return np.dstack([pixels, np.asarray(plain)[..., 3]]) if plain.mode == "RGBA" else pixels


def read_labels(source: PathLike | bytes, name: object = None, upright: bool = True) -> np.ndarray:
    """Reads a picture of object ids, as integers. In a colour picture each colour is an id."""
    image, _ = decode(source, name, upright)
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


def pytorch_bicubic(old: int, new: int) -> np.ndarray:
    """The [new, old] matrix of PyTorch's bicubic resampling, whose kernel is not TensorFlow's."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int) + np.arange(-1, 3)
    x = np.abs(places - taps)
    weights = np.where(x < 1, 1.25 * x**3 - 2.25 * x**2 + 1, -0.75 * (x - 1) * (x - 2) ** 2)
    return np.einsum("nt,nto->no", weights, np.eye(old)[np.clip(taps, 0, old - 1)])
