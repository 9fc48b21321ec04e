"""Divides the fitted surface among the objects' slots, and the background's."""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy import ndimage, spatial
from skimage import measure

from data_pipelines.geometry.fields import Field
from scene_objects import threads
from scene_objects.calibration.photos import UNKNOWN, ViewBatch, farthest
from scene_objects.config import MAX_OBJECTS
from scene_objects.instances import clustering, walls, watershed
from scene_objects.instances.prompting import Prompter
from scene_objects.volume.fusion import Evidence

FLOOR_LAYERS = 2  # A surface this low is the support's.
_ASKED_VIEWS = 12
_SMALLEST = 0.035  # Of the workspace's radius: an object's width.
_CONFIRMED = 0.3
_IN_VIEW = 0.6  # Of the views: those in which a thing is within the frame.
# With more of its surface at the workspace's edge, a thing goes on beyond it. Until outlines have
# trimmed it, stray cells may add to that share.
_CUT, _CUT_UNTRIMMED = 0.06, 0.2


@dataclasses.dataclass(frozen=True)
class Slots:
    """The objects, numbered from 1. 0 is whatever else there is.

    Attributes:
        cells: [cells, 3]: the surface, as indices in the lattice.
        owners: The object of each.
        masks: [view, row, column]: the object that each pixel shows.
        outlined: [view, object]: whether that mask is from the picture, and not from the fit.
        left_out: How many things were found that are walls, or go on beyond the workspace.
    """

    cells: np.ndarray
    owners: np.ndarray
    masks: np.ndarray
    outlined: np.ndarray
    left_out: int = 0

    @property
    def numbers(self) -> list[int]:
        """Those that have any surface."""
        return np.unique(self.owners[self.owners > 0]).tolist()

    @property
    def count(self) -> int:
        return self.outlined.shape[1] - 1


def divide(
    evidence: Evidence,
    photos: ViewBatch,
    depths: np.ndarray,
    workspace: Field,
    count: int,
    ask: bool,
    tick: Callable[[], object] = lambda: None,
) -> Slots:
    """Finds the objects.

    Args:
        evidence: The fitted surface.
        photos: In the stage's frame. If some have masks, those decide.
        depths: The fit's.
        workspace: Above 0 where objects were looked for.
        count: How many objects there are, or 0.
        ask: Whether to ask the segmenter.
        tick: Is called for each view that it is asked about.
    """
    lattice, cells = evidence.distances, _surface_cells(evidence)
    points = lattice.points(cells)
    if not len(cells):
        return Slots(
            cells,
            np.zeros(0, int),
            np.zeros(depths.shape, np.uint8),
            np.zeros((len(photos), 1), bool),
        )
    places, is_seen = clustering.visible(photos, depths, points, 3 * lattice.spacing)
    is_given = (photos.masks != UNKNOWN).any((1, 2))
    nearest = _nearest_cells(photos, depths, points, 2.5 * lattice.spacing)

    def prompter(view: int) -> Prompter:
        tick()
        return Prompter(photos, view, nearest[view] >= 0)

    prompters = threads.each(prompter, range(len(photos))) if ask and not is_given.all() else []
    if is_given.any():
        groups = _by_given_ids(photos.look_up(photos.masks, places), is_seen, points)
    elif prompters:
        asked = farthest(photos.cameras.position, _ASKED_VIEWS).tolist()
        things = np.array(threads.each(lambda view: prompters[view].things(), asked))
        marks = photos[asked].look_up(things, places[asked]) * is_seen[asked]
        inside = ndimage.binary_dilation(_raised(evidence))
        groups = clustering.by_masks(cells, marks, inside, count, is_seen[asked])
        groups = _absorbed(groups, points, lattice.spacing)
    else:
        groups = watershed.by_shape(_raised(evidence), cells, count)
    at_edge = (workspace.at(points) < 0.5) & ~is_given.any()
    smallest = _SMALLEST**2 / lattice.spacing**2 * (0.2 if is_given.any() else 1)
    owners, left_out = _chosen(groups, at_edge, smallest * (1 if is_given.any() else 2), count)

    def outlines(view: int) -> tuple[np.ndarray, np.ndarray]:
        mask = np.r_[owners, 0].astype(np.uint8)[nearest[view]]
        is_outlined = np.zeros(total + 1, bool)
        if is_given[view]:
            return _matched(photos.masks[view], mask), ~is_outlined
        if prompters:
            found, believed = prompters[view].outlines(mask)
            is_outlined[believed] = True
            mask = np.where((found > 0) | is_outlined[mask], found, mask)
        return mask, is_outlined

    # Outlines trim the surface, and a trimmed surface prompts better outlines.
    total = int(owners.max())
    for _ in range(3 if prompters else 1):
        by_view = threads.each(outlines, range(len(photos)))
        masks, outlined = map(np.array, zip(*by_view, strict=True))
        marks = photos.look_up(_rimmed(masks), places)
        owners = _voted(owners, marks, is_seen & outlined[:, owners])
        owners *= ~_stray(owners, points, masks, outlined, photos)
    if prompters and not count:  # What the segmenter seldom sees as a thing is none.
        shown = np.array([np.bincount(mask.ravel(), minlength=total + 1) >= 30 for mask in masks])
        owners *= (outlined.sum(0) >= np.maximum(_CONFIRMED * shown.sum(0), 3))[owners]
    sizes = np.bincount(owners)
    is_cut = np.bincount(owners, at_edge) > _CUT * sizes
    is_cut |= np.bincount(owners, photos.project(points)[1].mean(0)) < _IN_VIEW * sizes
    is_cut |= walls.pieces(photos, masks * np.isin(masks, owners[~is_cut[owners]]), len(sizes) - 1)
    is_cut &= not (count or is_given.any())
    owners *= ((sizes > smallest) & ~is_cut)[owners]
    left_out += int(is_cut[1:].sum())
    return Slots(cells, owners, masks * np.isin(masks, owners), outlined, left_out)


