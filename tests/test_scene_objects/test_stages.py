"""Each stage, against answers that are known without it."""

import dataclasses

import mujoco
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from data_pipelines import Cameras, Lens
from data_pipelines.geometry import solids
from run_harness import UserError
from scene_objects import Settings
from scene_objects.benchmark import evaluation
from scene_objects.calibration import poses
from scene_objects.calibration.matching import Matches
from scene_objects.calibration.photos import ViewBatch
from scene_objects.calibration.support import Similarity
from scene_objects.export import physics
from scene_objects.instances import clustering, walls, watershed
from scene_objects.meshing import drawing
from scene_objects.meshing.solids import Solid, supported
from scene_objects.result import SceneObject
from scene_objects.volume import ray_marching, stereo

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


def test_a_cells_gain_is_the_gradient_by_finite_differences():
    random = np.random.default_rng(0)
    index = np.arange(1, 217, dtype=np.int32).reshape(6, 6, 6)
    cells = np.c_[np.full(217, -1.5), random.random((217, 3))].astype(np.float32)
    directions = np.c_[np.ones(40), random.uniform(-0.2, 0.2, (40, 2))]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lines = np.c_[
        np.full(40, 0.1), random.uniform(1.5, 3.5, (40, 2)), directions, np.tile([0, 4.5], (40, 1))
    ]
    terms = np.c_[random.random(40), np.full(40, 0.05), random.choice([0, 2.5], 40), np.zeros(40)]
    rays = ray_marching.Rays(
        *(each.astype(np.float32) for each in (lines, random.random((40, 3)), terms))
    )
    gains, opacity = ray_marching.tally(index, cells, rays, 2.0).gain, 1 / (1 + np.exp(1.5))
    for row in np.argsort(-np.abs(gains))[:6]:
        nudge = np.zeros_like(cells)
        nudge[row, 0] = 0.02
        more, less = (ray_marching.tally(index, cells + s * nudge, rays, 2.0).loss for s in (1, -1))
        assert (less - more) / 0.04 == pytest.approx(gains[row] * opacity * (1 - opacity), rel=0.02)


def test_rays_skip_empty_space_and_stop_at_a_wall():
    index = np.zeros((40, 9, 9), np.int32)
    index[29:] = 1
    roads = ray_marching.road_map(index, np.array([False, True]))
    cells, line = (
        np.float32([[-9, 0, 0, 0], [9, 0, 0, 0]]),
        np.float32([[0.3, 4, 4, 1, 0, 0, 0, 38]]),
    )
    assert ray_marching.stops(roads, cells, line)[0] == pytest.approx(28.4, abs=0.6)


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


@given(st.integers(1, 7))
def test_reduced_photos_see_the_same_points_in_the_same_places(factor):
    points, whole = matches()[1], photos(RING)
    np.testing.assert_allclose(
        whole.reduced(factor).project(points)[0][..., :2] * factor,
        whole.project(points)[0][..., :2],
    )


def test_solids_part_at_a_neck_and_a_rod_stays_on():
    x, y, z = np.indices((70, 30, 30))
    one, other = (np.sqrt((x - c) ** 2 + (y - 15) ** 2 + (z - 15) ** 2) < 10 for c in (12, 31))
    rod = (x > 31) & (x < 65) & (np.hypot(y - 15, z - 15) < 3)
    cells = np.array([[8, 15, 15], [35, 15, 15], [60, 15, 15]])
    left, right, tip = watershed.by_shape(one | other | rod, cells)
    assert left != right == tip


def test_masks_group_a_surface_although_some_are_wrong():
    cells = np.argwhere(np.ones((40, 16, 1)))
    truth, random = 1 + (cells[:, 0] >= 24), np.random.default_rng(0)
    marks = np.array([truth + view for view in range(7)] + [truth * 0 + 1, 1 + (cells[:, 0] >= 8)])
    groups = clustering.by_masks(
        cells, marks * (random.random(marks.shape) > 0.3), np.zeros((40, 16, 1), bool)
    )
    assert len(np.unique(np.c_[groups, truth], axis=0)) == groups.max() + 1 == 2


