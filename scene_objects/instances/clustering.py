"""Groups the surface into objects, by agglomerative clustering on the views' mask proposals."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int
from scipy import ndimage, sparse, spatial

from scene_objects.instances.prompts import Proposals
from scene_objects.instances.surface import Surface

Owners = Int[np.ndarray, " point"]

_LEAST_WHOLE_IOU = 0.25


@dataclasses.dataclass(frozen=True)
class ClusteringConfig:
    """When two groups of points are one object.

    Their affinity is the chance that a point of each is in the same confident mask, in a view whose
    masks cover both. They merge if that, plus the bonuses, is above one half.

    Attributes:
        patch: The side of the smallest unit that is grouped, in the surface's voxels.
        carried_bonus: For a group that rests on the other and not on the support. As it is above
            one half, such a group joins the other whatever the masks say.
        contact_bonus: Times the share of one group that touches the other, as most of a wheel does.
        seam: Groups also merge if the share of the smaller one that lies along the other, times the
            IoU that SAM usually predicts for a mask round both, is above this. Parts of one object
            meet along a seam, and SAM offers their whole, though with little confidence.
        fewest_patches: The size of the smallest object.
    """

    patch: float = 2.5
    carried_bonus: float = 0.55
    contact_bonus: float = 0.9
    seam: float = 0.028
    fewest_patches: int = 12


class _Patches:
    """The surface in cubes, each with the group that it is in so far."""

    def __init__(self, surface: Surface, side: float, reach: float) -> None:
        self._voxels = surface.points / surface.spacing
        cubes = np.floor(self._voxels / side).astype(int)
        self.cubes, self.of_point = np.unique(cubes, axis=0, return_inverse=True)
        self.edges = spatial.KDTree(self.cubes).query_pairs(reach, output_type="ndarray")
        self.groups, shape = np.arange(len(self.cubes)), (len(self.cubes),) * 2
        one_way = sparse.csr_array((np.ones(len(self.edges)), tuple(self.edges.T)), shape)
        self.adjacency = one_way + one_way.T

    @functools.cached_property
    def columns(self) -> sparse.csr_array:
        """[patch, column]: the vertical column of cubes that each patch is in."""
        numbers = np.unique(self.cubes[:, :2], axis=0, return_inverse=True)[1]
        return sparse.eye_array(numbers.max() + 1, format="csr")[numbers]

    def members(self) -> sparse.csr_array:
        """[group, patch]."""
        count = len(self.groups)
        return sparse.csr_array((np.ones(count), (self.groups, np.arange(count))), (count, count))

    def seam(self, one: int, other: int) -> float:
        """Of two patches' groups, the share of the smaller within two voxels of the larger."""
        groups = self.groups[self.of_point]
        small, large = sorted(
            (self._voxels[groups == self.groups[p]] for p in (one, other)), key=len
        )
        return float(
            np.isfinite(spatial.KDTree(large).query(small, distance_upper_bound=2)[0]).mean()
        )

    def owners(self, fewest: int) -> Owners:
        """Numbers the groups of at least so many patches from 1, the largest first."""
        sizes = np.bincount(self.groups)
        ranks = 1 + np.argsort(np.argsort(-sizes, kind="stable"))
        return (ranks * (sizes >= fewest))[self.groups][self.of_point]


class _Coverage(NamedTuple):
    """[patch, mask]: the pixels of each patch in each mask; and [mask, view]: each one's view."""

    pixels: sparse.csr_array
    views: np.ndarray

    @classmethod
    def of(
        cls, patches: _Patches, points: Sequence[np.ndarray], masks: Sequence[np.ndarray]
    ) -> Self:
        """Takes each view's map of points, and its [mask, row, column] masks."""
        blocks = []
        for own_points, own_masks in zip(points, masks, strict=True):
            shown = own_points[own_points >= 0]
            columns, pixels = np.nonzero(own_masks[:, own_points >= 0])
            entries = np.ones(len(pixels)), (patches.of_point[shown[pixels]], columns)
            blocks.append(sparse.csr_array(entries, (len(patches.cubes), len(own_masks))))
        views = np.eye(len(masks)).repeat([len(each) for each in masks], 0)
        return cls(sparse.hstack(blocks, "csr"), views)


