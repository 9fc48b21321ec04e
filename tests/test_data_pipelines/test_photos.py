"""The endless training photos."""

import contextlib

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings, strategies as st
from scipy import ndimage

from data_pipelines import Cameras, ShapeSettings, cutouts, voxelize
from data_pipelines.generators import endless, photos
from data_pipelines.generators.categories import MAKERS, draw_shape
from data_pipelines.geometry import frustum, mesh, solids
from data_pipelines.records.endless_examples import EndlessExamples
from data_pipelines.rendering import shading
from data_pipelines.shapes.conversion import find_shapes


@pytest.mark.parametrize("category", list(MAKERS)[13:])
def test_everyday_shapes_are_whole(category):
    in_one_piece = 0
    for seed in range(12):
        whole = mesh.join(draw_shape(category, np.random.default_rng(seed)))
        grid = voxelize(whole.vertices, whole.faces, 32)
        in_one_piece += ndimage.label(grid, np.ones((3, 3, 3)))[1] == 1
    assert in_one_piece >= 11


def test_cups_are_hollow():
    for seed in range(8):
        whole = mesh.join(draw_shape("cup", np.random.default_rng(seed)))
        grid = voxelize(whole.vertices, whole.faces, 64)
        rim = np.flatnonzero(grid.any((0, 1)))[-1]
        assert not grid[32, 32, rim - 6 :].any()


@settings(max_examples=8)
@given(st.floats(0, 360), st.floats(-8, 70), st.floats(-10, 10))
def test_frustum_cells_are_those_of_tensorflow(azimuth, elevation, roll):
    grid = ndimage.zoom(np.random.default_rng(0).random((4, 4, 4)) > 0.5, 4, order=0)
    camera = Cameras.orbit(azimuth, elevation, 1.7, 35).rolled(roll)
    assert camera.roll == pytest.approx(roll, abs=1e-6)
    expected = frustum.from_world(grid, camera.vectors()).numpy()
    assert (endless.frustum_cells(grid, camera) != expected).mean() < 0.002


def test_a_photo_shows_its_grid_and_is_framed_as_a_users_is():
    overlaps, sides = [], []
    for number in range(25):
        for photo in photos.PhotoRecipe(64, views=1).examples(number):
            mask = photo.image[..., 3] > 100
            coarse, shadow = mask.reshape(64, 2, 64, 2).all((1, 3)), photo.occupancy.any(-1)
            overlaps.append(min(shadow[coarse].mean(), 1.6 * mask.mean() / shadow.mean()))
            sides.append(cutouts.side_for(np.ptp(np.argwhere(mask), axis=0) + 1))
    assert np.quantile(overlaps, 0.15) > 0.95
    assert np.median(sides) == pytest.approx(128, abs=5)


def test_the_studio_sees_a_balls_normals_and_a_roofs_shadow():
    ball, roof = solids.ball([0, 0, -0.2], 0.25, 32), solids.box([-0.4, -0.4, 0.2], [0.4, 0.4, 0.3])
    seen = shading.Renderer([ball]).g_buffer(Cameras.orbit(20, 30, 2, 40), 64)
    assert np.quantile(np.abs(seen.normals - (seen.points - [0, 0, -0.2]) / 0.25), 0.99) < 0.05
    noon = np.float32([[0, 0, 1]])
    for parts, expected in (([ball], np.maximum(seen.normals[:, 2], 0)), ([ball, roof], 0)):
        whole = mesh.join(parts)
        light = shading.irradiance(
            seen.points, seen.normals, voxelize(whole.vertices, whole.faces, 48), noon
        )
        assert np.mean(np.abs(light[:, 0] - expected)) < 0.03


def test_artists_meshes_are_mixed_in_and_a_bad_one_is_skipped(tmp_path, caplog):
    trimesh.creation.cone(1, 2).export(tmp_path / "cone.ply")
    (tmp_path / "bad.obj").write_text("f 1 2 3")
    recipe = photos.PhotoRecipe(8, views=1, artists=find_shapes(tmp_path, ShapeSettings()))
    assert "artist" in {recipe.examples(number)[0].category for number in range(40)}
    assert "bad.obj" in caplog.text


def test_an_example_depends_only_on_its_ordinal_and_comes_again_mirrored():
    recipe = photos.PhotoRecipe(16, seed=3)
    with contextlib.closing(EndlessExamples(recipe, workers=1)) as examples:
        first, again = (examples._load(0, 5 + 128 * turn) for turn in (1, 4))
    np.testing.assert_array_equal(first["occupancy"], recipe.examples(5)[1].occupancy)
    np.testing.assert_array_equal(again["occupancy"], first["occupancy"][:, ::-1])
    np.testing.assert_array_equal(again["image"], first["image"][:, ::-1, ::-1])
    np.testing.assert_array_equal(again["angles"], first["angles"] * [1, 1, -1])
