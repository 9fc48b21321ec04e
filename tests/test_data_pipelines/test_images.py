"""Pictures as people save them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from data_pipelines import images
from run_harness import UserError

GREY = np.arange(6 * 8, dtype=np.uint8).reshape(6, 8) * 5
RGB = np.dstack([GREY, GREY[::-1], 255 - GREY])


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return images.read(buffer.getvalue(), "it")


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_grey_in_8_and_16_bits(kind):
    for pixels in (GREY, GREY.astype(np.uint16) * 257):
        np.testing.assert_array_equal(saved(Image.fromarray(pixels), kind), np.dstack([GREY] * 3))


def test_palette_and_cmyk():
    np.testing.assert_array_equal(saved(Image.fromarray(RGB).quantize()), RGB)
    cmyk = saved(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=100, subsampling=0)
    np.testing.assert_allclose(cmyk, RGB, atol=4)


def test_colour_under_transparency_never_shows():
    clean = (
        np.dstack([RGB, np.where(GREY > 100, 255, 0).astype(np.uint8)]) * (GREY > 100)[..., None]
    )
    junk = np.dstack([RGB, clean[..., 3]])
    shown = [
        images.flatten(images.resize(saved(Image.fromarray(each)), 4)) for each in (clean, junk)
    ]
    np.testing.assert_array_equal(*shown)
    assert saved(Image.fromarray(RGB).quantize(), transparency=0).shape[-1] == 4


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(saved(Image.fromarray(np.rot90(RGB)), exif=exif), RGB)


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_header_that_claims_too_many_pixels(side):
    content = images.encode_png(RGB)
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(UserError, match=r"huge\.png has more than"):
        images.read(
            content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:], "huge.png"
        )