def carried_over(slots: Slots, evidence: Evidence, photos: ViewBatch, depths: np.ndarray) -> Slots:
    """Gives the same objects a newly fitted surface, by their masks."""
    lattice, cells = evidence.distances, _surface_cells(evidence)
    points = lattice.points(cells)
    places, is_seen = clustering.visible(photos, depths, points, 3 * lattice.spacing)
    marks = photos.look_up(_rimmed(slots.masks), places)
    votes = np.array([(is_seen & (marks == n)).sum(0) for n in range(slots.count + 1)])
    owners = (votes * np.isin(range(slots.count + 1), [0, *slots.numbers])[:, None]).argmax(0)
    is_known = votes.any(0)
    if is_known.any():
        owners = owners[is_known][spatial.KDTree(points[is_known]).query(points)[1]]
        owners = _without_splashes(owners, cells)
    owners *= (np.bincount(owners) * lattice.spacing**2 > 0.2 * _SMALLEST**2)[owners]
    return dataclasses.replace(slots, cells=cells, owners=owners)


def _without_splashes(owners: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The rim of a mask can fall on another object. Such a patch goes to what it lies on."""
    volume = np.zeros(cells.max(0) + 1, np.uint8)
    volume[tuple(cells.T)] = owners
    pieces = measure.label(volume, connectivity=3)[tuple(cells.T)]
    is_main = (owners > 0) & (np.bincount(pieces)[pieces] > 0.1 * np.bincount(owners)[owners])
    if not is_main.any():
        return owners
    gaps, nearest = spatial.KDTree(cells[is_main]).query(cells)
    return np.where((owners > 0) & (gaps < 8), owners[is_main][nearest], owners)


def _surface_cells(evidence: Evidence) -> np.ndarray:
    skin = evidence.skin()
    skin[..., : floor_layers(evidence.distances)] = False
    return np.argwhere(skin)


def _rimmed(masks: np.ndarray) -> np.ndarray:
    return np.where(masks > 0, masks, ndimage.maximum_filter(masks, (1, 3, 3)))


def floor_layers(lattice: Field) -> int:
    """How many of a lattice's layers belong to the support."""
    return max(FLOOR_LAYERS - round(lattice.corner[2] / lattice.spacing), 0)


def _raised(evidence: Evidence) -> np.ndarray:
    inside = evidence.distances.values > 0
    inside[..., : floor_layers(evidence.distances)] = False
    return inside


def _nearest_cells(
    photos: ViewBatch, depths: np.ndarray, points: np.ndarray, reach: float
) -> np.ndarray:
    """[view, row, column]: the surface cell that each pixel shows, or -1."""
    tree, found = spatial.KDTree(points), np.full(depths.shape, -1, np.int32)
    for view, depth in enumerate(depths):
        hits = photos.points(view, depth, np.isfinite(depth))
        gaps, nearest = tree.query(hits, eps=0.3, distance_upper_bound=reach, workers=threads.COUNT)
        is_raised = np.isfinite(gaps) & (hits[:, 2] > 0.4 * reach)
        found[view][np.isfinite(depth)] = np.where(is_raised, nearest, -1)
    return found


def _by_given_ids(ids: np.ndarray, is_seen: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The id that most masks give each cell, or its nearest neighbour's. The background's is -1."""
    counted = is_seen & (ids != UNKNOWN)
    kinds = np.unique(np.r_[0, ids[counted]])
    votes = np.array([(counted & (ids == kind)).sum(0) for kind in kinds])
    groups, is_known = votes.argmax(0) - 1, votes.any(0)
    return (
        groups[is_known][spatial.KDTree(points[is_known]).query(points)[1]]
        if is_known.any()
        else groups
    )


def _absorbed(groups: np.ndarray, points: np.ndarray, spacing: float) -> np.ndarray:
    """Gives each crumb to the sizeable group that it lies on."""
    is_large = (np.bincount(groups) * spacing**2 > 2 * _SMALLEST**2)[groups]
    if not is_large.any():
        return groups
    gaps, nearest = spatial.KDTree(points[is_large]).query(points)
    return np.where(gaps < 8 * spacing, groups[is_large][nearest], groups)


def _chosen(
    groups: np.ndarray, at_edge: np.ndarray, fewest: float, count: int
) -> tuple[np.ndarray, int]:
    """Numbers the groups that are objects from 1, largest first; and counts those that are cut."""
    sizes = np.bincount(groups + 1)
    is_sizeable = sizes > fewest
    is_sizeable[0] = False
    is_whole = np.bincount(groups + 1, at_edge) <= _CUT_UNTRIMMED * sizes
    order = np.lexsort((-sizes, ~is_whole))
    order = order[(is_sizeable & (is_whole | bool(count)))[order]][: count or MAX_OBJECTS]
    numbers = np.zeros(len(sizes), int)
    numbers[order] = np.arange(len(order)) + 1
    return numbers[groups + 1], int((is_sizeable & ~is_whole & (numbers == 0)).sum())


def _matched(given: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """A user's mask, with each id changed to that of the object which it mostly covers."""
    found = np.zeros_like(fitted)
    for number in np.unique(given[given > 0]):
        covered = fitted[(given == number) & (fitted > 0)]
        found[given == number] = np.bincount(covered, minlength=1).argmax()
    return found


def _voted(owners: np.ndarray, marks: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Moves a cell to the object whose masks it is in."""
    votes = np.array([(counted & (marks == n)).sum(0) for n in range(owners.max() + 1)], float)
    votes[owners, np.arange(len(owners))] += 1.5
    return votes.argmax(0)


def _stray(
    owners: np.ndarray,
    points: np.ndarray,
    masks: np.ndarray,
    outlined: np.ndarray,
    photos: ViewBatch,
) -> np.ndarray:
    """The cells that many of their object's masks show as background, hidden there or not."""
    is_any, found = ndimage.maximum_filter(masks > 0, (1, 5, 5)), np.zeros(len(owners), bool)
    for number in np.unique(owners[owners > 0]):
        own, is_outlined = points[owners == number], outlined[:, number, None, None]
        inside, outside = (photos.count(each & is_outlined, own) for each in (is_any, ~is_any))
        found[owners == number] = outside >= np.maximum(0.3 * inside, 2)
    return found
