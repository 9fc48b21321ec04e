"""Textures, small enough to keep and ready to be repeated."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from data_pipelines import images
from run_harness.errors import UserError

Wrap = Literal["repeat", "mirror", "clamp"]

_LOG = logging.getLogger(__name__)
_SIDE = 512


class Texture:
    """A picture that is wrapped round surfaces.

    Attributes:
        pixels: uint8 RGB.
    """

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self._extended: dict[tuple[bytes, bytes], np.ndarray] = {}

    def repeating(self, uv: np.ndarray, wraps: Sequence[Wrap]) -> tuple[np.ndarray, np.ndarray]:
        """A part's texture always repeats. Returns one, and places in it, that look wrapped so.

        Args:
            uv: [vertices, 2], with v up.
            wraps: What lies beyond the edge, along u and along v.
        """
        height, width, _ = self.pixels.shape
        columns, u = _unrolled(uv[:, 0], width, wraps[0])
        rows, v = _unrolled(uv[:, 1], height, wraps[1])
        if (len(rows), len(columns)) == (height, width):
            return self.pixels, np.column_stack([u, v])
        if (key := (rows.tobytes(), columns.tobytes())) not in self._extended:
            self._extended[key] = self.pixels[height - 1 - rows[::-1, None], columns]
        return self._extended[key], np.column_stack([u, v])


def load(source: Path | bytes | None, name: str, mesh: Path) -> Texture | None:
    """Reads a mesh's texture, or warns that it is missing or damaged."""
    if source is None:
        _LOG.warning("%s lacks its texture %s, and is coloured without it.", mesh, name)
        return None
    try:  # glTF says to ignore a texture's colour profile.
        pixels = images.read(source, f"The texture {name}", upright=False, srgb=False)
    except UserError as error:
        _LOG.warning("%s %s is coloured without it.", error, mesh)
        return None
    picture = Image.fromarray(pixels[..., :3])
    picture.thumbnail((_SIDE, _SIDE), Image.Resampling.BOX)
    return Texture(np.asarray(picture))


def _unrolled(places: np.ndarray, size: int, wrap: Wrap) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, the texels of a texture that holds what lies beyond the edge, and places."""
    texels = np.arange(size)
    if wrap == "repeat":
        return texels, places
    overshoot = np.abs(places[np.isfinite(places)] - 0.5).max(initial=0) - 0.5
    if overshoot > 0.01 / size:
        if wrap == "mirror":
            return np.concatenate([texels, texels[::-1]]), places / 2
        margin = 2 ** np.ceil(np.log2(max(overshoot * size, 1)))  # Few sizes, so parts share them.
        span = size + 2 * margin
        count = int(min(span, 3 * _SIDE))
        texels = np.clip((np.arange(count) + 0.5) * span / count - margin, 0, size - 1).astype(int)
        places = (places * size + margin) / span
    return texels, np.clip(places, 1e-6, 1 - 1e-6)  # The far edge must not come round to the near.
