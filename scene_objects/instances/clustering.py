"""Groups the surface into objects, by agglomerative clustering on the views' mask proposals."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool
from scipy import ndimage, sparse

from scene_objects.instances.merging import Merger, MergingConfig
from scene_objects.instances.patches import Coverage, Owners, Patches
from scene_objects.instances.prompts import Proposals
from scene_objects.instances.surface import Surface

_BEFORE_TRACKING, _AFTER_TRACKING = MergingConfig(), MergingConfig(least=0.75, carried=0.0)


@dataclasses.dataclass(frozen=True)
class ClusteringConfig:
    """How the surface is divided, before and after the groups are merged.

    Attributes:
        patch: The side of the smallest unit that is grouped, in the surface's voxels.
        reach: Patches that are at most so many sides apart are neighbours.
        affinities: Neighbouring groups first merge at each of these in turn. Their affinity is the
            chance that a point of each is in the same confident mask, in a view that covers both.
        before_tracking: How those groups are then merged.
        after_tracking: How the tracked objects are. Outlines add points where a hidden object meets
            the one in front of it, so that it seems to be carried by that one.
        one_sided: By how much more the log-odds must then exceed 0 if all views are from one side.
            Such views all show the same overlaps, and SAM makes the same mistake in each.
        least_objectness: A tracked group that SAM outlines less well by itself may be false matches
            at the edge of an object.
        most_contact: It is dropped if more than this share of its patches touch larger groups.
        fewest_patches: The size of the smallest object.
    """

    patch: float = 2.5
    reach: float = 2.3
    affinities: tuple[float, ...] = (0.95, 0.85, 0.75, 0.6)
    before_tracking: MergingConfig = _BEFORE_TRACKING
    after_tracking: MergingConfig = _AFTER_TRACKING
    one_sided: float = 1.5
    least_objectness: float = 0.1
    most_contact: float = 0.25
    fewest_patches: int = 12


def by_connectivity(surface: Surface, config: ClusteringConfig = ClusteringConfig()) -> Owners:
    """Each point's connected component, from 1; or 0."""
    patches = Patches(surface, config.patch / 2, 1.8)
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
    patches = fragments(surface, proposals, config)
    Merger(patches, proposals, has_support, config.before_tracking).merge(count)
    return patches.owners(config.fewest_patches)


def revised(
    surface: Surface,
    proposals: Sequence[Proposals],
    owners: Owners,
    one_sidedness: float = 0.0,
    config: ClusteringConfig = ClusteringConfig(),
) -> Owners:
    """Gives one number to the objects that the regressions join, and 0 to those that are none.

    `one_sidedness` is the mean resultant length of the cameras' azimuths, which is 0 for a ring.
    """
    patches = Patches(surface, config.patch, config.reach)
    patches.groups[patches.of_point] = owners
    numbers, firsts, places = np.unique(patches.groups, return_index=True, return_inverse=True)
    patches.groups = places
    least = config.after_tracking.least + config.one_sided * one_sidedness
    merging = dataclasses.replace(config.after_tracking, least=least)
    merger = Merger(patches, proposals, False, merging)
    merger.merge()
    is_kept = ~_is_fringe(patches, merger.reader.objectness(), config)
    renumbered = np.arange(owners.max() + 1)
    renumbered[numbers] = (numbers[: len(is_kept)] * is_kept)[patches.groups[firsts]]
    return renumbered[owners]


def _is_fringe(
    patches: Patches, objectness: np.ndarray, config: ClusteringConfig
) -> Bool[np.ndarray, " group"]:
    """Which groups SAM never outlines by themselves, and lie along larger ones."""
    sizes = np.bincount(patches.groups)
    own, other = sizes[patches.groups[np.r_[patches.edges, patches.edges[:, ::-1]]]].T
    touching = np.unique(patches.edges.T.ravel()[own < other])
    contact = np.bincount(patches.groups[touching], minlength=len(sizes))
    return (objectness < config.least_objectness) & (contact > config.most_contact * sizes)


def fragments(
    surface: Surface, proposals: Sequence[Proposals], config: ClusteringConfig = ClusteringConfig()
) -> Patches:
    """Groups the neighbouring patches that most views put in one mask, which leaves few groups."""
    patches = Patches(surface, config.patch, config.reach)
    parts = [p.labels == np.arange(1, p.labels.max() + 1)[:, None, None] for p in proposals]
    confident = Coverage.of(patches, [each.points for each in proposals], parts)
    for threshold in config.affinities:
        while _merge_neighbours(patches, confident, threshold):
            pass
    return patches


def _merge_neighbours(patches: Patches, confident: Coverage, threshold: float) -> bool:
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
