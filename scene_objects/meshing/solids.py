"""Makes each slot a closed solid: what was seen as it was seen, and the rest by a prior."""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy import ndimage, spatial

from data_pipelines.geometry import meshing, pieces
from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part
from scene_objects import threads
from scene_objects.calibration.photos import ViewBatch
from scene_objects.instances.slots import Slots, floor_layers
from scene_objects.volume.fusion import BAND, Evidence

_WORN = 0.8  # Cells by which the fit is thin: a rim pixel is mixed, and goes to the background.
_PIT = 5  # A hollow that is narrower than this many cells is taken for gloss or noise.
_AFLOAT = 0.06  # Of the workspace's radius: the gap round what nothing holds up.
_MARGIN = 0.25  # Of an object's size: how far it may go on beyond what was seen of it.

# Takes an object's number, its field, and where that is seen. Returns logits on the same lattice.
Completer = Callable[[int, Field, np.ndarray], np.ndarray | None]


@dataclasses.dataclass(frozen=True, eq=False)
class Solid:
    """One object in the stage's frame, and the share of its surface that a camera saw."""

    slot: int
    part: Part
    seen: float


def build(
    evidence: Evidence,
    slots: Slots,
    photos: ViewBatch,
    depths: np.ndarray,
    complete: Completer | None,
) -> list[Solid]:
    """Returns the objects that have any volume, in the order of their slots. None overlap."""
    lattice = evidence.distances
    fields = {}
    for number in slots.numbers:
        field, is_seen = _observed(evidence, slots, number, photos, depths)
        prior = None if complete is None else complete(number, field, is_seen)
        surface = lattice.points(slots.cells[slots.owners == number])
        glimpsed = _glimpsed(field, surface, number, slots, photos, depths)
        hull = _hull(field, np.r_[surface, glimpsed])
        # The prior decides near the hull, and cannot hollow out what lies deep inside it.
        guess = hull if prior is None else np.clip(prior, -3, 4) + np.clip(hull, -2, 4)
        values = np.where(is_seen, field.values, np.minimum(field.values, guess))
        fields[number] = _finished(field.holding(values))

    def solid(number: int) -> Solid | None:
        field = _apart(number, fields)
        if not (field.values > 0).any():
            return None
        part = meshing.smoothed(meshing.surface(pieces.one_piece(field, widest_gap=0.04).field), 15)
        part = Part(np.maximum(part.vertices, [-np.inf, -np.inf, 0]), part.faces)
        own = lattice.points(slots.cells[slots.owners == number])
        gaps = spatial.KDTree(own).query(part.vertices, distance_upper_bound=2 * lattice.spacing)[0]
        return Solid(number, part, float(np.isfinite(gaps).mean()))

    return [each for each in threads.each(solid, fields) if each]


def supported(bodies: list[Solid]) -> list[Solid]:
    """Those that stand on the support, or on one that does."""
    kept: list[Solid] = []
    rest, reached = list(bodies), np.zeros((0, 3))
    while standing := [each for each in rest if _gap(each.part.vertices, reached) < _AFLOAT]:
        kept, rest = kept + standing, [each for each in rest if each not in standing]
        reached = np.concatenate([each.part.vertices for each in kept])
    return [each for each in bodies if each in kept]


def _gap(points: np.ndarray, others: np.ndarray) -> float:
    """From some points to the support, or to other points."""
    return min(
        points[:, 2].min(),
        spatial.KDTree(others).query(points, distance_upper_bound=_AFLOAT)[0].min(),
    )


def _points(field: Field, where: np.ndarray) -> np.ndarray:
    return field.points(np.argwhere(where))


def _observed(
    evidence: Evidence, slots: Slots, number: int, photos: ViewBatch, depths: np.ndarray
) -> tuple[Field, np.ndarray]:
    """All that might be one object, on a lattice round it; and which of that is seen."""
    lattice, own = evidence.distances, slots.cells[slots.owners == number]
    margin = int(_MARGIN * np.ptp(own, axis=0).max()) + 3
    low = np.maximum(own.min(0) - margin, 0) * [1, 1, 0]
    high = np.add(own.max(0), [margin, margin, 4])
    box = tuple(map(slice, low, high))
    field = Field(lattice.values[box].copy(), lattice.points(low), lattice.spacing)
    is_seen = ~evidence.is_unseen[box]
    values = field.values

    # A cell near the surface of something else is that thing's.
    owners = np.full(lattice.values.shape, -1, np.int16)
    owners[tuple(slots.cells.T)] = slots.owners
    to_own = ndimage.distance_transform_edt(owners[box] != number)
    is_other = (owners[box] >= 0) & (owners[box] != number)
    if is_other.any():
        lead = ndimage.distance_transform_edt(~is_other) - to_own
        values[...] = np.minimum(values, np.where(is_seen, lead, lead + BAND))
    values[is_seen & (to_own > 2 * BAND)] = -BAND

    candidates = (values > 0) & ~is_seen
    values[candidates] = np.minimum(
        BAND,
        _within_masks(_points(field, candidates), number, slots, photos, depths, field.spacing),
    )
    return field, is_seen