def by_connectivity(surface: Surface, config: ClusteringConfig = ClusteringConfig()) -> Owners:
    """Each point's connected component, from 1; or 0."""
    patches = _Patches(surface, config.patch / 2, 1.8)
    patches.groups = sparse.csgraph.connected_components(patches.adjacency)[1]
    return patches.owners(8 * config.fewest_patches)


def without_strays(surface: Surface, owners: Owners, least: float = 0.05) -> Owners:
    """Drops each object's detached pieces that have less than a share of its points."""
    kept = owners.copy()
    for number in np.unique(owners[owners > 0]):
        cubes = (surface.points[owners == number] // (2 * surface.spacing)).astype(int)
        cubes = tuple(np.minimum(cubes - cubes.min(0), 255).T)
        grid = np.zeros([each.max() + 1 for each in cubes], bool)
        grid[cubes] = True
        pieces = ndimage.label(ndimage.maximum_filter(grid, 3), np.ones((3, 3, 3)))[0][cubes]
        kept[owners == number] *= (np.bincount(pieces) >= least * len(pieces))[pieces]
    return kept


def by_masks(
    surface: Surface,
    proposals: Sequence[Proposals],
    has_support: bool,
    count: int = 0,
    config: ClusteringConfig = ClusteringConfig(),
) -> Owners:
    """Returns each point's object, from 1; or 0.

    Args:
        surface: The points.
        proposals: Those of some views.
        has_support: Without a support, nothing rests by itself.
        count: How many objects there are, or 0.
        config: The thresholds.
    """
    patches, points = _Patches(surface, config.patch, 2.3), [each.points for each in proposals]
    parts = [p.labels == np.arange(1, p.labels.max() + 1)[:, None, None] for p in proposals]
    confident = _Coverage.of(patches, points, parts)
    nested = _Coverage.of(patches, points, [each.masks for each in proposals])
    ious = np.concatenate([each.ious for each in proposals])
    for threshold in (0.95, 0.85, 0.75, 0.6):
        while _merge_neighbours(patches, confident, threshold):
            pass
    # From here on the groups are few, so the best pair is merged each time, touching or not.
    while (
        len(groups := np.flatnonzero(np.bincount(patches.groups) >= config.fewest_patches / 2)) > 1
    ):
        members = patches.members()[groups]
        scores = _scores(patches, members, confident, nested, ious, has_support, config)
        one, other = np.unravel_index(scores.argmax(), scores.shape)
        sizes, threshold = members.sum(1), 0.5
        if count:  # A known count decides all but the clearest cases.
            threshold = 0.15 if (sizes > 0.01 * sizes.sum()).sum() > count else 0.9
        if scores[one, other] <= threshold:
            break
        patches.groups[patches.groups == groups[other]] = groups[one]
    return patches.owners(config.fewest_patches)


def _merge_neighbours(patches: _Patches, confident: _Coverage, threshold: float) -> bool:
    """Each group joins its best larger neighbour. Returns whether any did."""
    count, totals = len(patches.groups), patches.members() @ confident.pixels
    seen, sizes = totals @ confident.views, np.bincount(patches.groups)
    a, b = patches.groups[patches.edges].T
    is_useful = (a != b) & seen.any(1)[a] & seen.any(1)[b]
    a, b = np.divmod(np.unique((np.minimum(a, b) * count + np.maximum(a, b))[is_useful]), count)
    affinities = totals[a].multiply(totals[b]).sum(1) / ((seen[a] * seen[b]).sum(1) + 1e-9)
    order = np.argsort(affinities)[np.sort(affinities) > threshold]
    small, large = np.where(sizes[a] < sizes[b], [a, b], [b, a])[:, order]
    targets = np.arange(count)
    targets[small] = large  # Of several, the last and so the best stays.
    patches.groups = np.where(targets[targets] == targets, targets, np.arange(count))[
        patches.groups
    ]
    return len(order) > 0


def _scores(
    patches: _Patches,
    members: sparse.csr_array,
    confident: _Coverage,
    nested: _Coverage,
    ious: np.ndarray,
    has_support: bool,
    config: ClusteringConfig,
) -> np.ndarray:
    """[group, group]: above one half for those that are one object."""
    totals = (members @ confident.pixels).toarray()
    seen = totals @ confident.views
    touches = (members @ patches.adjacency > 0).T.tocsr().astype(float)
    contact = (members @ touches).toarray() / members.sum(1)[:, None]
    carried = _carried(patches, members, touches) if has_support else contact > 0
    scores = totals @ totals.T / (seen @ seen.T + 1e-9)
    scores += config.carried_bonus * np.maximum(carried, carried.T)
    scores += config.contact_bonus * np.maximum(contact, contact.T)
    a, b = np.nonzero(np.triu(contact, 1))
    wholes = _whole_ious((members @ nested.pixels).toarray(), nested, ious, seen, a, b)
    for one, other, iou in zip(a, b, wholes, strict=True):
        if iou > _LEAST_WHOLE_IOU:
            seam = patches.seam(*(members[[each]].indices[0] for each in (one, other)))
            # A seam is weak evidence, so it is capped to come after every other merge.
            weak = min(0.5 * iou * seam / config.seam, 0.501)
            scores[one, other] = max(scores[one, other], weak)
    if has_support:  # Nothing floats, so what holds a group up was too thin to be measured.
        is_above = _floats_above(patches, members, contact)
        scores = np.maximum(scores, 0.5005 * (is_above | is_above.T))
    return np.triu(scores, 1)


def _carried(patches: _Patches, members: sparse.csr_array, touches: sparse.csr_array) -> np.ndarray:
    """[group, group], up to 1: how much of the first one's underside touches the second.

    It is 0 for a group that reaches the support. `touches` is [patch, group].
    """
    undersides = members.copy()
    for span in map(slice, members.indptr[:-1], members.indptr[1:]):
        heights = patches.cubes[members.indices[span], 2]
        low, high, is_lifted = _extent(heights)
        is_low = heights <= low + 0.25 * (high - low)
        undersides.data[span] = is_lifted * is_low / is_low.sum()
    return np.minimum(4 * (undersides @ touches).toarray(), 1)


def _floats_above(patches: _Patches, members: sparse.csr_array, contact: np.ndarray) -> np.ndarray:
    """[group, group]: for one that touches nothing, the lower group that it overlaps most."""
    footprints = (members @ patches.columns > 0) * 1.0
    spans = map(slice, members.indptr[:-1], members.indptr[1:])
    low, _, is_lifted = np.transpose([_extent(patches.cubes[members.indices[s], 2]) for s in spans])
    is_floating = (is_lifted > 0) & (np.count_nonzero(contact, 1) == 1)
    shares = (footprints @ footprints.T).toarray() / footprints.sum(1)[:, None]
    shares *= is_floating[:, None] & (low < low[:, None])
    return (shares > 0.25) & (shares == shares.max(1, keepdims=True))


def _extent(heights: np.ndarray) -> tuple[int, int, bool]:
    """A group's bottom and top without outliers, and whether it is clear of the support."""
    low, high = np.sort(heights)[[len(heights) // 30, -1 - len(heights) // 30]]
    # No camera sees the very bottom of a round object.
    return low, high, low > 1 + 0.2 * (high - low)


def _whole_ious(
    totals: np.ndarray,
    nested: _Coverage,
    ious: np.ndarray,
    seen: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
) -> np.ndarray:
    """For pairs of groups, the median over views of the best predicted IoU of a mask round both.

    `totals` is [group, mask] and `seen` is [group, view], both in pixels.
    """
    covers = totals > 0.6 * seen @ nested.views.T
    is_whole = covers[a] & covers[b] & (totals[a] + totals[b] > 0.45 * totals.sum(0))
    best = np.transpose([(is_whole * ious)[:, own > 0].max(1, initial=0) for own in nested.views.T])
    is_shown = np.minimum(seen[a], seen[b]) >= 15
    return np.ma.median(np.ma.masked_where(~is_shown, best), 1).filled(0) * (is_shown.sum(1) >= 3)
