"""From a capture to its objects: the stages in their order."""

import contextlib
import logging

import numpy as np

from data_pipelines import segmentation
from data_pipelines.captures.capture import Capture
from data_pipelines.captures.sources import open_capture
from run_harness.errors import require
from run_harness.storage.files import PathLike
from scene_objects.calibration import exposure, matching, poses, support
from scene_objects.calibration.photos import ViewBatch, spread
from scene_objects.calibration.support import Similarity
from scene_objects.config import Settings
from scene_objects.instances import outlining, slots
from scene_objects.meshing import scoring, solids
from scene_objects.progress import Progress
from scene_objects.result import Extraction
from scene_objects.volume import fusion, levels, stereo

_LOG = logging.getLogger(__name__)
_FEWEST_VIEWS = 5
_FEWEST_TO_HOLD_OUT = 16


def extract(capture: Capture | PathLike, settings: Settings | None = None) -> Extraction:
    """Finds each object that stands on a surface, and makes a closed, coloured mesh of it.

    >>> quickly = scene_objects.Settings(segmenter=False, completion=False)
    >>> [each.name for each in scene_objects.extract("data/table/capture", quickly).objects]
    ['object_01', 'object_02']

    Args:
        capture: Anything that `data_pipelines.open_capture` opens, or what it returns.
        settings: What is known beforehand.

    Raises:
        UserError: If there are too few views, the cameras are wrong, or no support is found.
    """
    settings = settings or Settings()
    capture = capture if isinstance(capture, Capture) else open_capture(capture)
    require(
        len(capture) >= _FEWEST_VIEWS,
        f"{capture.name} has {len(capture)} pictures with cameras, which is too few. Take about "
        "24, a step apart all round the objects, at two heights, with the table in view.",
    )
    with contextlib.closing(Progress()) as stages:
        result = _extract(capture, settings, stages)
    for warning in result.warnings:
        _LOG.warning(warning)
    return result


def _extract(capture: Capture, settings: Settings, stages: Progress) -> Extraction:
    stages.begin("cameras")
    chosen = spread(capture.views, settings.max_views)
    given = ViewBatch.read([capture[view] for view in chosen], settings).without_fixtures()
    checked = poses.check(given, matching.match(given))
    capture = poses.mended(capture, chosen, checked)
    warnings = list(checked.notes)

    stages.begin("support")
    box = np.reshape(settings.box, (2, 3)) if settings.box else None
    stage, agreement = support.find(checked.photos, checked.points, box)
    everything = exposure.evened_on_support(stage.of(checked.photos))
    shown = scoring.most_ordinary(everything)
    is_held_out = bool(len(everything) >= _FEWEST_TO_HOLD_OUT and everything.masks[shown].max() < 0)
    photos = everything[[v for v in range(len(everything)) if v != shown or not is_held_out]]
    lattice, allowed = levels.workspace(photos, None if box is None else _within(box, stage))
    require(
        allowed.any(),
        "No place above the support is in most pictures. Check --box and the cameras.",
    )

    stages.begin("stereo")
    photos = exposure.evened_on_depths(stereo.with_depths(photos, stage.of_points(checked.points)))
    tick = stages.begin("fit", sum(levels.FIRST_ROUNDS))
    volume = levels.first_fit(photos, lattice, allowed, tick)
    depths, interior = volume.depths(photos), levels.interior(lattice, allowed)
    evidence = fusion.fuse(volume.lattice, photos, depths)

    tick = stages.begin("objects", len(photos))
    try:
        found = slots.divide(
            evidence, photos, depths, interior, settings.objects, settings.segmenter, tick
        )
    except segmentation.Unavailable as error:
        warnings.append(f"{error} Objects were parted by their shapes alone.")
        found = slots.divide(evidence, photos, depths, interior, settings.objects, ask=False)

    tick = stages.begin("refit", sum(levels.SECOND_ROUNDS))
    low, high = interior.holding(allowed - 0.5).bounds()
    lattice = levels.on_support(low, high, levels.spacings(photos)[0])
    if (allowed := outlining.hulls(lattice, volume.lattice, found, photos, depths)).any():
        surface = volume.lattice.points(found.cells[found.owners > 0])
        evened = exposure.evened_on_objects(photos, depths, surface, 4 * volume.lattice.spacing)
        hints = outlining.hints(found)
        volume = levels.second_fit(evened, lattice, allowed, hints, tick)
        depths = volume.depths(photos)
        evidence = fusion.fuse(volume.lattice, photos, outlining.without_holes(depths, hints))
        found = slots.carried_over(found, evidence, photos, depths)

    stages.begin("solids")
    complete = _completer(found, photos, depths) if settings.completion and found.count else None
    bodies = solids.build(evidence, found, photos, depths, complete)

    stages.begin("colours")
    standing = solids.supported(bodies)
    objects = scoring.described(standing, photos, found, stage, settings.triangles)
    comparison = scoring.compared(objects, stage, photos, everything[[shown]], is_held_out)
    if dropped := len(bodies) - len(objects):
        warnings.append(
            f"{dropped} of {len(bodies)} shapes float, or explain no picture, and are dropped."
        )
    warnings += scoring.doubts(objects, photos, agreement, found.left_out, settings.objects)
    seconds = stages.finish()
    return Extraction(
        capture, stage, objects, comparison, photos.names, checked.error, warnings, seconds
    )


def _within(box: np.ndarray, stage: Similarity) -> levels.Inside:
    def is_inside(points: np.ndarray) -> np.ndarray:
        own, slack = stage.to_capture(points), 0.04 / stage.scale
        return ((own > box[0] - slack) & (own < box[1] + slack)).all(1)

    return is_inside


def _completer(found: slots.Slots, photos: ViewBatch, depths: np.ndarray) -> solids.Completer:
    """TensorFlow is imported only here."""
    from scene_objects.meshing.completion import Completer
    from voxel_ige.runs import load

    return Completer(load(), found, photos, depths)
