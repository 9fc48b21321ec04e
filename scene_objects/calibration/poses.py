"""Checks the cameras against the pictures, refines them, and triangulates the matches."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import Capture
from run_harness.errors import require
from scene_objects.calibration.matching import Matches
from scene_objects.calibration.photos import ViewBatch

_FEWEST_MATCHES = 30
_LEAST_FITTING = 0.35  # Of the matches.
_ROUGH = 0.03  # Of the focal length: a match this near its line is right, and its cameras rough.
_FINE = 0.45  # Pixels. Cameras that fit this well are left as they are.
_EXACT = 0.2  # Pixels: about the error of a true match.
_LEAST_GAIN = 1.2  # The factor by which refined cameras must have more of such matches.


class Checked(NamedTuple):
    """The photos with their best cameras, points in the scene, and what a user should know."""

    photos: ViewBatch
    points: np.ndarray
    error: float | None
    notes: list[str]
    convention: str = ""


def check(photos: ViewBatch, matches: Matches) -> Checked:
    """Tries other conventions of the poses, and refines rough ones.

    Raises:
        UserError: If the cameras do not fit the pictures in any convention.
    """
    if len(matches.views) < _FEWEST_MATCHES:
        note = "The pictures have too little texture in common to check their cameras."
        return Checked(photos, np.zeros((0, 3)), None, [note])
    conventions = {
        name: dataclasses.replace(photos, cameras=each)
        for name, each in _conventions(photos.cameras).items()
    }
    errors = {name: triangulate(each, matches)[1] for name, each in conventions.items()}
    rough = _ROUGH * photos.focal
    scores = {name: np.mean(np.exp(-each / (rough / 2))) for name, each in errors.items()}
    name = max(scores, key=lambda each: scores[each] * (1 if each else 1.2))
    share = np.mean(errors[name] < rough)
    if share <= _LEAST_FITTING and _views_with_a_partner(matches, errors[""] < rough) > 0.75:
        note = "Distant views look too alike to check the cameras, so they are used as given."
        return Checked(photos, np.zeros((0, 3)), None, [note])
    require(
        share > _LEAST_FITTING,
        f"The cameras do not fit the pictures: only {share:.0%} of {len(matches.views):,} matched "
        "features lie where they should, however the poses are read. Check that each picture has "
        "its own pose and lens, or give the pictures alone, and their cameras will be found.",
    )
    notes = [f"The poses fit the pictures only {name}, so they are read that way."] if name else []
    photos, matches = conventions[name], matches.where(errors[name] < rough)
    old = errors[name][errors[name] < rough]
    before = float(np.median(old))
    if before > _FINE:
        refined = dataclasses.replace(photos, cameras=_bundle_adjusted(photos, matches))
        new = triangulate(refined, matches)[1]
        if _inliers(new) > _LEAST_GAIN * _inliers(old):
            after = float(np.median(new))
            photos = refined
            notes.append(
                f"The poses were rough, and were refined from {before:.1f} to {after:.1f} pixels."
            )
    points, residuals = triangulate(photos, matches)
    error = float(np.median(residuals))
    if error > 3 * _FINE:
        notes.append(
            f"The cameras are off by {error:.1f} pixels, so expect rough or missing shapes."
        )
    kept = residuals < max(3 * error, 1)
    return Checked(photos, points[kept], error, notes, name)


def _inliers(errors: np.ndarray) -> float:
    """A soft count of the matches that fit exactly.

    Highlights slide over a glossy object and give matches that nearly fit. An adjustment can then
    lower the median error of right cameras, but only by moving them off the true matches.
    """
    return float(np.exp(-errors / _EXACT).sum())


def _views_with_a_partner(matches: Matches, fits: np.ndarray) -> float:
    """The share of the matched views that are in a pair of which most matches fit.

    A symmetric object, or a turntable's still lighting, gives false matches between distant views,
    and these can outnumber the true ones between neighbours.
    """
    pairs, which, counts = np.unique(matches.views, axis=0, return_inverse=True, return_counts=True)
    is_fitting = (np.bincount(which, fits) > 0.6 * counts) & (counts >= 5)
    return len(np.unique(pairs[is_fitting])) / len(np.unique(pairs))


def with_poses(capture: Capture, chosen: Sequence[int], checked: Checked) -> Capture:
    """Gives a capture the poses that were checked, and reads all its others in the same way."""
    poses = np.array([view.pose for view in capture], float)
    poses = _conventions(Cameras(poses, np.zeros((len(poses), 4))))[checked.convention].pose
    poses[chosen] = checked.photos.cameras.pose
    views = []
    for view, pose in zip(capture, poses, strict=True):
        entry = dataclasses.replace(view.entry, pose=pose)
        views.append(dataclasses.replace(view, entry=entry))
    return dataclasses.replace(capture, views=views)


def _conventions(cameras: Cameras) -> dict[str, Cameras]:
    turn, position = cameras.pose[..., :3], cameras.pose[..., 3:]
    inverse = np.concatenate([turn.swapaxes(1, 2), -turn.swapaxes(1, 2) @ position], -1)
    flip = np.array([1, -1, -1, 1])
    poses = {
        "": cameras.pose,
        "with OpenCV's axes (y down, z forward)": cameras.pose * flip,
        "as world-to-camera matrices": inverse,
        "as world-to-camera matrices with OpenCV's axes": inverse * flip,
    }
    return {name: Cameras(pose, cameras.intrinsics) for name, pose in poses.items()}


def _rays(photos: ViewBatch, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """The origins and unit directions of both ends' rays."""
    matrices = photos.unprojections()[matches.views]
    rays = np.einsum("neij,nej->nei", matrices[..., :2], matches.places) + matrices[..., 2]
    return matrices[..., 3], rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def triangulate(photos: ViewBatch, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """Each match's point, and by how many pixels its rays miss: infinitely, if it is behind."""
    origins, rays = _rays(photos, matches)
    base, cosine = origins[:, 1] - origins[:, 0], (rays[:, 0] * rays[:, 1]).sum(1)
    along = (rays * base[:, None]).sum(-1)
    lengths = np.c_[along[:, 0] - cosine * along[:, 1], cosine * along[:, 0] - along[:, 1]]
    lengths /= np.maximum(1 - cosine**2, 1e-12)[:, None]
    ends = origins + lengths[..., None] * rays
    gaps = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) / np.maximum(lengths.mean(1), 1e-30)
    return ends.mean(1), np.where((lengths > 0).all(1), gaps * photos.focal, np.inf)


