"""The geometry of the `quick` variant, which holds before any training."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from hypothesis import given, strategies as st

from data_pipelines import Cameras
from mulmon_tf import ModelConfig, MulMON, Observer
from mulmon_tf.parts.interfaces import Decoded
from mulmon_tf.parts.likelihoods import PixelMixture
from mulmon_tf.parts.sprites import placed_slots as placed
from mulmon_tf.parts.sprites.running_gaussian import RunningGaussian


@pytest.fixture(scope="module")
def model():
    return MulMON(
        ModelConfig(
            "quick",
            4,
            12,
            1,
            image_size=64,
            viewpoint_encoding="camera",
            viewpoint_size=16,
            scene_radius=5,
        )
    )


@given(st.floats(0, 360), st.floats(-60, 60), st.integers(0, 999))
def test_windows_are_where_the_camera_projects(azimuth, elevation, seed):
    camera = Cameras.orbit(azimuth, elevation, 10, 50).cropped(0.1, 0, 0.9, 0.7)
    latents = np.random.default_rng(seed).uniform(-1, 1, (1, 3, 12)).astype(np.float32)
    view = placed.KnownLens(5.0)(camera.vectors()[None])
    window = view.window(tf.constant(latents))
    np.testing.assert_allclose(
        window.centre[0], camera.project(2 * latents[0, :, :3])[:, :2], atol=1e-4
    )
    np.testing.assert_allclose(
        view.origin + window.depth * view.rays(window.centre), latents[..., :3], atol=1e-4
    )


def test_the_nearer_object_hides_the_farther_and_an_absent_one_nothing(model):
    observer = Observer(model)
    observer.mean[1:, :5] = [[1, 0, 0, 0, 4], [-1, 0, 0, 0, 4], [2, 0, 0, 0, -4]]
    prediction = observer.predict(Cameras.orbit([0, 180], 0, 10, 50), uncertainty=False)
    assert prediction.segmentation[:, 32, 32].tolist() == [1, 2]
    assert prediction.segmentation[:, 0, 0].tolist() == [0, 0]
    assert prediction.components[:, 1:3, 32, 32, 3].min() > 0.8


def test_idle_slots_start_on_what_is_unexplained(model):
    image, camera = np.full((64, 64, 3), 0.5), Cameras.orbit(30, 25, 10, 50)
    image[24:34, 10:20], image[30:40, 44:54] = (0.9, 0.1, 0.1), (0.1, 0.1, 0.9)
    mean = Observer(model).observe(image, camera).mean[1:]
    found = mean[mean[:, 4] > 0]
    found = found[np.argsort(-found[:, 5])]
    np.testing.assert_allclose(
        64 * camera.project(2 * found[:, :3])[:, :2], [[15, 29], [49, 35]], atol=4
    )


def test_the_pixel_mixture_is_tfps():
    random, tfd = np.random.default_rng(0), tfp.distributions
    colors, logits, image = (
        random.random(s, np.float32) for s in [(1, 4, 3, 2, 2), (1, 4, 1, 2, 2), (1, 3, 2, 2)]
    )
    mixture = tfd.MixtureSameFamily(
        tfd.Categorical(logits[0, :, 0].transpose(1, 2, 0)),
        tfd.Independent(tfd.Normal(colors[0].transpose(2, 3, 0, 1), 0.1), 1),
    )
    fit = PixelMixture(0.1)(Decoded(colors, logits, tf.nn.softmax(logits, 1)), image)
    np.testing.assert_allclose(
        fit.pixels[0, 0, 0], mixture.log_prob(image[0].transpose(1, 2, 0)), atol=1e-4
    )


def test_the_gaussian_draws_the_gaussian_of_what_has_weight():
    random, gaussian = np.random.default_rng(0), RunningGaussian(3)
    latents = np.float32(random.normal(size=(50, 4, 3)) @ random.normal(size=(3, 3)) + [1, -2, 0])
    counted = random.random((50, 4)) < 0.5
    for _ in range(20):
        gaussian.count(latents, np.float32(counted[..., None]))
    mean = gaussian.draw(np.zeros(3))
    factor = gaussian.draw(np.eye(3)) - mean
    np.testing.assert_allclose(mean, latents[counted].mean(0), atol=0.01)
    np.testing.assert_allclose(factor.T @ factor, np.cov(latents[counted].T, bias=True), atol=0.01)


def test_imagined_objects_do_not_touch(model):
    for scene in model.prior.imagine(tf.random.stateless_normal([20, 7, 12], [0, 0])).numpy():
        objects = scene[1:][scene[1:, 4] > 0]
        assert len(objects) > 1
        for a, b in itertools.combinations(objects, 2):
            assert np.linalg.norm(a[:3] - b[:3]) >= placed.radius(a) + placed.radius(b)
