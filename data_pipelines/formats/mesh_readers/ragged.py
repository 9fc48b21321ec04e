"""Lists of different lengths, laid end to end in one array."""

import numpy as np


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where each list begins."""
    return np.cumsum(sizes) - sizes


def ranges(first: np.ndarray, sizes: np.ndarray, step: int = 1) -> np.ndarray:
    """Counts on from each of `first` for as many numbers as its size, all in one array."""
    return np.repeat(first - step * starts(sizes), sizes) + step * np.arange(sizes.sum())