def _bundle_adjusted(photos: ViewBatch, matches: Matches) -> Cameras:
    """Robust bundle adjustment, with a weak prior that each camera is where it was said to be."""
    features, where, ends = np.unique(matches.features, return_index=True, return_inverse=True)
    links = sparse.coo_array((np.ones(len(ends)), tuple(ends.T)), (len(features),) * 2)
    count, tracks = sparse.csgraph.connected_components(links, directed=False)
    views, points = matches.views.ravel()[where], np.zeros((count, 3))
    points[tracks[ends[:, 0]]] = triangulate(photos, matches)[0]
    lens = (photos.cameras.intrinsics * (photos.size[::-1] * 2))[views]
    seen = (matches.places.reshape(-1, 2)[where] - lens[:, 2:]) / lens[:, :2]
    rotations, centres = photos.cameras.pose[..., :3] * [1, -1, -1], photos.cameras.position.copy()
    unit = np.median(np.linalg.norm(points[tracks] - centres[views], axis=1))
    moved, rows = np.zeros((len(photos), 6)), np.arange(len(views) + 1)
    for spread in np.geomspace(8, 0.7, 20) / photos.focal:
        local = np.einsum("nij,ni->nj", rotations[views], points[tracks] - centres[views]) / unit
        local[:, 2] = np.maximum(local[:, 2], 1e-3)
        residuals = local[:, :2] / local[:, 2:] - seen
        weights = 1 / np.sqrt(1 + (residuals**2).sum(1) / spread**2)[:, None]
        jacobian = np.dstack([np.tile(np.eye(2), (len(local), 1, 1)), -local[:, :2] / local[:, 2:]])
        jacobian *= (weights / local[:, 2:])[..., None]
        by_point = jacobian @ rotations[views].swapaxes(1, 2)
        by_camera = np.dstack([np.cross(jacobian, local[:, None]), -by_point])
        a = sparse.bsr_array((by_camera, views, rows), (2 * len(views), moved.size)).tocsr()
        b = sparse.bsr_array((by_point, tracks, rows), (2 * len(views), points.size)).tocsr()
        blocks = np.tile(1e-5 * np.eye(3), (count, 1, 1))
        np.add.at(blocks, tracks, by_point.swapaxes(1, 2) @ by_point)
        inverse = sparse.bsr_array((np.linalg.inv(blocks), np.arange(count), np.arange(count + 1)))
        errors, mixed, prior_weight = (weights * residuals).ravel(), a.T @ b, 0.003
        reduced = (a.T @ a - mixed @ inverse @ mixed.T).toarray() + prior_weight * np.eye(
            moved.size
        )
        gradient = a.T @ errors - mixed @ (inverse @ (b.T @ errors)) + prior_weight * moved.ravel()
        step = -np.linalg.solve(reduced, gradient)
        points -= unit * (inverse @ (b.T @ errors + mixed.T @ step)).reshape(-1, 3)
        step = step.reshape(-1, 6)
        rotations = rotations @ Rotation.from_rotvec(step[:, :3]).as_matrix()
        centres = centres + unit * step[:, 3:]
        moved += step
    return Cameras(np.dstack([rotations * [1, -1, -1], centres]), photos.cameras.intrinsics)
