"""Each stage, against answers that are known without it."""

import dataclasses
import types

import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies as st
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from data_pipelines import Cameras, Lens
from data_pipelines.geometry import solids
from run_harness import UserError
from scene_objects import Settings
from scene_objects.benchmark import evaluation
from scene_objects.calibration import poses, support
from scene_objects.calibration.matching import Matches
from scene_objects.calibration.photos import Original, ViewBatch
from scene_objects.calibration.support import Similarity
from scene_objects.completion.bounds import free_space
from scene_objects.instances import filters, tracking
from scene_objects.instances.surface import SUPPORT, Surface
from scene_objects.meshing import drawing, refinement
from scene_objects.meshing.scoring import ScoredMesh
from scene_objects.result import SceneObject
from scene_objects.volume import stereo
from scene_objects.volume.fusion import Observations

RING = Cameras.orbit(np.arange(8) * 30, [20, 40] * 4, 3, 40).rebased(
    np.array([0.3, 0.2, 0.1]), np.eye(3), 1
)
STAGE = Similarity(np.array([1.0, -2, 3]), Rotation.from_rotvec([0.4, 2, -1]).as_matrix(), 2.5)


def photos(cameras):
    blank = np.zeros((len(cameras), 200, 200), np.float32)
    return ViewBatch(
        list("abcdefgh"), blank[..., None].repeat(3, -1), blank == 0, cameras, blank, blank
    )


def matches():
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (60, 3)) - [0.3, 0.2, 0.1]
    pairs = [(v, v + step) for step in (1, 2) for v in range(8 - step)]
    views = np.repeat(pairs, 60, 0)
    which = np.tile(np.arange(60), len(pairs))[:, None]
    return Matches(views, 60 * views + which, 200 * RING.project(points)[views, which, :2]), points


def test_right_cameras_are_kept_and_give_the_points():
    (found, points), given = matches(), photos(RING)
    checked = poses.check(given, found)
    assert (checked.notes, checked.photos.cameras) == ([], RING)
    np.testing.assert_allclose(checked.points[:60], points, atol=1e-6)


def test_poses_in_another_convention_are_read_and_said_to_be():
    turns = (RING.pose[..., :3] * [1, -1, -1]).swapaxes(1, 2)
    inverse = np.dstack([turns, -turns @ RING.position[..., None]])
    for pose, word in ((RING.pose * [1, -1, -1, 1], "OpenCV"), (inverse, "world-to-camera")):
        checked = poses.check(photos(Cameras(pose, RING.intrinsics)), matches()[0])
        assert word in checked.notes[0]
        np.testing.assert_allclose(checked.photos.cameras.pose, RING.pose, atol=1e-9)


def test_rough_poses_are_refined_and_wrong_ones_refused():
    shaken = RING.pose.copy()
    shaken[..., :3] @= Rotation.from_rotvec(
        np.random.default_rng(0).normal(0, 0.006, (8, 3))
    ).as_matrix()
    checked = poses.check(photos(Cameras(shaken, RING.intrinsics)), matches()[0])
    assert ("refined" in checked.notes[0], checked.error < 0.1) == (True, True)
    with pytest.raises(UserError, match="do not fit"):
        poses.check(photos(RING[[3, 0, 6, 1, 7, 2, 5, 4]]), matches()[0])


def test_highlights_that_nearly_fit_other_cameras_do_not_move_right_ones():
    (true, points), random, shaken = matches(), np.random.default_rng(0), RING.pose.copy()
    shaken[..., :3] @= Rotation.from_rotvec(random.normal(0, 0.012, (8, 3))).as_matrix()
    slid = 200 * Cameras(shaken, RING.intrinsics).project(points)[..., :2].reshape(-1, 2)
    sets = [true]
    for first in (1000, 2000, 3000):
        places = slid + random.normal(0, 0.6, slid.shape)
        sets.append(Matches(true.views, first + true.features, places[true.features]))
    checked = poses.check(photos(RING), Matches(*map(np.concatenate, zip(*sets, strict=True))))
    np.testing.assert_array_equal(checked.photos.cameras.pose, RING.pose)