def test_one_leaky_mask_does_not_join_a_thing_that_no_other_marks():
    cells = np.argwhere(np.ones((40, 16, 1)))
    is_left = cells[:, 0] < 24
    marks = np.array([is_left] * 11 + [cells[:, 0] >= 0], int)
    groups = clustering.by_masks(cells, marks, np.zeros((40, 16, 1), bool), 0, marks >= 0)
    assert len(np.unique(np.c_[groups, is_left], axis=0)) == groups.max() + 1 == 2


@pytest.mark.parametrize(("width", "views", "groups"), [(4, 4, 1), (4, 1, 2), (24, 4, 2)])
def test_a_small_part_stays_on_if_some_masks_take_it_in(width, views, groups):
    cells = np.argwhere(np.ones((64, 16, 1)))
    apart = 1 + (cells[:, 0] < width)
    marks = np.array([apart * 0 + 1] * views + [apart] * (12 - views))
    assert clustering.by_masks(cells, marks, np.zeros((64, 16, 1), bool)).max() + 1 == groups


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


def test_objects_whose_hulls_overlap_stay_at_rest_in_mujoco(tmp_path):
    leaning = solids.box([0.5, -0.2, 0], [0.55, 0.2, 0.5]).turned("y", 15, (0.55, 0, 0))
    objects = placed(
        solids.ball([0, 0, 0.15], 0.15, 24), solids.box([0.13, -0.2, 0], [0.4, 0.2, 0.3]), leaning
    )
    physics.write(tmp_path / "scene.xml", objects, STAGE)
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 1500)
    assert np.abs(data.qpos - model.qpos0).max() < 0.01


def test_a_box_needs_six_ordered_numbers():
    for box in ((1, 2, 3), (0, 0, 0, 1, -1, 1)):
        with pytest.raises(UserError, match="--box"):
            Settings(box=box)


def ball_on_a_table(gains):
    """Pictures of a speckled ball and table, and their true depths, by a closed form."""
    cameras = Cameras.orbit(np.arange(8) * 15, [35, 45] * 4, 3, 30)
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


def test_stereo_finds_a_ball_whatever_the_exposure():
    pictures, true = ball_on_a_table([0.6, 1.3] * 4)
    found = stereo.with_depths(pictures, np.zeros((0, 3))).depths
    heights = pictures.points(3, true[3], pictures.valid[3])[:, 2].reshape(200, 200)
    assert (found[3] > 0)[heights > 0.1].mean() > 0.7
    assert np.quantile(np.abs(found - true)[found > 0], 0.95) < 0.02


def test_a_sensors_depths_are_kept_unless_no_other_view_has_them():
    pictures, true = ball_on_a_table([0] * 8)
    sensed = true.copy()
    sensed[3, 80:100, 90:110] -= 0.5
    found = stereo.with_depths(
        dataclasses.replace(pictures, depths=sensed), np.zeros((0, 3))
    ).depths
    assert not found[3, 80:100, 90:110].any()
    assert (found == true)[:, 50:150, 50:150].mean() > 0.9


@pytest.mark.parametrize(("width", "is_wall"), [(0.9, True), (0.2, False)])
def test_a_flat_thing_is_a_wall_if_it_goes_on_as_background(width, is_wall):
    blank = photos(Cameras.orbit(np.arange(8) * 5, 20, 3, 40))
    depths, masks = np.zeros_like(blank.depths), np.zeros(blank.depths.shape, np.uint8)
    for view, eye in enumerate(blank.cameras.position):
        rays = blank.points(view, blank.depths[view] + 1, blank.valid[view]) - eye
        depth = -eye[0] / rays[:, 0]  # Of the plane x = 0.
        _, y, z = (eye + depth[:, None] * rays).T
        depths[view].flat, masks[view].flat = (
            depth * (np.abs(y) < width),
            (np.abs(y) < 0.2) & (z > 0),
        )
    found = walls.pieces(dataclasses.replace(blank, depths=depths), masks, 1)
    assert found.tolist() == [False, is_wall]


def test_what_floats_is_dropped_and_what_lies_on_another_is_kept():
    boxes = [([0, 0, 0], [0.2] * 3), ([0, 0, 0.21], [0.2, 0.2, 0.3]), ([0.5] * 3, [0.6] * 3)]
    bodies = [Solid(n, solids.box(*corners), 1.0) for n, corners in enumerate(boxes)]
    assert [each.slot for each in supported(bodies[::-1])] == [1, 0]
