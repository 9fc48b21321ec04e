import dataclasses
import itertools
import json

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull, distance

from data_pipelines import Cameras, SceneSettings, ShapeRecords, ShapeSettings, open_scenes
from data_pipelines.generators import figurines
from data_pipelines.generators.layouts import pool
from data_pipelines.generators.scenes import generate_scene
from data_pipelines.generators.settings import SCENE_PRESETS
from data_pipelines.generators.shapes import generate_shape
from data_pipelines.geometry import solids
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.shading import Lights, Renderer
from data_pipelines.shapes import shape

SMALL = SceneSettings(size=32, views=4, samples=16)


def test_a_record_is_its_scene_without_loss_and_the_seed_decides_it(scenes):
    stored, again = open_scenes(scenes, "test").read(1), generate_scene(SMALL, "test", 1)
    np.testing.assert_array_equal(stored.images, again.images)
    np.testing.assert_array_equal(stored.masks, again.masks)
    np.testing.assert_allclose(stored.cameras.pose, again.cameras.pose, atol=1e-6)
    assert stored.objects == again.objects
    assert generate_scene(dataclasses.replace(SMALL, seed=1), "test", 1).objects != again.objects
    assert open_scenes(scenes, "train").read(1).objects != again.objects


def test_scenes_follow_the_recipe(scenes):
    for scene in open_scenes(scenes):
        assert 3 <= len(scene.objects) <= 6
        assert set(np.unique(scene.masks)) == set(range(len(scene.objects) + 1))
        np.testing.assert_allclose(scene.cameras.position[:, 2], 3.5076, atol=1e-4)
        np.testing.assert_allclose(np.hypot(*scene.cameras.position[:, :2].T), 9.915, atol=1e-4)
        footprints = []
        for each in scene.objects:
            assert max(abs(each["x"]), abs(each["y"])) <= 3
            part = (
                figurines.figurine(each["shape"]).scaled(each["size"]).turned("z", each["rotation"])
            )
            assert np.ptp(part.vertices[:, 2]) == pytest.approx(2 * each["size"])
            flat = part.vertices[:, :2] + [each["x"], each["y"]]
            footprints.append(flat[ConvexHull(flat).vertices])
        for one, other in itertools.combinations(footprints, 2):
            assert distance.cdist(one, other).min() >= 0.075


def test_an_everyday_objects_mask_lies_round_its_place():
    settings = dataclasses.replace(SCENE_PRESETS["everyday"], views=3, min_objects=1, max_objects=1)
    balls = dataclasses.replace(settings, shapes=("fruit",))
    first, second = (generate_scene(balls, "train", index) for index in (0, 1))
    assert (
        np.abs(np.median(first.images, (0, 1, 2)) - np.median(second.images, (0, 1, 2))).max() > 9
    )
    assert first.cameras.fov[0] != second.cameras.fov[0]
    np.testing.assert_array_equal(generate_scene(balls, "train", 0).images, first.images)
    for scene in (first, second):
        (thing,) = scene.objects
        column = np.array([[thing["x"], thing["y"], z] for z in np.linspace(-1.5, 2, 50)])
        for mask, places in zip(scene.masks, scene.cameras.project(column), strict=True):
            middle = (np.argwhere(mask).mean(0)[::-1] + 0.5) / 64
            assert np.linalg.norm(places[:, :2] - middle, axis=1).min() < 0.03


def test_pools_of_light_change_the_shading_slowly_and_leave_the_scene_alone():
    settings = dataclasses.replace(SCENE_PRESETS["everyday"], views=1)
    even = generate_scene(settings, "train", 0)
    pooled = generate_scene(dataclasses.replace(settings, light_pools=1.0), "train", 0)
    np.testing.assert_array_equal(pooled.masks, even.masks)
    gain = np.log(pooled.images[0].sum(-1) / even.images[0].sum(-1))
    assert np.ptp(gain) > 0.1
    assert np.median(np.abs(np.diff(gain))) < 0.01


@pytest.mark.parametrize("index", range(5))
def test_each_tetromino_covers_four_cells_in_its_own_colour(index):
    scene = generate_scene(SCENE_PRESETS["tetrominoes"], "train", index)
    assert np.bincount(scene.masks.ravel())[1:].tolist() == [100, 100, 100]
    assert np.median(scene.images[scene.masks == 0]) == 0
    for number, piece in enumerate(scene.objects, 1):
        has_red = np.median(scene.images[scene.masks == number][:, 0]) > 128
        assert has_red == (piece["color"] in ("red", "yellow", "magenta"))


def test_the_unseen_everyday_kinds_are_not_trained_on():
    seen, unseen = (set(SCENE_PRESETS[name].shapes) for name in ("everyday", "unseen-everyday"))
    assert unseen and not seen & unseen


def test_masks_name_the_object_that_the_camera_sees(scenes):
    for scene in open_scenes(scenes):
        centres = np.array([[each["x"], each["y"], each["size"]] for each in scene.objects])
        for mask, places in zip(scene.masks, scene.cameras.project(centres), strict=True):
            for number, (x, y, depth) in enumerate(places, 1):
                if 0 < x < 1 and 0 < y < 1:
                    seen = mask[int(y * 32), int(x * 32)]
                    assert seen == number or (seen and places[seen - 1, 2] < depth + 1)


def test_the_ground_has_the_published_greys_and_little_noise(scenes):
    pictures = np.concatenate([scene.images for scene in open_scenes(scenes)])
    assert np.median(pictures[:, 0]) == pytest.approx(122, abs=6)
    assert 150 < np.median(pictures[:, -1]) < 185
    assert 0 < json.loads((scenes / "dataset.json").read_text())["render_noise_rmse"] < 0.04


