"""Textures, small enough to keep and ready to be repeated."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from data_pipelines import images
from run_harness.errors import UserError

Wrap = Literal["repeat", "mirror", "clamp"]

_SIDE = 512
_MAX_MARGIN = 1  # In widths of the texture, on each side.


def load(source: Path | bytes | None) -> np.ndarray | None:
    """Reads a texture as RGB. A damaged one counts as a missing one."""
    if source is None:
        return None
    try:
        picture = Image.fromarray(images.read(source, "A texture", upright=False)[..., :3])
    except UserError:
        return None
    picture.thumbnail((_SIDE, _SIDE), Image.Resampling.BOX)
    return np.asarray(picture)


def repeating(
    texture: np.ndarray, uv: np.ndarray, wraps: Sequence[Wrap]
) -> tuple[np.ndarray, np.ndarray]:
    """A part's texture always repeats. Returns one, with places in it, that looks wrapped so.

    Args:
        texture: [height, width, 3].
        uv: [vertices, 2], with v up.
        wraps: What lies beyond the edge, along u and along v.
    """
    uv = uv.copy()
    for column, wrap in enumerate(wraps):
        if wrap == "repeat":
            continue
        axis, places = 1 - column, uv[:, column]
        size = texture.shape[axis]
        overshoot = np.abs(np.nan_to_num(places) - 0.5).max() - 0.5
        margin = 0
        if overshoot > 0.01 / size:
            if wrap == "mirror":
                halves = [texture, np.flip(texture, axis)]  # Rows run down, and v runs up.
                texture = np.concatenate(halves if column == 0 else halves[::-1], axis)
                uv[:, column] = places / 2
                continue
            margin = int(np.ceil(min(overshoot, _MAX_MARGIN) * size))
            texture = texture.take(np.arange(-margin, size + margin), axis, mode="clip")
        width = size + 2 * margin
        uv[:, column] = np.clip(places * size + margin, 1e-3, width - 1e-3) / width
    return texture, uv
