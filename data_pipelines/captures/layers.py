"""Masks and depth maps, read and fitted to their pictures."""

from pathlib import Path

import numpy as np
from PIL import Image

from data_pipelines import images
from data_pipelines.formats import mask_files
from run_harness.errors import reading, require


def resized(layer: np.ndarray, height: int, width: int) -> np.ndarray:
    """Scales without blending."""
    image = Image.fromarray(layer.astype(np.int32) if layer.dtype.kind in "ib" else layer)
    return np.asarray(image.resize((width, height), Image.Resampling.NEAREST))


def best_aligned(usual: np.ndarray, turned: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A half turn keeps a mask's shape. It was turned if only so its outline follows edges."""
    from scipy import ndimage

    step = max(max(usual.shape) // 256, 1)
    small = pixels[::step, ::step, :3]
    contrast = ndimage.morphological_gradient(small, (3, 3, 1)).max(-1)
    outlines = [ndimage.morphological_gradient(m[::step, ::step], 3) > 0 for m in (usual, turned)]
    before, after = (np.median(contrast[each]) if each.any() else 0 for each in outlines)
    return turned if after > 2 * max(before, contrast.mean()) else usual


def is_covered(path: Path) -> np.ndarray:
    """Where a mask is more than half opaque."""
    return mask_files.coverage(path) > 0.5


def read_depth(path: Path) -> np.ndarray:
    """A depth map in its stored unit, with 0 where it has no reading."""
    with reading(path, "a depth map"):
        is_array = path.suffix.lower() == ".npy"
        stored = np.asarray(np.load(path) if is_array else images.decode(path)[0], np.float32)
    stored = stored[..., 0] if stored.shape[2:] == (1,) else stored
    require(stored.ndim == 2, f"{path} has colours. Save depth as one 16-bit channel.")
    return np.where(np.isfinite(stored) & (stored > 0), stored, 0)