def test_false_matches_between_distant_views_do_not_condemn_right_cameras():
    true, random = matches()[0], np.random.default_rng(0)
    views = np.repeat([(v, v + 4) for v in range(4)], 600, 0)
    false = views, 1000 + np.arange(views.size).reshape(-1, 2), random.uniform(0, 200, (2400, 2, 2))
    both = Matches(*map(np.concatenate, zip(true, false, strict=True)))
    checked = poses.check(photos(RING), both)
    assert (checked.photos.cameras, "as given" in checked.notes[0]) == (RING, True)
    with pytest.raises(UserError, match="do not fit"):
        poses.check(photos(RING[[3, 0, 6, 1, 7, 2, 5, 4]]), both)


@given(st.integers(1, 7))
def test_reduced_photos_see_the_same_points_in_the_same_places(factor):
    points, whole = matches()[1], photos(RING)
    np.testing.assert_allclose(
        whole.reduced(factor).project(points)[0][..., :2] * factor,
        whole.project(points)[0][..., :2],
    )


@given(st.integers(0, 99))
def test_a_crop_shows_a_spot_where_its_camera_projects_it(seed):
    random, whole = np.random.default_rng(seed), photos(RING)[[0]]
    point = random.uniform(-0.3, 0.3, (1, 3))
    x, y, _ = whole.project(point)[0][0, 0]
    rows, columns = np.indices((600, 600)) + 0.5
    spot = np.uint8(255 * np.exp(-((columns - 3 * x) ** 2 + (rows - 3 * y) ** 2) / 50))
    original = Original(whole.lens(0).resized(600, 600), Image.fromarray(spot).convert("RGB"))
    box = np.tile([x, y], 2) + random.uniform(10, 40, 4) * [-1, -1, 1, 1]
    crop = dataclasses.replace(whole, originals=[original]).cropped(box[None], (60, 90))
    centre = np.add(ndimage.center_of_mass(crop.colors[0, ..., 0])[::-1], 0.5)
    np.testing.assert_allclose(centre, crop.project(point)[0][0, 0, :2], atol=0.3)


def scattered(part, count):
    return trimesh.Trimesh(part.vertices, part.faces).sample(count, seed=0)


def test_the_support_is_the_table_and_not_the_larger_top_of_a_box():
    table = np.random.default_rng(0).uniform(-1, 1, (600, 3)) * [1, 1, 0.002]
    top = np.random.default_rng(1).uniform(-0.4, 0.4, (2000, 3)) * [1, 1, 0] + [0, 0, 0.3]
    plane = support.find_plane(np.r_[table, top] - [0, 0, 0.2], RING.position)
    np.testing.assert_allclose(plane, [0, 0, 1, 0.2], atol=0.003)


def test_no_support_is_forced_through_a_ball():
    assert support.find_plane(scattered(solids.ball([0] * 3, 0.5, 48), 4000), RING.position) is None


def test_no_support_cuts_the_bottom_off_a_long_low_object():
    points = scattered(solids.ball([0] * 3, [0.6, 0.15, 0.08], 48), 6000)
    assert support.find_plane(points[points[:, 2] > -0.05], RING.position) is None


def test_a_plain_table_is_found_by_a_roughly_measured_shadow():
    shadow = np.random.default_rng(0).uniform([0.1, -0.2, -0.325], [0.45, 0.2, -0.275], (2000, 3))
    bottle = scattered(solids.ball([0] * 3, [0.1, 0.1, 0.3], 48), 3000)
    plane = support.find_plane(np.r_[shadow, bottle], RING.position)
    assert plane @ [0.27, 0, -0.3, 1] == pytest.approx(0, abs=0.025)
    assert plane[2] > 0.98


def test_a_plain_turntable_is_found_by_its_roughly_measured_rim():
    random = np.random.default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 2000)
    rim = np.c_[np.cos(angles), np.sin(angles), random.normal(-0.3, 0.04, 2000)]
    bottle = scattered(solids.ball([0] * 3, [0.1, 0.1, 0.3], 48), 3000)
    plane = support.find_plane(np.r_[rim, bottle], RING.position)
    np.testing.assert_allclose(plane, [0, 0, 1, 0.3], atol=0.01)


def test_scores_by_hand():
    assert evaluation.mask_ious(
        np.array([[50, 0, 5], [10, 0, 30], [0, 20, 0], [4, 0, 0]])
    ) == pytest.approx([30 / 45, 1, 0])
    ball = solids.ball([0, 0, 0], 1, 24)
    assert evaluation.f_scores(
        [ball.moved([9, 0, 0]), ball], [ball, ball.moved([0, 9, 0])], 0.1
    ) == [1, 0]


