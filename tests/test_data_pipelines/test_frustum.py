import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings, strategies as st
from scipy import ndimage
from skimage import measure

from data_pipelines import Cameras, ShapeSettings, images
from data_pipelines.generators.shapes import generate_shape
from data_pipelines.geometry import frustum
from data_pipelines.shapes import shape

cameras = st.builds(
    Cameras.orbit, st.floats(0, 360), st.floats(-80, 80), st.floats(1, 2), st.floats(40, 60)
)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@given(cameras, st.integers(0, 1000))
def test_each_cell_takes_the_voxel_at_its_centre(camera, seed):
    grid = np.random.default_rng(seed).random((6, 6, 6)) < 0.5
    found = frustum.from_world(grid, camera.vectors()).numpy()
    right, up, back, eye = camera.pose.T
    for index in np.ndindex(6, 6, 6):
        down, across, deep = (np.array(index) + 0.5) / 6 - 0.5
        ray = (across * right - down * up) / camera.intrinsics[0] - back
        place = (eye + (camera.distance + deep) * ray + 0.5) * 6
        if np.abs(place - place.round()).min() > 1e-4:
            assert found[index] == (
                ((place > 0) & (place < 6)).all() and grid[tuple(place.astype(int))]
            )


@pytest.mark.parametrize("index", range(13), ids=shape.CATEGORIES)
def test_a_rendered_silhouette_agrees_with_the_frustum_grid(index):
    made = generate_shape(
        ShapeSettings(views=1, resolutions=(128,), elevation=(5, 50)), "test", index
    )
    drawn = made.images[0, ..., 3] > 127
    outline = frustum.from_world(made.grids[128], made.cameras[0].vectors()).numpy().any(-1)
    assert (drawn & ~outline).sum() <= 0.01 * drawn.sum()
    # Exact voxelization is up to a voxel's diagonal fatter than the surface.
    assert not (outline & ~ndimage.binary_dilation(made.images[0, ..., 3] > 0, iterations=4)).any()
    assert images.flatten(made.images[0]).min() < 250


@settings(max_examples=8)
@given(cameras)
def test_weighted_cells_measure_true_volume(camera):
    x, y, z = np.meshgrid(*[(np.arange(64) + 0.5) / 64 - 0.5] * 3, indexing="ij")
    centre = 0.2 * camera.position / camera.distance
    near, far = (
        np.linalg.norm([x - c[0], y - c[1], z - c[2]], axis=0) < 0.2 for c in (centre, -centre)
    )
    weights = frustum.volume_weights(camera.vectors(), 64).numpy()
    volumes = [
        (frustum.from_world(ball, camera.vectors()).numpy() * weights).sum() for ball in (near, far)
    ]
    assert volumes[0] == pytest.approx(volumes[1], rel=0.03)
    planes = camera.distance - 0.5 + np.arange(65) / 64
    np.testing.assert_allclose(
        weights / weights.sum(), np.diff(planes**3) / np.ptp(planes**3), rtol=1e-3
    )


@pytest.mark.parametrize("size", [32, 96])
def test_the_way_back_to_the_world(size):
    made = generate_shape(ShapeSettings(views=1, resolutions=(size,)), "test", 3)
    camera = made.cameras[0].vectors()
    cells = tf.cast(frustum.from_world(made.grids[size], camera), tf.float32)
    assert iou(frustum.to_world(cells, camera, size).numpy() > 0.5, made.grids[size]) > 0.85


def test_resizing_is_trilinear():
    values = np.random.default_rng(0).random((4, 4, 4), np.float32)
    expected = ndimage.zoom(values, 4, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(frustum.resize(values[None], 16)[0], expected, atol=1e-5)


@pytest.mark.parametrize(("resolution", "block"), [(2, 4), (3, 2), (4, 2), (5, 1), (16, 1)])
def test_a_coarse_cell_takes_the_greatest_of_its_block(resolution, block):
    logits = np.random.default_rng(0).normal(size=(8, 8, 8))
    expected = measure.block_reduce(logits, block, np.max)
    np.testing.assert_array_equal(frustum.coarsened(tf.constant(logits), resolution), expected)
