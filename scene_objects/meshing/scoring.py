"""Colours the solids, scores them against the photos, and says what is in doubt."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from data_pipelines import images
from data_pipelines.cameras.lenses import Lens
from data_pipelines.geometry import coloring, meshing
from data_pipelines.geometry.mesh import Part
from scene_objects import threads
from scene_objects.calibration.photos import ViewBatch
from scene_objects.calibration.support import Similarity
from scene_objects.instances.slots import Slots
from scene_objects.meshing import drawing
from scene_objects.meshing.solids import Solid
from scene_objects.result import Comparison, SceneObject
from scene_objects.volume import background
from scene_objects.volume.ray_marching import NOISE

_UP = np.array([0, 0, 1.0])
_NO_FIT, _POOR_FIT, _LITTLE_SEEN = 0.33, 0.45, 0.35
_CRUMB, _CRUMBS_FIT = 0.25, 0.5  # What is so narrow beside the widest must fit so well.
_BARE = 0.75  # Of the pixels of a shape that no mask outlines.
_WIDEST_GAP = 150  # Degrees round the objects without a camera.


def most_ordinary(photos: ViewBatch) -> int:
    """The view that its two nearest neighbours replace best."""
    eyes = photos.cameras.position
    return int(np.sort(np.linalg.norm(eyes[:, None] - eyes, axis=-1), 1)[:, 1:3].sum(1).argmin())


def _draw(
    parts: Sequence[Part], photos: ViewBatch, view: int, colors: Sequence[np.ndarray] = ()
) -> drawing.Drawing:
    intrinsics = photos.cameras.intrinsics[view] * (photos.size[::-1] * 2)
    lens = Lens(*photos.size, tuple(intrinsics))
    return drawing.draw(parts, lens, photos.cameras.pose[view], colors)


def described(
    bodies: Sequence[Solid], photos: ViewBatch, slots: Slots, stage: Similarity, triangles: int
) -> list[SceneObject]:
    """Gives each solid its colours and scores, and moves it into the capture's frame.

    One that hardly explains the pictures at all is left out.
    """
    parts = threads.each(lambda each: meshing.simplified(each.part, triangles or 10**9), bodies)
    drawings = threads.each(lambda view: _draw(parts, photos, view), range(len(photos)))
    depths = np.array([each.depths for each in drawings])
    ids = np.array([each.ids for each in drawings])
    colors = threads.each(
        lambda n: _colors(parts[n], photos, depths, ids == n + 1), range(len(parts))
    )

    # The fit is the match of the colours, times the match of the outlines where masks give some.
    matches, counts, both, either = np.zeros((4, len(parts) + 1))
    numbers = np.zeros(slots.count + 1, int)
    numbers[[body.slot for body in bodies]] = np.arange(len(bodies)) + 1
    for view in range(len(photos) if parts else 0):
        drawn, valid = _draw(parts, photos, view, colors), photos.valid[view]
        differences = images.to_floats(drawn.colors) - photos.colors[view]
        distance = np.linalg.norm(differences, axis=-1)[valid]
        ours, theirs = drawn.ids[valid], numbers[slots.masks[view]][valid]
        matches += np.bincount(ours, 2 * NOISE / (distance + 2 * NOISE), len(counts))
        counts += np.bincount(ours, minlength=len(counts))
        both += np.bincount(ours[ours == theirs], minlength=len(counts))
        either += np.bincount(np.r_[ours, theirs[ours != theirs]], minlength=len(counts))
    scores = matches / np.maximum(counts, 1) * both / np.maximum(either, 1)
    # A grain that repeats can match at a false depth, but the bare support explains it as well.
    is_outlined = np.r_[False, [slots.outlined[:, body.slot].any() for body in bodies]].astype(bool)
    doubted = (ids > 0) & photos.valid & ~is_outlined[ids]
    bare = np.bincount(ids[doubted], background.explains(photos, doubted), len(counts))
    fits = (scores * np.logical_or(is_outlined, bare < _BARE * counts))[1:].tolist()

    objects: list[SceneObject] = []
    widths = [np.linalg.norm(np.ptp(part.vertices, axis=0)) for part in parts]
    for body, part, painted, fit, width in zip(bodies, parts, colors, fits, widths, strict=True):
        if fit < (_CRUMBS_FIT if width < _CRUMB * max(widths) else _NO_FIT):
            continue
        warnings = ["It explains the pictures poorly, and may be no object."] * (fit < _POOR_FIT)
        warnings += ["Most of it was never seen, and is a guess."] * (body.seen < _LITTLE_SEEN)
        placed = Part(stage.to_capture(part.vertices), part.faces)
        name = f"object_{len(objects) + 1:02}"
        objects.append(SceneObject(name, placed, painted, fit, body.seen, tuple(warnings)))
    return objects


def _colors(part: Part, photos: ViewBatch, depths: np.ndarray, shows: np.ndarray) -> np.ndarray:
    places, is_within = photos.project(part.vertices)
    to_eyes = photos.cameras.position[:, None] - part.vertices
    cosines = (to_eyes * meshing.vertex_normals(part)).sum(-1) / np.linalg.norm(to_eyes, axis=-1)
    inner = ndimage.minimum_filter(shows, (1, 3, 3))
    is_nearest = places[..., 2] < photos.look_up(depths, places) + 0.02
    is_seen = is_within & photos.look_up(inner, places) & is_nearest
    seen = photos.look_up(photos.colors, places)
    return np.clip(coloring.blended(part, seen, np.maximum(cosines, 0) * is_seen, _UP), 0, 1)


def compared(
    objects: Sequence[SceneObject],
    stage: Similarity,
    photos: ViewBatch,
    shown: ViewBatch,
    is_held_out: bool,
) -> Comparison:
    """Renders one view: the objects' meshes, before the background that the other views saw."""
    parts = [stage.of_mesh(each.mesh) for each in objects]
    clear = np.array([_draw(parts, photos, view).ids == 0 for view in range(len(photos))])
    clear = ndimage.minimum_filter(clear, (1, 5, 5))
    behind = images.to_bytes(background.picture(photos, clear, shown))
    drawn = _draw(parts, shown, 0, [each.colors for each in objects])
    photo = images.to_bytes(shown.colors[0])
    rendering = np.where(drawn.ids[..., None] > 0, drawn.colors, behind) if parts else behind
    errors = (rendering - photo.astype(float))[(drawn.ids > 0) & shown.valid[0]]
    psnr = float(10 * np.log10(255**2 / max(np.mean(errors**2), 1e-6))) if errors.size else None
    return Comparison(shown.names[0], is_held_out, photo, rendering, psnr)


def doubts(
    objects: Sequence[SceneObject], photos: ViewBatch, agreement: float, left_out: int, wanted: int
) -> list[str]:
    """What a user should know of the whole capture, and what to do about it."""
    found = []
    angles = np.sort(photos.cameras.azimuth)
    gap = float(np.diff(angles, append=angles[0] + 360).max())
    if len(photos) < 12:
        found.append(
            f"{len(photos)} views are few, so the shapes are rough. Take about 24, a step apart."
        )
    if gap > _WIDEST_GAP:
        found.append(
            f"The cameras cover {360 - gap:.0f}° of the way round, so the far sides are guessed."
        )
    if agreement < 0.02:
        found.append(
            "The views hardly agree on the support. Stand the objects on something with a pattern."
        )
    if left_out:
        found.append(
            f"{left_out} things are walls, or go on beyond what most cameras see, and count "
            "as background. --box sets where to look."
        )
    if not objects:
        found.append(
            "No object was found on the support. Keep the objects in the middle of each picture."
        )
    elif wanted > len(objects):
        found.append(f"Only {len(objects)} of the {wanted} objects were found.")
    return found + [f"{each.name}: {warning}" for each in objects for warning in each.warnings]
