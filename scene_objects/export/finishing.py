"""Runs the pipeline, and gives its objects an upright frame, a real size and textures."""

import dataclasses
import logging
import time

from data_pipelines.assets.bodies import NOMINAL_SIZE
from data_pipelines.captures.capture import Capture
from data_pipelines.captures.sources import open_capture
from run_harness.errors import require
from run_harness.storage.files import PathLike
from scene_objects import pipeline
from scene_objects.calibration import scale as markers
from scene_objects.config import Settings
from scene_objects.export import frames, textures
from scene_objects.export.options import METRES, AssetSettings
from scene_objects.result import Extraction, Scale

_LOG = logging.getLogger(__name__)


def extract(
    capture: Capture | PathLike,
    settings: Settings | None = None,
    assets: AssetSettings | None = None,
) -> Extraction:
    """Finds each object that the cameras look at, and makes a closed, textured mesh of it.

    Cameras that come with the capture keep their frame and unit. Otherwise the result is in metres,
    with +y up and the origin on the support.

    >>> quickly = scene_objects.Settings(segmenter=False, completion=False)
    >>> [each.name for each in scene_objects.extract("data/table/capture", quickly).objects]
    ['object_01', 'object_02']

    Args:
        capture: Anything that `data_pipelines.open_capture` opens, or what it returns.
        settings: What is known beforehand.
        assets: Where the real size comes from.

    Raises:
        UserError: If there are too few views, the cameras are wrong, or no object is found.
    """
    assets = assets or AssetSettings()
    capture = capture if isinstance(capture, Capture) else open_capture(capture)
    require(
        not (assets.unit and capture.cameras_were_estimated),
        f"{capture.name} came without cameras, so it has no --unit. Give --marker_size, or set one "
        "known length afterwards with `edit --size`.",
    )
    detections = markers.detect(capture) if assets.marker_size else {}
    result = pipeline.extract(capture, settings)
    return finish(result, assets, detections)


def finish(result: Extraction, assets: AssetSettings, detections: markers.Detections) -> Extraction:
    """Takes what the pipeline gave, and the markers that were detected in its photos."""
    if result.capture.cameras_were_estimated:
        result = frames.upright(result)
    result = frames.with_scale(result, _scale(result, assets, detections))
    is_known = result.scale.source != "nominal"
    _LOG.log(logging.INFO if is_known else logging.WARNING, result.scale.description)
    started = time.monotonic()
    result = textures.textured(result)
    seconds = {**result.seconds, "textures": round(time.monotonic() - started, 1)}
    return dataclasses.replace(result, seconds=seconds)


def _scale(result: Extraction, assets: AssetSettings, detections: markers.Detections) -> Scale:
    if assets.marker_size and (measured := markers.measure(result.capture, detections)):
        return Scale(
            assets.marker_size / measured.side,
            "markers",
            f"The real size comes from markers of {1000 * assets.marker_size:g} mm "
            f"({measured.markers} of {measured.dictionary}).",
        )
    if assets.unit:
        description = f"The real size comes from --unit={assets.unit}."
        return Scale(METRES[assets.unit], "unit", description)
    if metres := result.capture.metres_per_unit:
        description = f"The real size comes from the unit of the {result.capture.format} format."
        return Scale(metres, "format", description)
    return nominal_scale(result, "The markers could not be triangulated. " * bool(detections))


def nominal_scale(result: Extraction, cause: str = "") -> Scale:
    """A plausible size for objects on a table, which keeps their physics sane."""
    longest = max(each.box(result.stage.up)[1].max() for each in result.objects)
    return Scale(
        float(NOMINAL_SIZE / longest),
        "nominal",
        f"{cause}The real size is unknown, so the longest object was taken to be {NOMINAL_SIZE} m "
        "long. `scene-objects edit --size=OBJECT:METRES` sets it.",
    )
