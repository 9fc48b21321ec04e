"""From a capture to a scene: checked cameras, a working frame, and a depth map for each view."""

import dataclasses
from typing import NamedTuple

import numpy as np

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import Capture
from scene_objects.calibration import matching, poses, support
from scene_objects.calibration.photos import ViewBatch, is_foreground, spread
from scene_objects.calibration.support import Similarity, SupportConfig
from scene_objects.config import Settings
from scene_objects.volume import stereo


class Calibration(NamedTuple):
    """A capture with its best poses, the views that are used, and the upward direction."""

    capture: Capture
    checked: poses.Checked
    up: np.ndarray


@dataclasses.dataclass(frozen=True)
class Scene:
    """The views with their depths.

    Attributes:
        photos: In the stage's frame.
        stage: That frame.
        has_support: Whether z = 0 is a support.
        is_sensed: The pixels whose depths are the capture's own.
    """

    photos: ViewBatch
    stage: Similarity
    has_support: bool
    is_sensed: np.ndarray


def calibrate(capture: Capture, settings: Settings) -> Calibration:
    """Reads some well-spread views. Poses that are not COLMAP's are checked against them."""
    chosen = spread(capture.views, settings.max_views)
    photos = ViewBatch.read([capture[view] for view in chosen], settings).without_fixtures()
    if capture.points is not None and len(capture.points):
        checked = poses.Checked(
            photos, capture.points[:: 1 + len(capture.points) // 20_000], None, []
        )
    else:
        checked = poses.check(photos, matching.match(photos))
    cameras = checked.photos.cameras
    upright = [cameras[n].quarter_turned(capture[v].quarter_turns) for n, v in enumerate(chosen)]
    up = Cameras.from_vectors([each.vectors() for each in upright]).level_axis()
    return Calibration(poses.with_poses(capture, chosen, checked), checked, up)


def measure(calibration: Calibration, box: np.ndarray | None = None) -> Scene:
    """Finds the support in coarse depths, and then refines the depths with its help."""
    photos, points = calibration.checked.photos, calibration.checked.points
    points = np.r_[points, depth_points(photos, photos.depths, 300)]
    up = calibration.up if calibration.up.any() else photos.cameras.pose[0, :, 1]
    stage = support.workspace(photos, points, up, box)
    framed = stage.of(photos)
    coarse = stereo.coarse(framed, stage.of_points(points))
    depths = np.where(framed.depths > 0, framed.depths, coarse.depths)
    config = SupportConfig()
    if is_cut_out := is_foreground(calibration.capture[0].usable()):
        config = dataclasses.replace(config, least_inliers=config.least_in_cutouts)
    plane = support.find_plane(depth_points(framed, depths, 3000), framed.cameras.position, config)
    stage = stage if plane is None else stage.moved_onto(plane)
    framed = stage.of(photos)
    measured = stereo.fine(framed, coarse, plane is not None)
    measured = _within_foreground(measured, calibration.capture)
    is_sensed = (framed.depths > 0) & (framed.depths == measured.depths)
    scene = Scene(measured, stage, plane is not None, is_sensed)
    return _on_level_support(scene) if is_cut_out and plane is None else scene


def has_small_support(scene: Scene) -> bool:
    """Whether there is a support, and what is measured of it ends well within the pictures."""
    config, points = SupportConfig(), depth_points(scene.photos, scene.photos.depths, 3000)
    inliers = points[np.abs(points[:, 2]) < config.tolerance, :2]
    if not (scene.has_support and len(inliers)):
        return False
    distances = np.linalg.norm(inliers - np.median(inliers, 0), axis=1)
    return bool(np.median(distances) < config.small)


def _on_level_support(scene: Scene) -> Scene:
    """Masks have hidden the support, so it is taken to lie just under the lowest points."""
    photos = scene.photos
    heights = depth_points(photos, photos.depths, 20_000)[:, 2]
    if not len(heights):
        return scene
    floor = np.quantile(heights, 0.01) - 2 * photos.pixel_width
    stage = scene.stage.moved_onto(np.array([0, 0, 1, -floor]))
    lowered = photos.rebased(np.array([0, 0, floor]), np.eye(3), 1)
    return Scene(lowered, stage, True, scene.is_sensed)


def _within_foreground(photos: ViewBatch, capture: Capture) -> ViewBatch:
    """Clears the depths that stereo has spread past the outlines of foreground masks."""
    views, depths = {view.name: view for view in capture}, photos.depths.copy()
    for number, view in enumerate(views[name] for name in photos.names):
        if (usable := view.usable()) is not None and is_foreground(usable):
            depths[number] *= view.lens.redraw(usable, photos.lens(number), labels=True)
    return dataclasses.replace(photos, depths=depths)


def round_view(capture: Capture, stage: Similarity, view: int, count: int = 12) -> Scene:
    """Measures a few well-spread views of a calibrated capture again. `view` is the first."""
    others = [each for each in spread(capture.views, count) if each != view]
    photos = stage.of(ViewBatch.read([capture[v] for v in (view, *others)], Settings(masks=False)))
    measured = stereo.fine(photos, stereo.coarse(photos, np.zeros((0, 3))), has_support=True)
    return Scene(measured, stage, True, (photos.depths > 0) & (photos.depths == measured.depths))


def depth_points(photos: ViewBatch, depths: np.ndarray, count: int) -> np.ndarray:
    """The points of about `count` evenly spaced pixels of each view, where they have a depth."""
    step, is_sampled = max(int(np.sqrt(depths[0].size / count)), 1), np.zeros(photos.size, bool)
    is_sampled[::step, ::step] = True
    wanted = (depths > 0) & photos.valid & is_sampled
    return np.concatenate([photos.points(v, depths[v], wanted[v]) for v in range(len(photos))])
