"""Groups the surface into objects, by which pieces of it the pictures' masks keep together."""

import numpy as np
from scipy import sparse, spatial

from scene_objects.calibration.photos import ViewBatch

_PATCH = 4  # Cells along the side of a patch, the smallest thing that is grouped.
_TOGETHER, _PART_TOGETHER, _CONVEX_TOGETHER = 0.5, 0.25, 0.08
_PART = 0.12  # The most surface that a handle or a spout has, against its object's.
_LEFT_OUT = 0.2


def visible(
    photos: ViewBatch, depths: np.ndarray, points: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each point's place in each view, and whether it is what that view sees there."""
    places, is_within = photos.project(points)
    return places, is_within & (np.abs(photos.look_up(depths, places) - places[..., 2]) < slack)


def by_masks(
    cells: np.ndarray,
    marks: np.ndarray,
    inside: np.ndarray,
    count: int = 0,
    is_seen: np.ndarray | None = None,
) -> np.ndarray:
    """Returns a group from 0 up for each surface cell.

    Two groups' affinity is the chance that a cell of each has the same mark, in a view that marks
    both. Neighbours join while that is above one half, the surest first. Then any two may, since
    something in front can part an object in two. A label or a lid is often marked apart from its
    box, so groups that make one convex solid need far less affinity. A handle is often left out, so
    a group that touches a far larger one needs less too.

    Args:
        cells: [cells, 3] indices in a lattice.
        marks: [view, cell]: the mask that it is in, or 0. Numbers need not agree between views.
        inside: The lattice's cells that are not known to be empty.
        count: If it is not 0, the sizeable groups go on joining until there are so few.
        is_seen: [view, cell]. A view that marks one group, and sees the other but leaves it out,
            then counts a little against them. Else one leaky mask joins a thing that none marks.
    """
    bins, groups = np.unique(cells // _PATCH, axis=0, return_inverse=True)
    pairs = spatial.KDTree(bins).query_pairs(1.8, output_type="ndarray")
    views, marked = np.nonzero(marks)
    kinds, columns = np.unique(np.c_[views, marks[views, marked]], axis=0, return_inverse=True)
    tallies = sparse.csr_array(
        (np.ones(len(views)), (groups[marked], columns)), (len(bins), len(kinds))
    )
    by_view = np.eye(len(marks))[kinds[:, 0]]
    in_sight = marks > 0 if is_seen is None else is_seen
    sights = np.array([np.bincount(groups, view, len(bins)) for view in in_sight]).T
    owners, sizes = np.arange(len(bins)), np.bincount(groups).astype(float)

    def join(pairs: np.ndarray, least: float, only_best: bool = False) -> bool:
        """Each group joins its best partner, if that is larger and stays where it is."""
        members = sparse.csr_array(
            (np.ones(len(owners)), (owners, np.arange(len(owners)))), (len(owners),) * 2
        )
        totals, weights = members @ tallies, members @ sizes
        ends = np.unique(np.sort(owners[pairs], 1), axis=0)
        a, b = ends[ends[:, 0] != ends[:, 1]].T
        seen = totals @ by_view
        left_out = _LEFT_OUT * (members @ sights - seen)
        chances = (seen[a] * (seen[b] + left_out[b]) + left_out[a] * seen[b]).sum(1)
        affinity = totals[a].multiply(totals[b]).sum(1) / (chances + 1e-9)
        order = np.argsort(affinity)[np.sort(affinity) > least][-1 if only_best else 0 :]
        small, large = np.where(weights[a] < weights[b], [a, b], [b, a])[:, order]
        targets = np.arange(len(owners))
        targets[small] = large  # Of several, the last and so the best stays.
        moves = targets[targets] == targets
        owners[:] = np.where(moves, targets, np.arange(len(owners)))[owners]
        return len(order) > 0

    def all_pairs(fewest: float) -> np.ndarray:
        large = np.flatnonzero(np.bincount(owners, sizes) >= fewest)
        return large[np.transpose(np.triu_indices(len(large), 1))]

    for least in np.linspace(0.95, _TOGETHER, 6):
        while len(pairs) and join(pairs, least):
            pass
    while len(far := all_pairs(3 * _PATCH**2)) and join(far, _TOGETHER + 0.15, only_best=True):
        pass
    while len(touching := np.unique(np.sort(owners[pairs], 1), axis=0)):
        order = np.argsort(owners[groups])
        counts = np.bincount(owners[groups], minlength=len(owners))
        members = np.split(cells[order], np.cumsum(counts)[:-1])
        convex = [
            (a, b) for a, b in touching if a != b and _is_convex(inside, members[a], members[b])
        ]
        if not convex or not join(np.array(convex), _CONVEX_TOGETHER):
            break
    while len(pairs):
        lesser, greater = np.sort(np.bincount(owners, sizes)[owners[pairs]], 1).T
        if not join(pairs[lesser < _PART * greater], _PART_TOGETHER):
            break
    while count and len(far := all_pairs(0.01 * len(cells))) > count * (count - 1) // 2:
        if not join(far, 0.15, only_best=True):
            break
    return np.unique(owners[groups], return_inverse=True)[1]


def _is_convex(inside: np.ndarray, one: np.ndarray, other: np.ndarray) -> bool:
    """Tells whether nearly every line from one set of cells to the other stays inside."""
    random = np.random.default_rng(0)
    starts, ends = (each[random.integers(len(each), size=100)] for each in (one, other))
    along = starts + np.linspace(0.15, 0.85, 6)[:, None, None] * (ends - starts)
    return bool(inside[tuple(np.moveaxis(along.round().astype(int), -1, 0))].all(0).mean() > 0.8)