def test_a_drawing_has_the_depths_of_a_ball_and_its_table():
    camera, lens = Cameras.orbit(0, 90, 2, 40), Lens(60, 80, (100, 100, 40, 30))
    drawn = drawing.draw([solids.ball([0, 0, 0.2], 0.2, 48)], lens, camera.pose)
    depths = drawing.with_support(
        drawn.depths, lens, camera.pose, Similarity(np.zeros(3), np.eye(3), 2.0)
    )
    assert drawn.ids.sum() == pytest.approx(np.pi * 100**2 * 0.2**2 / (1.8**2 - 0.2**2), rel=0.04)
    np.testing.assert_allclose(depths[30, [40, 60, 79]], [1.6, 2, 0], atol=0.005)


def placed(*parts):
    moved = (dataclasses.replace(part, vertices=STAGE.to_capture(part.vertices)) for part in parts)
    return [
        SceneObject(f"o{n}", part, np.ones_like(part.vertices), 1, 1)
        for n, part in enumerate(moved)
    ]


def test_an_objects_box_pose_and_volume():
    (one,) = placed(solids.box([-0.3, -0.1, 0], [0.3, 0.1, 0.5]).turned("z", 25))
    pose, sides = one.box(STAGE.up)
    np.testing.assert_allclose(sides * STAGE.scale, [0.6, 0.2, 0.5], atol=1e-6)
    np.testing.assert_allclose(pose[:3, 3], STAGE.to_capture(np.array([0, 0, 0.25])), atol=1e-6)
    assert (one.volume, np.linalg.det(pose)) == pytest.approx((0.06 / STAGE.scale**3, 1))


def test_a_box_needs_six_ordered_numbers():
    for box in ((1, 2, 3), (0, 0, 0, 1, -1, 1)):
        with pytest.raises(UserError, match="--box"):
            Settings(box=box)


def ball_on_a_table(gains, step=15):
    """Pictures of a speckled ball and table, and their true depths, by a closed form."""
    cameras = Cameras.orbit(np.arange(8) * step, [35, 45] * 4, 3, 30)
    blank, centre = photos(cameras), np.array([0, 0, 0.3])
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(64,) * 3), 0.8, mode="wrap"
    )
    colors, depths = [], []
    for view, eye in enumerate(cameras.position):
        rays = blank.points(view, blank.depths[view] + 1, blank.valid[view]) - eye
        squares, along = (rays**2).sum(1), rays @ (centre - eye)
        chord = along**2 - squares * (((centre - eye) ** 2).sum() - 0.3**2)
        depth = np.where(chord > 0, (along - np.abs(chord) ** 0.5) / squares, -eye[2] / rays[:, 2])
        places = 45 * (eye + depth[:, None] * rays).T
        grey = gains[view] * (
            0.4 + 0.4 * ndimage.map_coordinates(noise, places, order=1, mode="grid-wrap")
        )
        colors.append(grey.reshape(200, 200, 1).repeat(3, -1))
        depths.append(depth.reshape(200, 200))
    return dataclasses.replace(blank, colors=np.float32(colors)), np.float32(depths)


def measured(pictures):
    return stereo.fine(pictures, stereo.coarse(pictures, np.zeros((0, 3))), True).depths


def test_stereo_finds_a_ball_whatever_the_exposure():
    pictures, true = ball_on_a_table([0.6, 1.3] * 4)
    found = measured(pictures)
    heights = pictures.points(3, true[3], pictures.valid[3])[:, 2].reshape(200, 200)
    assert (found[3] > 0)[heights > 0.1].mean() > 0.7
    assert np.quantile(np.abs(found - true)[found > 0], 0.95) < 0.02


def test_a_sensors_depths_are_kept_unless_no_other_view_has_them():
    pictures, true = ball_on_a_table([0] * 8)
    sensed = true.copy()
    sensed[3, 80:100, 90:110] -= 0.5
    found = measured(dataclasses.replace(pictures, depths=sensed))
    assert not found[3, 80:100, 90:110].any()
    assert (found == true)[:, 50:150, 50:150].mean() > 0.9


def observed_ball(step):
    """The ball's masks and depths, and the points of its surface that they show."""
    pictures, true = ball_on_a_table([1] * 8, step)
    points = np.array([pictures.points(v, true[v], pictures.valid[v]) for v in range(8)])
    masks = (points[..., 2] > 1e-4).reshape(true.shape)
    views = dataclasses.replace(pictures, masks=masks.astype(int), depths=true * masks)
    return Observations.of(views, 0 * true), points.reshape(-1, 3)[masks.ravel()]


