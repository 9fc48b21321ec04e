"""Checks that a capture's depths are in the unit of its poses."""

import dataclasses
import logging

import numpy as np

from data_pipelines.captures.capture import Capture, View
from run_harness.errors import UserError

_LOG = logging.getLogger(__name__)
_FACTORS = 1.05 ** np.arange(-190, 191)  # About 1/10,000 to 10,000.
_SAMPLES = 200
_PAIRS = 3
_TOLERANCE = 0.02  # Of the depth.


def checked(capture: Capture) -> Capture:
    """Leaves out the depths, and forgets the unit, if the views agree only at another scale."""
    views = [view for view in capture if view.has_depth]
    if len(views) < 2:
        return capture
    step = min(max(len(views) // 12, 1), 30)
    starts = np.unique(np.linspace(0, len(views) - step - 1, _PAIRS).astype(int))
    try:
        shares = np.mean([_agreement(views[n], views[n + step]) for n in starts], 0)
    except UserError:  # It is raised again if that view is used.
        return capture
    # Without parallax, as when the camera only turns, every large factor agrees.
    rivals = max(shares[abs(np.log(_FACTORS)) < 0.2].max(), shares[-1])
    if shares.max() < max(0.2, 2 * rivals):
        return capture
    _LOG.warning(
        "The depths of %s agree with its cameras only if they are multiplied by about %.2g, so "
        "they are left out. Correct the depth's scale, or the unit of the poses.",
        views[0].folder,
        np.median(_FACTORS[shares > 0.95 * shares.max()]),
    )
    bare = [
        dataclasses.replace(view, entry=dataclasses.replace(view.entry, depth=None))
        for view in capture
    ]
    return dataclasses.replace(capture, views=bare, metres_per_unit=None)


def _agreement(first: View, second: View) -> np.ndarray:
    """For each factor, the share of one view's points that lie on the other's depth map."""
    ours, theirs = first.depth(), second.depth()
    assert ours is not None and theirs is not None
    if not len(known := np.flatnonzero(ours)):
        return np.zeros(len(_FACTORS))
    rows, columns = np.unravel_index(np.random.default_rng(0).choice(known, _SAMPLES), ours.shape)
    rays = first.lens.rays(np.column_stack([columns, rows]) + 0.5)
    offsets = (rays * (ours[rows, columns] / -rays[:, 2])[:, None]) @ first.pose[:, :3].T
    baseline = (first.pose[:, 3] - second.pose[:, 3]) / _FACTORS[:, None, None]
    points = (offsets + baseline) @ second.pose[:, :3]
    places = second.lens.project(points)
    is_seen = np.asarray(((places >= 0) & (places < theirs.shape[::-1])).all(-1))
    x, y = np.moveaxis(np.where(is_seen[..., None], places, 0).astype(int), -1, 0)
    return (is_seen & (abs(theirs[y, x] + points[..., 2]) < _TOLERANCE * theirs[y, x])).mean(1)
