import numpy as np
from hypothesis import given, strategies as st

from data_pipelines import Cameras
from data_pipelines.rendering import shading


@given(st.integers(0, 10**6))
def test_depths_and_interpolated_points_are_those_of_ray_casting(seed):
    corners, size = np.random.default_rng(seed).uniform(-0.6, 0.6, (5, 3, 3)), 9
    camera = Cameras.orbit(seed % 360, 25, 1.5, 50)
    places = (np.stack(np.meshgrid(range(size), range(size)), -1) + 0.5) / size - 0.5
    local = np.dstack([places / camera.intrinsics[:2] * [1, -1], -np.ones((size, size))])
    rays, depths = local @ camera.pose[:, :3].T, np.full((size, size), np.inf)
    for (a, b, c), pixel in ((face, pixel) for face in corners for pixel in np.ndindex(size, size)):
        u, v, depth = np.linalg.solve(np.c_[b - a, c - a, -rays[pixel]], camera.position - a)
        if min(u, v, 1 - u - v) >= 0:
            depths[pixel] = min(depths[pixel], depth)

    seen = shading.fragments(corners.reshape(-1, 3), np.arange(15).reshape(5, 3), camera, size)
    np.testing.assert_allclose(seen.depths, depths, rtol=1e-5)
    points = camera.position + rays[seen.mask] * depths[seen.mask, None]
    for values in (corners, corners.reshape(-1, 3)):
        np.testing.assert_allclose(seen.interpolate(values)[seen.mask], points, atol=1e-5)
