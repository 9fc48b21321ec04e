"""From a field to a mesh: closed, in one piece, standing, coloured and measured."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings, strategies as st
from scipy import ndimage

from data_pipelines import Cameras
from data_pipelines.formats import colored_meshes, meshes
from data_pipelines.geometry import coloring, distances, meshing, pieces, solids, standing
from data_pipelines.geometry.fields import Field, Frustum
from data_pipelines.rendering import shading
from data_pipelines.rendering.shading import Renderer

LATTICE = Field.empty([-0.5] * 3, [0.5] * 3, 1 / 48)
POINTS = LATTICE.points(np.moveaxis(np.indices(LATTICE.values.shape), 0, -1))
UP = np.array([0, 0, 1.0])


def ball(centre, radius):
    return 100 * (radius - np.linalg.norm(POINTS - centre, axis=-1))


def box(low, high):
    return 100 * np.minimum(POINTS - low, high - POINTS).min(-1)


def union(*values):
    return LATTICE.holding(np.max(values, 0))


def solid(part):
    return trimesh.Trimesh(part.vertices, part.faces)


def test_a_frustum_grid_and_a_lattice_agree_on_a_linear_function():
    place = Frustum.round_origin(Cameras.orbit(40, 25, 2, 40).rolled(10))
    field = LATTICE.holding(POINTS @ [3, -2, 1])
    grid = place.sample(field, 32)
    row, column, cell = 12, 19, 15
    point = np.linalg.solve(
        place.camera.pose[:, :3].T,
        np.array([column + 0.5 - 16, 16 - row - 0.5, -32 * place.camera.intrinsics[0]])
        / (32 * place.camera.intrinsics[0])
        * (1.5 + (cell + 0.5) / 32),
    )
    assert grid[row, column, cell] == pytest.approx(
        (point + place.camera.position) @ [3, -2, 1], 1e-4
    )
    middle = np.linalg.norm(POINTS, axis=-1) < 0.3
    np.testing.assert_allclose(
        place.onto(LATTICE, grid).values[middle], field.values[middle], atol=0.01
    )


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_any_field_becomes_one_closed_piece(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(24,) * 3), 1.2)
    field = Field((4 * (noise / noise.std() - 1)).astype(np.float32), np.zeros(3), 0.1)
    mended = pieces.one_piece(field)
    assert ndimage.label(mended.field.values > 0)[1] == 1
    assert mended.joined + mended.dropped == ndimage.label(field.values > 0)[1] - 1
    surface = solid(meshing.smoothed(meshing.surface(mended.field)))
    assert (surface.is_watertight, surface.body_count, surface.volume > 0) == (True, 1, True)


def test_a_loose_leg_is_joined_a_speck_dropped_and_a_void_filled():
    top = np.minimum(box([-0.3, -0.3, 0.1], [0.3, 0.3, 0.4]), -ball([0, 0, 0.25], 0.07))
    field = union(top, box([0, 0, -0.4], [0.03, 0.03, 0]), ball([-0.4, -0.4, -0.4], 0.02))
    mended = pieces.one_piece(field)
    assert (mended.joined, mended.dropped) == (1, 1)
    inside = mended.field.at(np.array([[0.015, 0.015, -0.35], [0, 0, 0.25], [-0.4] * 3])) > 0
    assert inside.tolist() == [True, True, False]


def test_a_table_with_uneven_legs_is_cut_to_stand_on_four():
    corners = [(-0.3, -0.3, -0.4), (0.25, -0.3, -0.4), (-0.3, 0.25, -0.37), (0.25, 0.25, -0.37)]
    legs = [box([x, y, z], [x + 0.06, y + 0.06, 0.2]) for x, y, z in corners]
    field, stands = standing.stood(union(box([-0.3, -0.3, 0.15], [0.31, 0.31, 0.25]), *legs))
    rough = meshing.surface(field)
    table = solid(standing.with_flat_sole(meshing.smoothed(rough), rough))
    feet = table.vertices[table.vertices[:, 2] < table.bounds[0, 2] + 1e-6]
    assert stands
    assert len(np.unique(feet[:, :2] > 0, axis=0)) == 4
    assert standing.tipping_angle(feet, table.center_mass) > 20


def test_a_shape_that_would_fall_is_given_no_stilts():
    overhang = box([-0.3, -0.1, -0.25], [0.35, 0.1, 0.1])
    field = union(overhang, box([-0.3, -0.1, -0.4], [-0.2, 0.1, 0]))
    after, stands = standing.stood(field)
    assert not stands
    np.testing.assert_array_equal(after.values, field.values)


def test_the_tipping_angle_of_a_block():
    feet = np.array([[-1, -2, 0], [1, -2, 0], [1, 2, 0], [-1, 2, 0.0]])
    assert standing.tipping_angle(feet, np.array([0, 0, 1])) == pytest.approx(45)
    assert standing.tipping_angle(feet, np.array([2, 0, 1])) == pytest.approx(-45)


def test_deflating_shrinks_a_ball_and_spares_a_sheet():
    field = union(ball(0, 0.3))
    radii = np.linalg.norm(meshing.deflated(meshing.surface(field), field, 0.02).vertices, axis=1)
    np.testing.assert_allclose(radii, 0.28, atol=0.002)
    field = union(box([-0.3, -0.3, -0.012], [0.3, 0.3, 0.012]))
    assert solid(meshing.deflated(meshing.surface(field), field, 0.02)).volume > 0.006


@pytest.mark.parametrize("budget", [60, 500, 3000])
def test_a_ring_stays_closed_within_a_triangle_budget(budget):
    ring = 100 * (0.12 - np.hypot(np.hypot(POINTS[..., 0], POINTS[..., 1]) - 0.3, POINTS[..., 2]))
    light = solid(meshing.simplified(meshing.smoothed(meshing.surface(union(ring))), budget))
    assert 0.6 * budget < len(light.faces) <= budget
    assert (light.is_watertight, light.euler_number) == (True, 0)
    assert light.volume == pytest.approx(2 * np.pi**2 * 0.3 * 0.12**2, rel=0.05 + 25 / budget)


def test_the_hull_is_convex_small_and_holds_the_mesh():
    part = meshing.surface(union(ball([0.1, 0, 0], 0.3), box([-0.45, -0.1, -0.1], [0, 0.1, 0.1])))
    hull = solid(meshing.collision_hull(part))
    assert (hull.is_watertight, len(hull.faces) < 600) == (True, True)
    assert hull.volume == pytest.approx(hull.convex_hull.volume)
    assert 1 <= hull.volume / solid(part).convex_hull.volume < 1.15
    np.testing.assert_allclose(hull.bounds, solid(part).bounds, atol=1e-5)


def test_colours_come_from_the_photo_and_go_round_at_their_height():
    camera, part = Cameras.orbit(0, 5, 2, 30), meshing.surface(union(ball(0, 0.4)))
    upper = part.vertices[part.faces, 2:] > 0
    photo = Renderer([part.painted(np.where(upper, [1, 0, 0], [0, 0, 1]))]).picture(camera, 128)
    colors = coloring.vertex_colors(part, [photo], [camera], UP)
    clear = np.abs(part.vertices[:, 2]) > 0.1
    np.testing.assert_array_equal((colors[:, 0] > colors[:, 2])[clear], part.vertices[clear, 2] > 0)


def test_the_preview_draws_the_rasterizers_outline_and_a_balls_depth():
    camera, part = Cameras.orbit(30, 20, 2, 30), meshing.surface(union(ball(0, 0.4)))
    depths = shading.fragments(part.vertices, part.faces, camera, 64, cull=True).depths
    assert (
        np.isfinite(depths) != (Renderer([part]).picture(camera, 64)[..., 3] > 127)
    ).mean() < 0.01
    assert depths.min() == pytest.approx(1.6, abs=0.003)


def test_scores_of_concentric_balls_and_of_half_a_shape():
    inner, outer = (solids.ball([0] * 3, radius, 96) for radius in (0.2, 0.23))
    assert distances.compare(inner, outer, count=8000) == pytest.approx((0, 0.03), abs=1e-3)
    assert distances.compare(inner, outer, 0.04, 8000).f_score == 1
    assert distances.compare_shapes(inner, outer.moved([1, 2, 3]), 20_000).f_score == 1
    both = meshing.surface(union(ball(0.25, 0.2), ball(-0.25, 0.2)), every_piece=True)
    one = meshing.surface(union(ball(0.25, 0.2)))
    assert distances.compare(one, both, count=8000).f_score == pytest.approx(2 / 3, abs=0.02)


@pytest.mark.parametrize("ending", ["obj", "ply", "glb"])
def test_a_coloured_mesh_is_read_back_closed_with_its_colours(ending, tmp_path):
    part = meshing.surface(union(ball(0, 0.2)))
    colors, path = 0.6 + 1.5 * part.vertices, tmp_path / f"my ball #1.{ending}"
    colored_meshes.write(path, part, colors, "a note")
    assert trimesh.load_mesh(path).is_watertight
    (read,) = meshes.read(path)
    np.testing.assert_allclose(read.color, 0.6 + 1.5 * read.vertices[read.faces], atol=0.015)
    assert {"obj": b"\nvn ", "ply": b"property float nx", "glb": b'"NORMAL"'}[
        ending
    ] in path.read_bytes()
