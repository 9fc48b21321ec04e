"""The algebra of the `fused` variant, which holds before any training."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, strategies as st
from scipy import stats

import mulmon_tf
from data_pipelines import Cameras, SceneSettings
from data_pipelines.generators.scenes import generate_scene
from mulmon_tf import ModelConfig, MulMON, Observer, evaluation, inference
from mulmon_tf.parts.interfaces import Decoded
from mulmon_tf.parts.likelihoods import MixtureAndBlend
from mulmon_tf.parts.sprites import fused_slots, fusing_refiner, placed_slots as placed
from run_harness import UserError

SEEDS = st.integers(0, 999)
CAMERA = Cameras.orbit(30, 25, 10, 50)


def config(variant, **more):
    known = {"viewpoint_encoding": "camera", "viewpoint_size": 16, "scene_radius": 5}
    return ModelConfig(variant, 3, 28, 1, image_size=32, **known, **more)


@pytest.fixture(scope="module")
def observer():
    """With two objects in sight."""
    found = Observer(MulMON(config("fused")))
    found.mean[1:, :5] = [[1, 0, 0, 1, 4], [-1, 0.5, 0, 0, 4]]
    return found


def precision(random):
    root = random.normal(size=(4, 4))
    return np.float32(root @ root.T + 0.1 * np.eye(4))


@given(SEEDS)
def test_elimination_solves_as_lapack_does(seed):
    random = np.random.default_rng(seed)
    matrix, vector = precision(random), np.float32(random.normal(size=4))
    found = fusing_refiner._solve(tf.constant(matrix), tf.constant(vector))
    np.testing.assert_allclose(found, np.linalg.solve(matrix, vector), rtol=2e-3, atol=1e-4)


@given(SEEDS)
def test_a_belief_holds_the_whole_precision_matrix(seed):
    random = np.random.default_rng(seed)
    place, looks = np.float32(random.normal(size=4)), np.float32(random.normal(size=16))
    before = fused_slots.Gaussian(
        *map(tf.constant, (place, precision(random), looks, np.exp(looks)))
    )
    after = fused_slots.Gaussian.of(before.belief(tf.ones(1), tf.zeros(1)))
    for expected, found in zip(before, after, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@given(SEEDS, st.floats(-7, 7))
def test_turning_shifts_the_phase_of_each_harmonic(seed, angle):
    looks = np.float32(np.random.default_rng(seed).normal(size=16))
    found = fused_slots.rotated(tf.constant(looks), tf.constant([angle])).numpy()
    expected = (looks[3:8] + 1j * looks[8:13]) * np.exp(1j * angle * np.array([1, 1, 2, 2, 4]))
    np.testing.assert_allclose(found[3:8] + 1j * found[8:13], expected, atol=1e-4)
    np.testing.assert_array_equal(np.delete(found, range(3, 13)), np.delete(looks, range(3, 13)))


@given(SEEDS)
def test_the_jacobian_is_that_of_finite_differences(seed):
    mean = np.random.default_rng(seed).uniform(-1, 1, (1, 1, 28)).astype(np.float32)
    mean[..., 3] = 0
    view = placed.KnownLens(5.0)(CAMERA.vectors()[None])
    window = view.window(mean)
    radius = window.extent / placed.WINDOW
    columns = []
    for step in 0.01 * np.eye(4, 28, dtype=np.float32):
        high, low = view.window(mean + step), view.window(mean - step)
        change = [(high.centre - low.centre) / radius, np.log(high.extent / low.extent)[..., :1]]
        columns.append(np.concatenate(change, -1)[0, 0] / 0.02)
    found = fusing_refiner._jacobian(view, window, tf.constant(mean))[0, 0]
    np.testing.assert_allclose(found, np.transpose(columns), atol=2e-3)


@given(st.floats(0, 360), st.floats(5, 85), st.floats(0, 180), st.floats(1, 2.5), st.floats(-2, 2))
def test_the_ellipse_is_the_projected_ellipsoid(azimuth, elevation, bearing, length, height):
    tall, turn = np.exp(np.tanh(height / 3)), np.radians(bearing)
    axes = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    moments = axes.T @ np.diag([length**2 / tall, 1 / length**2 / tall, tall**2]) @ axes
    right, up, back = np.float32(Cameras.orbit(azimuth, elevation, 10, 50).pose[:, :3].T)
    looks, pair = np.zeros(16, np.float32), (length**2 - length**-2) / 1.4 * np.exp(2j * turn)
    looks[[5, 10, 13]] = pair.real, pair.imag, height
    found = fused_slots.ellipse(fused_slots.rotated(looks, -fused_slots.azimuth(-back)), -back)
    expected = right @ moments @ right, right @ moments @ -up, up @ moments @ up
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_likelihood_is_the_mean_of_a_mixtures_and_a_blends():
    random = np.random.default_rng(0)
    colors, image = random.random((4, 3), np.float32), random.random(3, np.float32)
    masks = np.float32(random.dirichlet(np.ones(4)))
    mixture = sum(
        mask * stats.norm(color, 0.3).pdf(image).prod()
        for mask, color in zip(masks, colors, strict=True)
    )
    blend = stats.norm(masks @ colors, 0.3).logpdf(image).sum()
    decoded = Decoded(colors.reshape(1, 4, 3, 1, 1), None, masks.reshape(1, 4, 1, 1, 1))
    loss = MixtureAndBlend(0.3)(decoded, image.reshape(1, 3, 1, 1)).loss()
    np.testing.assert_allclose(loss, -(np.log(mixture) + blend) / 2, rtol=1e-5)


def test_sampled_pixels_give_the_whole_loss_on_average(observer):
    parts, belief = observer.model.parts, observer.belief[None]
    image = np.random.default_rng(0).random((1, 1, 3, 32, 32), np.float32)
    given = belief, image, CAMERA.vectors()[None, None], np.zeros((1, 1, 3, 28), np.float32)
    whole = inference.query(parts, *given)
    corners = [(row, column) for row in (0.25, 0.75) for column in (0.25, 0.75)]
    draws = [np.float32(np.repeat(corner, 16).reshape(1, 1, 2, 16)) for corner in corners]
    sampled = [inference.query(parts, *given, each) for each in draws]
    assert np.ptp(sampled) > 1
    np.testing.assert_allclose(np.mean(sampled), whole, rtol=1e-4)


def test_a_larger_picture_has_the_same_colours_at_the_same_places(observer):
    small, large = observer.predict(CAMERA), observer.predict(CAMERA, size=96)
    assert set(np.unique(large.segmentation)) == {0, 1, 2}
    np.testing.assert_allclose(large.image[1::3, 1::3], small.image, atol=1e-4)
    np.testing.assert_allclose(large.uncertainty[1::3, 1::3], small.uncertainty, atol=1e-4)


def test_the_shipped_model_segments_new_views_of_a_generated_scene():
    scene = generate_scene(SceneSettings(views=6, samples=16), "validation", 0)
    observer = Observer(mulmon_tf.load("clevr")).observe_scene(scene.views(range(4)))
    assert len(mulmon_tf.object_positions(observer)) == len(scene.objects)
    assert evaluation.predict_views(observer, scene, [0, 1, 2, 3]).scores()["novel"]["miou"] > 0.8


def test_a_size_that_cannot_be_drawn_is_refused(observer):
    with pytest.raises(UserError, match=r"must be in 1\.\.2048"):
        observer.predict(CAMERA, size=0)
    with pytest.raises(UserError, match="draws only at 32 pixels"):
        Observer(MulMON(config("released"))).predict(CAMERA, size=64)


@pytest.mark.parametrize(("presence", "learns"), [(-4, False), (0, True)])
def test_idle_slots_gain_nothing_by_covering_a_wrongly_coloured_ground(observer, presence, learns):
    parts, latents = observer.model.parts, observer.mean[None].copy()
    latents[:, 1:, placed.PRESENCE] = presence
    with tf.GradientTape() as tape:
        decoded = parts.decoder(tf.constant(latents), CAMERA.vectors()[None])
        loss = parts.likelihood(decoded, tf.fill([1, 3, 32, 32], 0.8)).loss()
    for network in tape.gradient(
        loss,
        [
            [each.value for each in network.trainable_weights]
            for network in (parts.decoder.outline, parts.decoder.shading)
        ],
    ):
        assert any(np.any(slope) for slope in network) == learns