@pytest.mark.parametrize(
    ("part", "volume"),
    [
        (solids.box([0, 0, 0], [1, 2, 3]), 6),
        (solids.ball([1, 1, 1], 1, sides=64), 4 * np.pi / 3),
        (solids.lathe([(1, 0), (0.5, 3)], 64), np.pi * 1.75),
        (solids.tube([(0, 0, 0), (3, 4, 0)], 0.5, 64), np.pi * 1.25),
    ],
)
def test_solids_are_closed_and_have_their_volume(part, volume):
    surface = trimesh.Trimesh(part.vertices, part.faces, process=False)
    assert surface.is_watertight
    assert surface.volume == pytest.approx(volume, rel=0.01)


def test_the_rasterizer_shows_the_nearest_face_with_its_texture_upright():
    corners = np.array([(0, -1, -1), (0, 1, -1), (0, 1, 1), (0, -1, 1)]) / 4
    texture = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]], np.uint8)
    faces, uv = np.array([[0, 1, 2], [0, 2, 3]]), corners[:, 1:] * 2 + 0.5
    front = Part(corners, faces, np.ones(3), uv, texture)
    behind = Part(corners * 3 - [1, 0, 0], faces[:, ::-1], np.full(3, 0.2))
    flat = Lights(np.eye(3)[:1], np.zeros((1, 3)), ambient=1.0)
    picture = Renderer([behind, front]).picture(Cameras.orbit(0, 0, 1, 90), 16, flat)
    expected = np.zeros((16, 16, 4), np.uint8)
    expected[5:11, 5:11] = 51, 51, 51, 255
    expected[6:10, 6:10, :3] = texture.repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(picture, expected)


def test_shapes_vary_so_much_that_a_categorys_mean_is_a_poor_guess():
    settings, scores = ShapeSettings(views=1, resolutions=(32,)), []
    for category in range(13):
        made = [generate_shape(settings, "train", category + 13 * n) for n in range(24)]
        grids = np.array([each.grids[32] for each in made])
        assert len({grid.tobytes() for grid in grids}) >= 22  # Plain slabs can agree at 32³.
        mean = grids[:12].mean(0) > 0.4
        scores.append(np.mean([(g & mean).sum() / (g | mean).sum() for g in grids[12:]]))
    assert np.mean(scores) < 0.5


def test_assemblies_stand_in_for_training_shapes_only():
    settings = ShapeSettings(views=1, resolutions=(16,), assemblies=1.0)
    made = [generate_shape(settings, "train", index) for index in range(40)]
    assert all(each.category == "assembly" and each.grids[16].any() for each in made)
    assert generate_shape(settings, "test", 0).category == "plane"


@pytest.mark.parametrize("preset", ["cle-aug", "black-aug", "unseen-shape", "shep7"])
def test_the_other_scene_presets_draw_from_their_pools(preset):
    settings = dataclasses.replace(SCENE_PRESETS[preset], size=32, views=2, samples=16)
    scene = generate_scene(settings, "test", 0)
    assert {each["shape"] for each in scene.objects} <= set(settings.shapes)
    assert {each["color"] for each in scene.objects} <= set(settings.colors)
    assert set(np.unique(scene.masks)) <= set(range(len(scene.objects) + 1))
    if preset == "shep7":
        centres = [[each[axis] for axis in "xyz"] for each in scene.objects]
        np.testing.assert_allclose(
            np.linalg.norm(np.diff(centres, axis=0), axis=1), [1.4] * 6, 1e-3
        )
        assert distance.pdist(centres).min() > 1.39


def test_a_users_mesh_joins_the_pool_and_stands_on_the_ground(tmp_path):
    trimesh.creation.box([10, 30, 10]).export(tmp_path / "post.stl")
    (post,) = pool(SceneSettings(shapes=(), meshes=str(tmp_path))).values()
    width, depth, height = np.ptp(post.vertices, axis=0)
    np.testing.assert_allclose(
        [post.vertices[:, 2].min(), width, 3 * depth], [0, depth, height], atol=1e-6
    )


def test_a_mesh_that_faces_inwards_is_lit_like_one_that_faces_outwards(tmp_path):
    ball, means = trimesh.creation.icosphere(2), []
    for name, faces in {"out": ball.faces, "in": ball.faces[:, ::-1]}.items():
        (tmp_path / name).mkdir()
        trimesh.Trimesh(ball.vertices, faces).export(tmp_path / name / "ball.stl")
        settings = SceneSettings(
            shapes=(), meshes=str(tmp_path / name), size=32, views=1, samples=16
        )
        scene = generate_scene(settings, "train", 0)
        means.append(scene.images[scene.masks > 0].mean(0))
    np.testing.assert_allclose(*means, atol=5)


def test_shape_records_round_trip_and_splits_differ(shapes):
    settings = ShapeSettings(views=2, resolutions=(16, 64))
    stored, again = (
        ShapeRecords(shapes, "test").read(2, resolutions=(16, 64)),
        generate_shape(settings, "test", 2),
    )
    np.testing.assert_array_equal(stored.images, again.images)
    for size in (16, 64):
        np.testing.assert_array_equal(stored.grids[size], again.grids[size])
    assert ((stored.cameras.elevation > 25) & (stored.cameras.elevation < 30)).all()
    train = ShapeRecords(shapes)
    assert tuple(train.read(i).category for i in range(13)) == shape.CATEGORIES
    assert (train.read(2, resolutions=[64]).grids[64] != stored.grids[64]).any()


@pytest.mark.parametrize("index", range(3))
def test_pastel_objects_are_darker_than_the_table_and_its_shadows(index):
    scene = generate_scene(SCENE_PRESETS["pastel"], "train", index)
    grey = scene.images.mean(-1)
    assert np.median(grey[scene.masks > 0]) < np.quantile(grey[scene.masks == 0], 0.05)
