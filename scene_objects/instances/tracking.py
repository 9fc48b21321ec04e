"""Finds the objects, and follows each through the views to get its silhouettes."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Int
from scipy import spatial

from data_pipelines.geometry.mesh import Part
from scene_objects import threads
from scene_objects.calibration.photos import UNKNOWN, ViewBatch, farthest
from scene_objects.calibration.scene import Scene
from scene_objects.config import MAX_OBJECTS
from scene_objects.instances import clustering, user_masks, without_segmenter
from scene_objects.instances.patches import Owners
from scene_objects.instances.prompts import Outline, Prompter, Proposals
from scene_objects.instances.surface import NO_DEPTH, OUTSIDE, SUPPORT, Surface


@dataclasses.dataclass(frozen=True)
class TrackingConfig:
    """How objects are found and followed.

    Attributes:
        proposal_views: The well-spread views in which SAM proposes masks.
        rounds: How often the outlines are asked for, and the points are then assigned by them.
        most_in_the_open: The share of those views in which a point may fall where there is neither
            a mask nor a textured surface. A false match floats in the open.
        least_confirmed: The share of those views in which masks cover an object. A false match of
            stereo is seldom a thing to SAM.
        halo: Stereo spreads an object over a plain background. A point that falls outside all masks
            in this share of the views that cover its object is dropped.
        least_in_view: The share of the views that have an object in frame, on average over its
            points. What fewer see is the surroundings.
        most_support: A low group is dropped if a larger share of the depths in its masks lies on
            the support. Grain, print and reflections rise only by the noise of some views.
        low: The greatest median height of such a group, in voxels. A dish's rim is higher.
    """

    proposal_views: int = 10
    rounds: int = 2
    most_in_the_open: float = 0.25
    least_confirmed: float = 0.4
    halo: float = 0.25
    least_in_view: float = 0.6
    most_support: float = 0.3
    low: float = 2.5


@dataclasses.dataclass(frozen=True)
class Instances:
    """The objects, numbered from 1.

    Attributes:
        owners: The object of each point of the surface, or 0.
        masks: The object that each pixel shows, or 0.
        is_outlined: Whether a view's mask of an object is known. Column 0 is not used.
    """

    owners: Int[np.ndarray, " point"]
    masks: Int[np.ndarray, "view row column"]
    is_outlined: Bool[np.ndarray, "view object"]

    @property
    def numbers(self) -> list[int]:
        """Those that have any points."""
        return np.unique(self.owners[self.owners > 0]).tolist()


def embed(photos: ViewBatch, surface: Surface, tick: Callable[[], object]) -> list[Prompter]:
    """Runs SAM's encoder on every view."""

    def prompter(view: int) -> Prompter:
        tick()
        return Prompter(photos, surface, view)

    return threads.each(prompter, range(len(photos)))


def find(scene: Scene, surface: Surface, prompters: Sequence[Prompter], count: int) -> Instances:
    """Discovers and tracks the objects, and again if some prove to be one object, or none."""
    photos = scene.photos
    instances = track(photos, surface, prompters, discover(scene, surface, prompters, count))
    may_merge = prompters and not count and not (photos.masks > 0).any()
    one_sidedness = abs(np.exp(1j * np.radians(photos.cameras.azimuth)).mean())
    while may_merge and len(instances.numbers) > 1:
        owners, is_owned = instances.owners.copy(), instances.owners > 0
        proposals = [prompters[view].proposals for view in proposal_views(photos)]
        kept = restricted(surface, proposals, is_owned)
        owners[is_owned] = clustering.revised(*kept, owners[is_owned], one_sidedness)
        if (owners == instances.owners).all():
            break
        instances = track(photos, surface, prompters, owners)
    return instances


def proposal_views(photos: ViewBatch, config: TrackingConfig = TrackingConfig()) -> list[int]:
    """The well-spread views in which SAM proposes masks."""
    return farthest(photos.cameras.position, config.proposal_views).tolist()


def discover(
    scene: Scene,
    surface: Surface,
    prompters: Sequence[Prompter],
    count: int,
    config: TrackingConfig = TrackingConfig(),
) -> Owners:
    """Each point's object: by the user's masks, or else by SAM's, or else by connectivity."""
    photos = scene.photos
    if (photos.masks > 0).any():
        return user_masks.owners(surface, photos.masks)
    if prompters:
        chosen = [prompters[view] for view in proposal_views(photos, config)]
        owners = _by_proposals(surface, chosen, scene.has_support, count, config)
    else:
        owners = without_segmenter.owners(photos, surface)
    in_view = np.bincount(owners, photos.share_in_view(surface.points))
    is_kept = in_view > config.least_in_view * np.bincount(owners)
    is_kept[0] = False
    numbers = np.cumsum(is_kept) * is_kept
    return (numbers * (numbers <= MAX_OBJECTS))[owners]


def _by_proposals(
    surface: Surface,
    prompters: Sequence[Prompter],
    has_support: bool,
    count: int,
    config: TrackingConfig,
) -> Owners:
    """Clusters the surface on SAM's masks, and drops stereo's false matches before and after."""
    proposals = threads.each(lambda prompter: prompter.proposals, prompters)
    is_real = ~in_the_open(surface, prompters, proposals, config)
    owners = np.zeros(len(surface.points), int)
    if not is_real.any():
        return owners
    owners[is_real] = clustering.by_masks(
        *restricted(surface, proposals, is_real), has_support, count
    )

    is_shown, is_covered = np.swapaxes([_coverage(owners, each) for each in proposals], 0, 1)
    pairs = zip(prompters, proposals, strict=True)
    misses = [prompter.misses(own.labels, surface.points) for prompter, own in pairs]
    is_confirmed = is_covered.sum(0) >= config.least_confirmed * is_shown.sum(0)
    is_halo = (misses & is_covered[:, owners]).sum(0) > config.halo * is_covered.sum(0)[owners]
    return owners * (is_confirmed[owners] & ~is_halo)


