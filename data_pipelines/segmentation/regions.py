"""Measures and tidies small boolean masks."""

import numpy as np
from scipy import ndimage

_CORNERS_TOUCH = np.ones((3, 3))


def pieces(mask: np.ndarray, count: int) -> list[np.ndarray]:
    """The most prominent connected parts, best first."""
    labels, total = ndimage.label(mask, _CORNERS_TOUCH)
    largest = 1 + np.argsort(-np.bincount(labels.ravel(), minlength=total + 1)[1:])[: 3 * count]
    return sorted((labels == label for label in largest), key=prominence, reverse=True)[:count]


def prominence(mask: np.ndarray) -> float:
    """How much a region looks like a photo's subject: large, central, and clear of the frame."""
    if not mask.any():
        return 0.0
    offset = (np.argwhere(mask).mean(0) + 0.5) / mask.shape - 0.5
    return float(mask.mean() ** 0.3 * np.exp(-4 * offset @ offset) * (1 - framed(mask)) ** 2)


def contrast(mask: np.ndarray, foreground: np.ndarray) -> float:
    """Near 1 if a region is all foreground and has only background around it."""
    rim = grown(mask, 3) & ~grown(mask, 1)
    return float(foreground[mask].mean() * (1 - foreground[rim].sum() / max(rim.sum(), 1)))


def grown(mask: np.ndarray, cells: int) -> np.ndarray:
    """A region with a margin."""
    return ndimage.binary_dilation(mask, iterations=cells)


def box(mask: np.ndarray) -> np.ndarray:
    """(left, top, right, bottom), from 0 to 1."""
    cells = np.argwhere(mask)
    return (np.stack([cells.min(0), cells.max(0) + 1]) / mask.shape)[:, ::-1].ravel()


def spread_points(mask: np.ndarray, count: int) -> np.ndarray:
    """[count, 2] points (x, y), from 0 to 1, that are deep inside a region and far apart."""
    cells = np.argwhere(mask)
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1][mask]
    chosen = [cells[depth.argmax()]]
    while len(chosen) < count:
        apart = np.linalg.norm(cells[:, None] - chosen, axis=-1).min(1)
        chosen.append(cells[(apart * np.minimum(depth, 4)).argmax()])
    return ((np.array(chosen) + 0.5) / mask.shape)[:, ::-1]


def iou(first: np.ndarray, second: np.ndarray) -> float:
    """Intersection over union."""
    return float((first & second).sum() / max((first | second).sum(), 1))


def without_specks(mask: np.ndarray, share: float = 0.05) -> np.ndarray:
    """Drops the connected parts that are smaller than a share of the largest."""
    labels, _ = ndimage.label(mask, _CORNERS_TOUCH)
    areas = np.bincount(labels[mask], minlength=1)
    return mask & (areas >= share * areas.max())[labels]


def framed(mask: np.ndarray) -> float:
    """The share of a region's outline that is the picture's frame, or next to it."""
    inner = mask[1:-1, 1:-1]
    if not inner.any():
        return 1.0
    on_frame = inner[[0, -1]].sum() + inner[:, [0, -1]].sum()
    return float(on_frame / (2 * (inner.any(0).sum() + inner.any(1).sum())))
