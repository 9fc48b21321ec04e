"""The light on the ground, which is measured without any training."""

import numpy as np
import pytest
import tensorflow as tf

from data_pipelines import Cameras
from mulmon_tf import ModelConfig, MulMON, Observer, object_positions
from mulmon_tf.parts.interfaces import Pixels
from mulmon_tf.parts.sprites import ground_light, placed_slots as placed

CAMERAS = Cameras.orbit([0, 120, 240, 60], 45, 10, 50)


def ground(camera, size=32):
    """Where each pixel's ray meets z = 0."""
    centres = (np.stack(np.meshgrid(range(size), range(size)), -1) + 0.5) / size - 0.5
    local = np.dstack([centres / camera.intrinsics[:2] * [1, -1], -np.ones((size, size))])
    rays = local @ camera.pose[:, :3].T
    return camera.position - camera.position[2] / rays[..., 2:] * rays


def picture(camera):
    """An empty brown table under one spotlight."""
    squares = np.square(ground(camera) - [2, 1, 0]).sum(-1, keepdims=True)
    return np.uint8((0.6 + 0.25 * np.exp(-squares / 80)) * [230, 190, 150])


def test_a_place_on_the_ground_has_the_same_light_from_every_side():
    latent = np.random.default_rng(0).normal(0, 1, (1, 1, 32)).astype(np.float32)
    points = np.array([[0, 0, 0], [3, 1, 0], [-2, 2.5, 0], [1, -3, 0]])
    found = []
    for vector, places in zip(CAMERAS.vectors(), CAMERAS.project(points), strict=True):
        columns, rows = tf.constant(places[None, :, :2].T.transpose(0, 2, 1), tf.float32)
        view = placed.KnownLens(5.0)(vector[None])
        found.append(np.diag(ground_light.gain(latent, view, Pixels(rows, columns))[0, 0, 0]))
    assert np.ptp(found, 0).max() < 0.2 * np.ptp(found[0])


@pytest.fixture(scope="module")
def blank():
    known = {"viewpoint_encoding": "camera", "viewpoint_size": 16, "scene_radius": 5}
    return Observer(
        MulMON(ModelConfig("fused", 3, 32, 3, image_size=32, ground_light=True, **known))
    )


def test_a_spotlight_is_predicted_in_a_new_view_and_starts_no_object(blank):
    observer = blank.copy()
    for view in range(3):
        observer.observe(picture(CAMERAS[view]), CAMERAS[view])
    truth = picture(CAMERAS[3]) / 255
    error = np.std(observer.predict(CAMERAS[3]).image - truth, (0, 1))
    assert (error < 0.5 * truth.std((0, 1))).all()
    assert not object_positions(observer)


def test_a_dark_object_does_not_pass_for_shade(blank):
    image = np.full((32, 32, 3), 170, np.uint8)
    image[12:20, 12:20] = 60
    observer = blank.copy()
    observer.observe(image, CAMERAS[0])
    view = placed.KnownLens(5.0)(CAMERAS.vectors()[:1])
    light = ground_light.gain(observer.mean[None, :1], view, Pixels.all(32)).numpy()
    assert light.min() > 0.85 * light.max()
