"""Converts the colours of photos and videos to sRGB."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms

# Primaries and transfer functions have the numbers that ITU-T H.273 gives them.
PQ, HLG = 16, 18

_BT709, _BT2020, _DISPLAY_P3 = 1, 9, 12
_CHROMATICITIES = {
    _BT709: [[0.64, 0.33], [0.30, 0.60], [0.15, 0.06]],
    _BT2020: [[0.708, 0.292], [0.170, 0.797], [0.131, 0.046]],
    _DISPLAY_P3: [[0.680, 0.320], [0.265, 0.690], [0.150, 0.060]],
}
_D65 = np.array([0.3127, 0.3290, 0.3583]) / 0.3290
_REFERENCE_WHITE = 203  # In cd/m², from ITU-R BT.2408.
_KNEE = 0.75  # Of reference white. Brighter HDR colours are compressed.
_LEVELS = 2**16
_BAND = 64  # Rows that are converted at once.


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    """Undoes the sRGB curve, in 0..1."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(values: np.ndarray) -> np.ndarray:
    """Clips to 0..1 and applies the sRGB curve."""
    values = np.clip(values, 0, 1)
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)


def from_profile(image: Image.Image, profile: bytes) -> Image.Image:
    """Returns RGB. As in a viewer, a profile that is damaged or of another mode is ignored."""
    source = image.convert({"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB"))
    transform = _transform(profile, source.mode)
    return transform.apply(source) if transform else source.convert("RGB")


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
    flags = ImageCms.Flags.NOCACHE | ImageCms.Flags.BLACKPOINTCOMPENSATION  # Threads share it.
    try:
        source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode, "RGB", intent, flags)
    except ImageCms.PyCMSError:
        return None


def needs_conversion(primaries: int, transfer: int) -> bool:
    """Standard video is taken for sRGB, as players take it."""
    return primaries in (_BT2020, _DISPLAY_P3) or transfer in (PQ, HLG)


def from_signal(signal: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """Turns [height, width, 3] uint16 of a wide gamut or a high dynamic range into uint8 sRGB.

    The tone curve is fixed, so that a surface has the same colour in every frame.
    """
    is_hdr = transfer in (PQ, HLG)
    if primaries not in _CHROMATICITIES:
        primaries = _BT2020 if is_hdr else _BT709
    to_xyz = _to_xyz(primaries)
    to_srgb = np.linalg.solve(_to_xyz(_BT709), to_xyz).astype(np.float32)
    decoded, encoded = _tables(transfer)
    pixels = np.empty(signal.shape, np.uint8)
    for top in range(0, len(signal), _BAND):
        light = decoded[signal[top : top + _BAND]]
        if transfer == HLG:  # BT.2100's OOTF, for a display of 1,000 cd/m².
            luminance = light @ to_xyz[1].astype(np.float32)
            light *= (1000 / _REFERENCE_WHITE * luminance**0.2)[..., None]
        light = np.maximum(light @ to_srgb.T, 0)
        if is_hdr:  # Reinhard's curve above the knee, on the largest channel to keep the hue.
            red, green, blue = np.moveaxis(light, -1, 0)
            peak = np.maximum(np.maximum(red, green), np.maximum(blue, _KNEE))
            excess = (peak - _KNEE) / (1 - _KNEE)
            light *= ((_KNEE + (1 - _KNEE) * excess / (1 + excess)) / peak)[..., None]
        levels = np.minimum(light, 1) * (_LEVELS - 1) + 0.5
        pixels[top : top + _BAND] = encoded[levels.astype(np.uint16)]
    return pixels


def _to_xyz(primaries: int) -> np.ndarray:
    x, y = np.transpose(_CHROMATICITIES[primaries])
    columns = np.array([x, y, 1 - x - y])
    return columns * np.linalg.solve(columns, _D65)


@functools.cache
def _tables(transfer: int) -> tuple[np.ndarray, np.ndarray]:
    """The linear light of each level of a signal, and the sRGB byte of each level of light."""
    levels = np.linspace(0, 1, _LEVELS)
    if transfer == PQ:
        power = levels ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        light = 10_000 / _REFERENCE_WHITE * ratio ** (8192 / 1305)
    elif transfer == HLG:
        upper = (np.exp((levels - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(levels <= 0.5, levels**2 / 3, upper)
    else:
        light = srgb_to_linear(levels)
    return light.astype(np.float32), (255 * linear_to_srgb(levels) + 0.5).astype(np.uint8)
