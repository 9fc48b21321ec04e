"""Groups the surface into objects by shape alone: solids part where they are joined by a neck."""

import numpy as np
from scipy import ndimage
from skimage import segmentation

_NECK = 0.62  # Of the thinner solid's radius. A handle is no thicker than its joint, so it stays.


def by_shape(inside: np.ndarray, cells: np.ndarray, count: int = 0) -> np.ndarray:
    """Returns a group from 0 up for each of some cells of a boolean lattice.

    With a `count`, the necks are cut or kept, thinnest first, so as to leave that many.
    """
    radii = ndimage.gaussian_filter(
        ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1, 1:-1], 0.7
    )
    basins = segmentation.watershed(-radii, mask=inside)
    peaks = np.zeros(basins.max() + 1)
    np.maximum.at(peaks, basins[inside], radii[inside])
    owners, cuts = np.arange(len(peaks)), []

    def root(basin: int) -> int:
        while owners[basin] != basin:
            basin = owners[basin]
        return basin

    def join(one: int, other: int) -> None:
        lower, higher = sorted((root(one), root(other)), key=peaks.__getitem__)
        owners[lower] = higher

    for one, other, radius in _passes(basins, radii):
        thinner = min(peaks[root(one)], peaks[root(other)])
        if radius + 0.7 >= (_NECK + 0.2 * bool(count)) * thinner + 0.7 * _NECK or thinner < 2.5:
            join(one, other)
        else:
            cuts.append((radius / thinner, one, other))

    def groups() -> np.ndarray:
        return np.array([root(basin) for basin in range(len(owners))])[basins[tuple(cells.T)]]

    for _, one, other in sorted(cuts, reverse=True) if count else ():
        if (np.bincount(groups()) > 0.01 * len(cells)).sum() <= count:
            break
        join(one, other)
    return np.unique(groups(), return_inverse=True)[1]


def _passes(basins: np.ndarray, radii: np.ndarray) -> list[tuple[int, int, float]]:
    """The widest way between each two basins that touch, widest first."""
    rows = []
    for axis in range(3):
        labels, values = np.moveaxis(basins, axis, 0), np.moveaxis(radii, axis, 0)
        meet = (labels[1:] != labels[:-1]) & (labels[1:] > 0) & (labels[:-1] > 0)
        ends = np.sort(np.c_[labels[1:][meet], labels[:-1][meet]], 1)
        rows.append(np.c_[ends, np.minimum(values[1:][meet], values[:-1][meet])])
    table = np.concatenate(rows)
    table = table[np.argsort(-table[:, 2])]
    table = table[np.sort(np.unique(table[:, :2], axis=0, return_index=True)[1])]
    return [(int(one), int(other), radius) for one, other, radius in table.tolist()]
