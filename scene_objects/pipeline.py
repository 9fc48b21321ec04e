"""From a capture to its objects: the stages in their order."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from data_pipelines.captures.capture import Capture
from data_pipelines.captures.sources import open_capture
from data_pipelines.geometry.mesh import Part
from data_pipelines.segmentation import weights
from run_harness.errors import UserError, require
from run_harness.storage.files import PathLike
from scene_objects.calibration import scene as scenes
from scene_objects.calibration.scene import Scene
from scene_objects.calibration.support import Similarity
from scene_objects.config import Settings
from scene_objects.instances import filters, tracking, user_masks
from scene_objects.instances.surface import Surface
from scene_objects.meshing import objects, scoring
from scene_objects.meshing.scoring import ScoredMesh
from scene_objects.progress import Progress
from scene_objects.result import Comparison, Extraction, SceneObject

_LOG = logging.getLogger(__name__)
_FEWEST_VIEWS = 5
_FEWEST_TO_HOLD_OUT = 16


def extract(capture: Capture | PathLike, settings: Settings | None = None) -> Extraction:
    """Returns the meshes in the capture's frame. `scene_objects.extract` goes on to finish them."""
    settings = settings or Settings()
    if settings.segmenter:
        _require_segmenter()
    capture = _readable(capture if isinstance(capture, Capture) else open_capture(capture))
    with contextlib.closing(Progress()) as progress:
        result = _extract(capture, settings, progress)
    for warning in result.warnings:
        _LOG.warning(warning)
    return result


def _extract(capture: Capture, settings: Settings, progress: Progress) -> Extraction:
    box = np.reshape(settings.box, (2, 3)) if settings.box else None

    progress.begin("cameras")
    calibration = scenes.calibrate(capture, settings)

    progress.begin("stereo")
    scene, comparison = _with_one_held_out(scenes.measure(calibration, box))
    scene = user_masks.prepared(scene)
    meshes = _meshes(scene, box, settings, progress)
    if not meshes and scenes.has_small_support(scene):
        # Nothing stands on the plane, so it is a face of the object, such as the top of a box.
        scene = dataclasses.replace(scene, has_support=False)
        meshes = _meshes(scene, box, settings, progress)
    require(meshes, _nothing_found(scene, settings))

    found = [_placed(each, scene.stage, number) for number, each in enumerate(meshes, 1)]
    warnings = [*calibration.checked.notes, *filters.capture_warnings(scene)]
    if len(found) < settings.objects:
        warnings.append(f"Only {len(found)} of the {settings.objects} objects were found.")
    return Extraction(
        capture=calibration.capture,
        stage=_under(meshes, scene),
        objects=found,
        comparison=comparison,
        fitted_views=scene.photos.names,
        camera_error=calibration.checked.error,
        warnings=warnings + [f"{one.name}: {text}" for one in found for text in one.warnings],
        seconds={"locating": round(capture.seconds_to_locate, 1), **progress.finish()},
    )


def _meshes(
    scene: Scene, box: np.ndarray | None, settings: Settings, progress: Progress
) -> list[ScoredMesh]:
    """Those of the scene's objects, from the largest down."""
    surface = Surface.of(scene, box)
    if not len(surface.points):
        return []

    tick = progress.begin("segmenter", len(scene.photos))
    prompters = tracking.embed(scene.photos, surface, tick) if settings.segmenter else []

    progress.begin("objects")
    instances = tracking.find(scene, surface, prompters, settings.objects)

    tick = progress.begin("meshes", len(instances.numbers))
    meshes = objects.reconstruct(scene, surface, instances, settings, tick)
    meshes.sort(key=lambda each: -np.ptp(each.mesh.vertices, axis=0).prod())
    if (scene.photos.masks > 0).any():
        return meshes
    return filters.accepted(scene, meshes)[: settings.objects or None]


def _require_segmenter() -> None:
    try:
        weights.load()
    except weights.Unavailable as error:
        raise UserError(f"{error} Or give --nosegmenter, for a much rougher result.") from error