def _within_masks(
    points: np.ndarray,
    number: int,
    slots: Slots,
    photos: ViewBatch,
    depths: np.ndarray,
    spacing: float,
) -> np.ndarray:
    """Below 0 for the points that two views show to be outside the object."""
    masks = slots.masks == number
    fitted = [depth[mask & np.isfinite(depth)] for depth, mask in zip(depths, masks, strict=True)]
    backs = np.array([np.quantile(each, 0.9) if len(each) else np.inf for each in fitted])
    # What lies before the object may hide more of it; what lies beyond cannot.
    is_outside = (depths > backs[:, None, None] + 2 * spacing) & (slots.masks == 0)
    against = photos.count(is_outside & ~ndimage.maximum_filter(masks, (1, 3, 3)), points)
    return BAND * (1.5 - np.minimum(against, 2.5))


def _glimpsed(
    field: Field,
    surface: np.ndarray,
    number: int,
    slots: Slots,
    photos: ViewBatch,
    depths: np.ndarray,
) -> np.ndarray:
    """Points for what a single view's mask shows: where each such ray passes the middle."""
    middle, found = (surface.min(0) + surface.max(0)) / 2, []
    places = photos.project(middle[None])[0]
    for view in np.flatnonzero(slots.outlined[:, number]).tolist():
        is_hole = (slots.masks[view] == number) & np.isinf(depths[view])
        is_hole = ndimage.binary_erosion(is_hole, iterations=3)
        points = photos.points(view, np.full(photos.size, places[view, 0, 2]), is_hole)[::7]
        found.append(points[field.at(points) > 0])
    return np.concatenate([np.zeros((0, 3)), *found])


def _hull(field: Field, surface: np.ndarray) -> np.ndarray:
    """How many cells each point lies inside the convex hull of a surface and of its feet."""
    lowest = surface[:, 2].min()
    feet = surface[surface[:, 2] < lowest + 0.25 * np.ptp(surface[:, 2]) + field.spacing] * [
        1,
        1,
        0,
    ]
    points = np.r_[
        surface, feet - [0, 0, 2 * field.spacing], surface[0] + field.spacing * np.eye(3)
    ]
    directions = np.random.default_rng(0).normal(size=(120, 3))
    directions = np.r_[directions, directions[:40] * [1, 1, 0], np.eye(3)]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    extreme = points[np.unique((points @ np.r_[directions, -directions].T).argmax(0))]
    planes = spatial.ConvexHull(extreme, qhull_options="QJ").equations.astype(np.float32)
    found = np.full(field.values.shape, -BAND, np.float32)
    asked = _points(field, field.values > 0).astype(np.float32)
    outside = np.full(len(asked), -np.inf, np.float32)
    for some in np.array_split(planes, len(planes) // 16 + 1):
        outside = np.maximum(outside, (asked @ some[:, :3].T + some[:, 3]).max(1))
    found[field.values > 0] = 0.5 - outside / field.spacing
    return found


def _finished(field: Field) -> Field:
    """Fills pits and smooths, and keeps the support's layers from spreading out under it."""
    values, floor = np.clip(field.values + _WORN, -BAND, BAND), floor_layers(field)
    values = ndimage.grey_closing(values, _PIT)
    if 0 < floor < values.shape[2]:
        values[..., :floor] = np.minimum(values[..., :floor], values[..., floor, None])
    return field.holding(ndimage.gaussian_filter(values, 0.9, mode="nearest"))


def _apart(number: int, fields: dict[int, Field]) -> Field:
    """Gives what two objects both claim to the one that it lies deeper in."""
    field = fields[number]
    values, near = field.values.copy(), field.values > -1
    points = _points(field, near)
    for other in (each for key, each in fields.items() if key != number):
        theirs = other.at(points)
        lead = np.where(theirs > -1, field.values[near] - theirs - 0.3, BAND)
        values[near] = np.minimum(values[near], lead)
    return field.holding(values)
