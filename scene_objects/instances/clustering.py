"""Groups the surface into objects, by agglomerative clustering on the views' mask proposals."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, sparse

from scene_objects.instances.cues import CueReader, Cues
from scene_objects.instances.patches import Coverage, Owners, Patches
from scene_objects.instances.prompts import Proposals
from scene_objects.instances.surface import Surface

_WEIGHTS = Cues(
    together=12.3,
    smaller_alone=-3.5,
    larger_alone=-1.6,
    overlap=3.8,
    smaller_size=0.08,
    larger_size=-0.62,
    carried=5.0,
)


@dataclasses.dataclass(frozen=True)
class ClusteringConfig:
    """When two groups of points are one object.

    Attributes:
        patch: The side of the smallest unit that is grouped, in the surface's voxels.
        affinities: Neighbouring groups first merge at each of these in turn. Their affinity is the
            chance that a point of each is in the same confident mask, in a view that covers both.
        weights: A logistic regression then gives the log-odds that two groups are one object.
            `benchmarks/clustering_weights.py` fits all but the weight of `carried`, which is set.
        bias: The regression's intercept.
        sure: A known number of objects decides the pairs whose log-odds are nearer to 0 than this.
        margin: The log-odds that a pair needs after tracking, when it has been kept apart once.
        fewest_patches: The size of the smallest object.
    """

    patch: float = 2.5
    affinities: tuple[float, ...] = (0.95, 0.85, 0.75, 0.6)
    weights: Cues[float] = _WEIGHTS
    bias: float = 2.55
    sure: float = 3.0
    margin: float = 1.0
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
    _merge_likeliest(patches, CueReader(patches, proposals, has_support), count, config)
    return patches.owners(config.fewest_patches)


def merged_again(
    surface: Surface,
    proposals: Sequence[Proposals],
    owners: Owners,
    config: ClusteringConfig = ClusteringConfig(),
) -> Owners:
    """Gives one number to those objects that the regression joins, given all of their points.

    It leaves out the cue `carried`. Outlines add points where a hidden object meets the one in
    front of it, so that it seems to rest on that one.
    """
    patches = Patches(surface, config.patch, 2.3)
    patches.groups[patches.of_point] = owners
    numbers, firsts, places = np.unique(patches.groups, return_index=True, return_inverse=True)
    patches.groups = places
    weights, bias = config.weights._replace(carried=0.0), config.bias - config.margin
    config = dataclasses.replace(config, weights=weights, bias=bias)
    _merge_likeliest(patches, CueReader(patches, proposals, has_support=False), 0, config)
    renumbered = np.arange(owners.max() + 1)
    renumbered[numbers] = numbers[patches.groups[firsts]]
    return renumbered[owners]


def _merge_likeliest(
    patches: Patches, reader: CueReader, count: int, config: ClusteringConfig
) -> None:
    while len((pairs := reader.candidates(config.fewest_patches / 2)).smaller):
        log_odds, least = np.dot(config.weights, pairs.cues) + config.bias, 0.0
        if count:
            sizes = np.bincount(patches.groups)
            least = -config.sure if (sizes > 0.01 * sizes.sum()).sum() > count else config.sure
        if log_odds[best := log_odds.argmax()] <= least:
            break
        patches.merge(pairs.smaller[best], into=pairs.larger[best])


def fragments(
    surface: Surface, proposals: Sequence[Proposals], config: ClusteringConfig = ClusteringConfig()
) -> Patches:
    """Groups the neighbouring patches that most views put in one mask, which leaves few groups."""
    patches = Patches(surface, config.patch, 2.3)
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