def _readable(capture: Capture) -> Capture:
    """Leaves out the views whose pictures are damaged, before any time is spent."""
    causes = capture.unreadable()
    for cause in causes.values():
        _LOG.warning("Skipped: %s", cause)
    views = [view for view in capture if view.name not in causes]
    require(
        len(views) >= _FEWEST_VIEWS,
        f"{capture.name} has {len(views)} pictures with cameras, which is too few. Take about "
        "24, a step apart all round the objects, at two heights.",
    )
    return dataclasses.replace(capture, views=views, left_out={**capture.left_out, **causes})


def _with_one_held_out(scene: Scene) -> tuple[Scene, Comparison]:
    """Chooses the view to compare the textured result with, and leaves it out if it can."""
    photos, shown = scene.photos, scoring.most_ordinary(scene.photos)
    if len(photos) >= _FEWEST_TO_HOLD_OUT and photos.masks[shown].max() < 0:
        rest = [view for view in range(len(photos)) if view != shown]
        scene = dataclasses.replace(scene, photos=photos[rest], is_sensed=scene.is_sensed[rest])
    blank, is_held_out = np.zeros((0, 0, 3), np.uint8), len(scene.photos) < len(photos)
    return scene, Comparison(photos.names[shown], is_held_out, blank, blank, None)


def _nothing_found(scene: Scene, settings: Settings) -> str:
    if settings.box:
        return "No object was found in --box. Give its corners in the frame of the cameras."
    if np.mean(scene.photos.depths > 0) < 0.01:
        return (
            "No object was found, as the pictures hardly match one another. Take sharp photos, "
            "at most 20° apart, of matte objects that stay still."
        )
    return (
        "No object was found. An object must rise above what it lies on, and be in frame in most "
        "photos. Masks in the capture, or --box, say where to look."
    )


def _placed(one: ScoredMesh, stage: Similarity, number: int) -> SceneObject:
    part = Part(stage.to_capture(one.mesh.vertices), one.mesh.faces)
    warnings = filters.object_warnings(one)
    return SceneObject(f"object_{number:02}", part, one.colors, one.fit, one.seen, warnings)


def _under(meshes: Sequence[ScoredMesh], scene: Scene) -> Similarity:
    """The support; or, if nothing rests on one, the level plane under the lowest object."""
    if any(filters.rests(scene, each) for each in meshes):
        return scene.stage
    lowest = min(each.mesh.vertices[:, 2].min() for each in meshes)
    return scene.stage.moved_onto(np.array([0, 0, 1, -lowest]))


def object_at(
    capture: Capture,
    stage: Similarity,
    view: int,
    place: tuple[float, float],
    existing: Sequence[Part],
) -> SceneObject:
    """Reconstructs the object at an x and y of one view's picture, beside the existing meshes.

    Raises:
        UserError: If nothing stands there, or only what is already an object.
    """
    _require_segmenter()
    scene = scenes.round_view(capture, stage, view)
    ray = capture[view].lens.rays(np.array(place, float))
    surface = Surface.of(scene)
    where = f"at {place[0]:g},{place[1]:g} in {capture[view].name}"
    require(len(surface.points), f"Nothing was measured {where}.")
    prompters = tracking.embed(scene.photos, surface, lambda: None)
    clicked = prompters[0].points[prompters[0].clicked(scene.photos.lens(0).project(ray))]
    owners = tracking.seeded(surface, clicked[clicked >= 0], [stage.of_mesh(p) for p in existing])
    require((owners == 1).any(), f"No new object rises above the support {where}.")
    # The object's points spread from the clicked view, a few views further in each round.
    config = tracking.TrackingConfig(rounds=5)
    instances = tracking.track(scene.photos, surface, prompters, owners, config)
    meshes = objects.reconstruct(scene, surface, instances, Settings(), numbers=[1])
    require(meshes, f"The other photos do not confirm an object {where}. Try another photo.")
    return _placed(meshes[0], stage, len(existing) + 1)
