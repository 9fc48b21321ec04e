import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

from data_pipelines import Cameras
from data_pipelines.cameras import viewpoints
from data_pipelines.cameras.pinhole import RING_DISTANCE


@given(st.floats(-179, 179), st.floats(-89, 89), st.floats(1, 50), st.floats(10, 120))
def test_an_orbiting_camera_is_upright_and_aimed_at_the_origin(azimuth, elevation, distance, fov):
    camera = Cameras.from_vectors(Cameras.orbit(azimuth, elevation, distance, fov).vectors())
    measured = camera.azimuth, camera.elevation, camera.distance, camera.fov
    np.testing.assert_allclose(measured, [azimuth, elevation, distance, fov], atol=1e-3)
    origin, above = camera.project(np.array([[0, 0, 0], [0, 0, 0.3]]))
    np.testing.assert_allclose(origin, [0.5, 0.5, distance], atol=1e-4)
    assert above[0] == pytest.approx(0.5, abs=1e-4)
    assert above[1] < 0.5
    assert np.linalg.det(camera.pose[:, :3]) == pytest.approx(1, abs=1e-5)


def test_projection_by_hand():
    camera = Cameras.orbit(0, 0, 4, 90)
    np.testing.assert_allclose(camera.project(np.array([[2.0, 1, 1]])), [[0.75, 0.25, 2]])
    np.testing.assert_allclose(
        camera.cropped(0.5, 0, 1, 1).project(np.array([[2.0, 1, 1]])), [[0.5, 0.25, 2]]
    )


@given(st.integers(0, 10**6), st.floats(0.01, 100))
def test_normalising_undoes_any_change_of_frame(seed, scale):
    random = np.random.default_rng(seed)
    true = Cameras.orbit(
        random.uniform(0, 100, 9) + np.arange(9) * 20, random.uniform(10, 60, 9), RING_DISTANCE, 50
    )
    found = true.rebased(
        random.normal(size=3), Rotation.random(rng=random).as_matrix(), scale
    ).normalized()
    turned_back = found.turned(true.azimuth[0] - found.azimuth[0])
    np.testing.assert_allclose(turned_back.pose, true.pose, atol=0.05)


def test_encodings():
    camera = Cameras.orbit(90, 30, 2, 50)
    np.testing.assert_allclose(viewpoints.encode(camera, "appendix"), [0, 1, 2], atol=1e-6)
    np.testing.assert_allclose(viewpoints.encode(camera, "authors"), [-1, 1, 0], atol=1e-6)
    half = 3**0.5 / 2
    expected = [0, 2 * half, 1, 0, -half, -0.5, 0, -0.5, half]
    np.testing.assert_allclose(viewpoints.encode(camera, "pose"), expected, atol=1e-6)
    assert viewpoints.on_one_ring(Cameras.orbit([0, 77, 200], 20, 10, 50))
    assert not viewpoints.on_one_ring(Cameras.orbit([0, 77], [20, 25], 10, 50))
    assert not viewpoints.on_one_ring(Cameras.orbit([0, 77], 20, [10, 11], 50))


def test_far_cameras_are_described_with_the_training_range():
    ranges = Cameras.orbit(0, [25, 30], 1.2, 49).ranges()
    assert Cameras.orbit(0, 32, 1.25, 50).outside(ranges) == []
    assert Cameras.orbit(0, 60, 1.2, 49).outside(ranges) == ["elevation 60 (trained on 25 to 30)"]