def test_the_hull_is_the_intersection_of_the_cones_by_a_closed_form():
    observations, _ = observed_ball(45)
    offsets = np.random.default_rng(0).uniform(-0.3, 0.3, (500, 3))
    to_eyes = observations.views.cameras.position[:, None] - [0, 0, 0.3]
    reach, rays = np.linalg.norm(to_eyes, axis=-1), to_eyes - offsets
    lengths = np.linalg.norm(rays, axis=-1)
    angles = np.arccos(np.clip((rays * to_eyes).sum(-1) / (lengths * reach), -1, 1))
    cones = np.sort(lengths * np.sin(np.arcsin(0.3 / reach) - angles), 0)
    evidence = observations.fuse(offsets + np.array([0, 0, 0.3]), 0.2)
    is_near = np.abs(cones[0]) < 0.1
    np.testing.assert_allclose(evidence.strict_hull[is_near], cones[0, is_near], atol=0.006)
    np.testing.assert_allclose(evidence.hull[is_near], cones[1, is_near], atol=0.006)


def test_an_occluder_or_one_wrong_mask_carves_nothing_away():
    observations, _ = observed_ball(45)
    masks, occluders = observations.views.masks.copy(), observations.occluders.copy()
    masks[:3, :, 95:], occluders[:2, :, 95:] = 0, 1.5
    hidden = Observations.of(dataclasses.replace(observations.views, masks=masks), occluders)
    inside = scattered(solids.ball([0, 0, 0.3], 0.28, 24), 300)
    assert np.mean(hidden.fuse(inside, 0.1).hull > 0) > 0.9
    unexplained = Observations.of(hidden.views, 0 * occluders)
    assert np.mean(unexplained.fuse(inside, 0.1).hull > 0) < 0.7


def radial_errors(step, complete):
    observations, points = observed_ball(step)
    bound = free_space(points, [], 0.0)
    part = refinement.reconstruct(observations, points, bound, 0.0, complete)
    assert trimesh.Trimesh(part.vertices, part.faces).is_watertight
    return np.abs(np.linalg.norm(part.vertices - [0, 0, 0.3], axis=1) - 0.3)


def test_a_ball_that_is_seen_from_all_round_is_reconstructed_within_a_pixel():
    assert np.quantile(radial_errors(45, None), 0.8) < 0.008


def test_the_shipped_energy_rounds_off_the_side_of_a_ball_that_no_camera_saw():
    from scene_objects.completion.runs import RUNS

    hull, completed = (radial_errors(12, each).mean() for each in (None, RUNS.load().complete))
    assert completed < 0.5 * hull


ON_A_TABLE = types.SimpleNamespace(has_support=True)


@pytest.mark.parametrize(
    ("bottom", "top", "kept"), [(0, 0.2, [0.9]), (1, 2, [0.9]), (0, 1, [0.3, 0.9])]
)
def test_what_fits_poorly_is_no_object_unless_it_stands_upright(bottom, top, kept):
    box = solids.box([0, 0, bottom], [1, 1, top])
    boxes = [ScoredMesh(box, np.zeros(0), fit, 1.0) for fit in (0.3, 0.9)]
    assert [each.fit for each in filters.accepted(ON_A_TABLE, boxes)] == kept


@pytest.mark.parametrize(("seen", "kept"), [((0.6, 0.07), 1), ((0.1, 0.07), 2), ((0.9, 0.2), 2)])
def test_a_mesh_that_was_hardly_seen_is_dropped_only_beside_better_ones(seen, kept):
    boxes = [ScoredMesh(solids.box([0] * 3, [1] * 3), np.zeros(0), 0.9, share) for share in seen]
    assert len(filters.accepted(ON_A_TABLE, boxes)) == kept


@pytest.mark.parametrize(
    ("height", "on_support", "is_grain"), [(2, 0.5, True), (2, 0.1, False), (7, 0.5, False)]
)
def test_a_flat_group_that_views_often_measure_on_the_support_is_grain(
    height, on_support, is_grain
):
    points = np.random.default_rng(0).uniform(0, 1, (100, 3)) * [30, 30, height]
    pixels = np.where(np.arange(100) < 100 * on_support, SUPPORT, np.arange(100)).reshape(1, 10, 10)
    surface, owners, masks = Surface(points, 1.0, pixels), np.ones(100, int), np.ones_like(pixels)
    assert tracking.lies_in_support(surface, owners, masks, 2)[1] == is_grain