def in_the_open(
    surface: Surface,
    prompters: Sequence[Prompter],
    proposals: Sequence[Proposals],
    config: TrackingConfig = TrackingConfig(),
) -> Bool[np.ndarray, " point"]:
    """Which points are false matches, as they often fall on no mask and no textured surface."""
    misses = []
    for prompter, own in zip(prompters, proposals, strict=True):
        is_measured = (own.points >= 0) & prompter.textured
        misses.append(prompter.misses((own.labels > 0) | is_measured, surface.points))
    return np.mean(misses, 0) > config.most_in_the_open


def restricted(
    surface: Surface, proposals: Sequence[Proposals], is_kept: Bool[np.ndarray, " point"]
) -> tuple[Surface, list[Proposals]]:
    """The surface and the proposals with only some of the points."""
    numbers = np.r_[np.where(is_kept, np.cumsum(is_kept) - 1, NO_DEPTH), OUTSIDE, SUPPORT, NO_DEPTH]
    kept = Surface(surface.points[is_kept], surface.spacing, numbers[surface.pixels])
    return kept, [each._replace(points=numbers[each.points]) for each in proposals]


def _coverage(owners: Owners, proposals: Proposals) -> tuple[np.ndarray, np.ndarray]:
    """For each group, whether a view shows it, and whether masks cover most of it there."""
    groups, count = np.append(owners, [0, 0, 0])[proposals.points], owners.max() + 1
    areas, covered = (
        np.bincount(each, minlength=count)
        for each in (groups.ravel(), groups[proposals.labels > 0])
    )
    return areas > 8, (areas > 8) & (covered > areas / 2)


def seeded(surface: Surface, points: np.ndarray, existing: Sequence[Part]) -> Owners:
    """Makes some points object 1, unless they lie on existing meshes, which are 2 and so on."""
    owners = np.zeros(len(surface.points), int)
    owners[points] = 1
    for number, part in enumerate(existing, 2):
        tree = spatial.KDTree(np.r_[part.vertices, part.vertices[part.faces].mean(1)])
        gaps = tree.query(surface.points, distance_upper_bound=1.5 * surface.spacing)[0]
        owners[np.isfinite(gaps)] = number
    return owners * (np.mean(owners[points] == 1) > 0.3 if len(points) else 0)


def track(
    photos: ViewBatch,
    surface: Surface,
    prompters: Sequence[Prompter],
    owners: Owners,
    config: TrackingConfig = TrackingConfig(),
) -> Instances:
    """Alternates between outlines from the objects' points, and points from the outlines."""
    count = max(owners.max(), photos.masks.max()) + 1
    masked = np.unique(photos.masks[photos.masks > 0])
    outlines: list[dict[int, Outline]] = [{} for _ in range(len(photos))]

    def outline(view: int) -> tuple[np.ndarray, np.ndarray]:
        if (photos.masks[view] != UNKNOWN).any():
            return np.maximum(photos.masks[view], 0).astype(np.uint8), np.ones(count, bool)
        if not prompters:
            mask = without_segmenter.masks(photos[[view]], surface.points, owners)
            return mask, np.isin(range(count), mask)
        is_owned = owners > 0
        outlines[view] = prompters[view].outlines(
            surface.points[is_owned], owners[is_owned], outlines[view]
        )
        return prompters[view].labels(outlines[view]), np.isin(range(count), list(outlines[view]))

    for _ in range(config.rounds):
        masks, is_outlined = map(
            np.array, zip(*threads.each(outline, range(len(photos))), strict=True)
        )
        # A view without an outline of a point's object says nothing against that point.
        expected = np.append(owners, [0, 0, 0]).astype(np.uint8)[surface.pixels]
        is_known = np.array([own[each] for own, each in zip(is_outlined, expected, strict=True)])
        votes = surface.votes(np.where((masks > 0) | is_known, masks.astype(int), -1), count)
        voted = np.where(votes.any(1), votes.argmax(1), owners)
        voted = clustering.without_strays(surface, voted) if not len(masked) else voted
        is_lost = np.isin(owners, np.setdiff1d(masked, voted))  # What the user masked must stay.
        owners = np.where(is_lost, owners, voted)
    is_kept = ~lies_in_support(surface, owners, masks, count, config) | bool(len(masked))
    # An object that has no outline in a view still hides others there.
    masks = np.where(is_known | (masks > 0), masks, expected)
    return Instances(owners * is_kept[owners], masks * is_kept[masks], is_outlined)


def lies_in_support(
    surface: Surface,
    owners: np.ndarray,
    masks: np.ndarray,
    count: int,
    config: TrackingConfig = TrackingConfig(),
) -> Bool[np.ndarray, " object"]:
    """Which of `count` groups are low, and are often measured on the support."""
    on_support, measured = (
        np.bincount(masks[where], minlength=count)
        for where in (surface.pixels == SUPPORT, surface.pixels != NO_DEPTH)
    )
    is_low = np.zeros(count, bool)
    for number in np.unique(owners):
        is_low[number] = (
            np.median(surface.points[owners == number, 2]) < config.low * surface.spacing
        )
    return is_low & (on_support > config.most_support * measured)
