"""The voxelizer against exact clipping, which shares no step with its separating axes."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays

from data_pipelines import voxelize
from data_pipelines.formats import meshes
from data_pipelines.geometry import mesh, solids, surfaces
from data_pipelines.geometry.voxels import fill_inside
from run_harness import UserError


def touches(triangle, index, size):
    """Whether anything is left of a triangle once it is clipped to a voxel's six planes."""
    polygon = triangle
    for axis, side in itertools.product(range(3), (0, 1)):
        plane = Fraction(index[axis] + side, size) - Fraction(1, 2)
        depths = [(plane - point[axis]) * (1 if side else -1) for point in polygon]
        clipped = []
        for i, (point, depth) in enumerate(zip(polygon, depths, strict=True)):
            before, depth_before = polygon[i - 1], depths[i - 1]
            if depth * depth_before < 0:
                share = depth_before / (depth_before - depth)
                clipped.append([a + share * (b - a) for a, b in zip(before, point, strict=True)])
            if depth >= 0:
                clipped.append(point)
        polygon = clipped
    return bool(polygon)


# Coarse lattices put corners, edges and whole faces on voxel boundaries, and make faces degenerate.
@settings(max_examples=150)
@given(st.data(), st.integers(1, 6), st.sampled_from([2, 4, 6, 12, 997]))
def test_surface_equals_brute_force(data, size, lattice):
    reach = 2 * lattice // 3
    points = data.draw(arrays(int, (3, 3), elements=st.integers(-reach, reach), fill=st.nothing()))
    exact = [[Fraction(int(value), lattice) for value in point] for point in points]
    expected = [touches(exact, index, size) for index in np.ndindex(size, size, size)]
    assert voxelize(points / lattice, [[0, 1, 2]], size, fill=False).ravel().tolist() == expected


@given(st.integers(0, 10**6), st.tuples(*[st.integers(1, 7)] * 3), st.floats(0.1, 0.8))
def test_fill_equals_its_definition(seed, shape, density):
    grid = np.random.default_rng(seed).random(shape) < density
    expected = np.zeros(shape, bool)
    for x, y, z in np.ndindex(shape):
        rays = (
            grid[:x, y, z],
            grid[x:, y, z],
            grid[x, :y, z],
            grid[x, y:, z],
            grid[x, y, :z],
            grid[x, y, z:],
        )
        expected[x, y, z] = grid[x, y, z] or all(ray.any() for ray in rays)
    np.testing.assert_array_equal(fill_inside(grid), expected)


@given(st.integers(0, 10**6))
def test_a_mesh_is_the_union_of_its_faces_however_they_are_listed(seed):
    random = np.random.default_rng(seed)
    vertices, faces = random.uniform(-0.5, 0.5, (40, 3)), random.integers(40, size=(90, 3))
    each = np.any([voxelize(vertices, [face], 24, fill=False) for face in faces], 0)
    doubled = np.vstack([faces[::-1], faces[:, ::-1]])
    np.testing.assert_array_equal(voxelize(vertices, doubled, 24, fill=False), each)


def test_a_box_on_voxel_boundaries_marks_both_sides():
    box, expected = solids.box([-0.25] * 3, [0.25, 0.25, 0]), np.zeros((8, 8, 8), bool)
    expected[1:7, 1:7, 1:5] = True
    np.testing.assert_array_equal(voxelize(box.vertices, box.faces, 8), expected)


def test_a_hole_empties_only_the_voxels_that_see_it():
    box = solids.box([-0.4] * 3, [0.4] * 3)
    surface = voxelize(box.vertices, box.faces, 16, fill=False)
    surface[8, 8, 14] = False
    assert fill_inside(surface).sum() == 14**3 - 13


def test_a_ball_at_the_greatest_resolution_has_its_volume():
    ball = trimesh.creation.icosphere(4, 0.4)
    assert voxelize(ball.vertices, ball.faces, 512).mean() == pytest.approx(ball.volume, rel=0.015)


@pytest.mark.parametrize(
    ("vertices", "faces", "size", "cause"),
    [
        (np.eye(3), [[0, 1, 3]], 8, "missing"),
        (np.eye(3) * np.nan, [[0, 1, 2]], 8, "finite"),
        (np.eye(3), [[0, 1, 2]], 513, "512"),
        (np.eye(3), [[0, 1, 2, 0]], 8, "Faces"),
    ],
)
def test_bad_meshes_are_refused(vertices, faces, size, cause):
    with pytest.raises(UserError, match=cause):
        voxelize(vertices, faces, size)


@given(st.integers(0, 10**6), st.booleans())
def test_extracted_surfaces_are_closed_and_face_outwards(seed, binary):
    values = np.random.default_rng(seed).random((7, 7, 7))
    part = surfaces.extract(values > 0.5 if binary else values.round(1))
    surface = trimesh.Trimesh(part.vertices, part.faces)
    assert surface.is_watertight
    assert surface.volume > 0


@pytest.mark.parametrize("up", ["x", "y", "z", "-y", "-z"])
def test_turning_a_grid_is_turning_its_mesh(up):
    part, rotation = (
        solids.tube([(-0.31, 0.02, 0.1), (0.2, 0.33, 0.37)], 0.06),
        surfaces.to_z_up(up),
    )
    turned = part.mapped(rotation)
    grid = surfaces.turn_grid(voxelize(part.vertices, part.faces, 12), rotation)
    np.testing.assert_array_equal(grid, voxelize(turned.vertices, turned.faces, 12))
    assert np.linalg.det(rotation) == 1
    assert rotation[2, "xyz".index(up[-1])] == (-1 if "-" in up else 1)


@pytest.mark.parametrize("ending", ["npy", "binvox", "h5", "obj", "ply", "stl", "glb"])
def test_the_command_writes_each_format_in_the_meshs_own_axes(command, tmp_path, ending):
    import h5py

    from data_pipelines.formats import binvox

    trimesh.creation.box([600, 300, 200]).apply_translation([5, 5, 900]).export(tmp_path / "a.stl")
    out = tmp_path / f"grid.{ending}"
    command("data-pipelines", "voxelize", tmp_path / "a.stl", "--resolution=16", f"--out={out}")
    expected = np.zeros((16, 16, 16), bool)
    expected[1:15, 4:12, 5:11] = True  # The half-sides are 3/7, 1.5/7 and 1/7.
    readers = {
        "npy": np.load,
        "binvox": lambda p: binvox.read(p).grid,
        "h5": lambda p: h5py.File(p)["voxels"][()],
    }
    if ending in readers:
        np.testing.assert_array_equal(readers[ending](out), expected, strict=True)
    else:
        low, high = mesh.bounds(meshes.read(out))
        np.testing.assert_allclose([-low, high], np.array([[7, 4, 3]] * 2) / 16, atol=1e-3)
    command(
        "data-pipelines", "voxelize", tmp_path / "a.stl", f"--out={out}", fails="already exists"
    )
