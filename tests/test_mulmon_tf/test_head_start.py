"""What lets the published networks learn on a CPU."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

import mulmon_tf
from data_pipelines import Cameras
from data_pipelines.cameras import viewpoints
from mulmon_tf import PRESETS, runs

RING = viewpoints.encode(Cameras.orbit(np.arange(0, 360, 30), 40, 10, 30), "authors")


def started(preset="released-miniature", **settings):
    config = dataclasses.replace(PRESETS[preset].model, image_size=32, viewpoint_size=3, **settings)
    model = runs.create(config)
    before = model.get_weights()
    model.start_afresh(np.array([0.2, 0.4, 0.6]), RING)
    return model, before


def test_it_is_off_unless_asked_for():
    model, before = started(head_start=False)
    np.testing.assert_equal(model.get_weights(), before)


def test_the_refiner_starts_as_gradient_descent():
    model, _ = started()
    refiner, random = model.refiner, np.random.default_rng(0)
    inputs = np.float32(random.normal(size=(50, 4 * 16 + 64)))
    hidden, _ = refiner.lstm(inputs, *refiner.blank_memory(tf.zeros([50, 1, 32])))
    means, log_variances = np.split(refiner.head(hidden).numpy(), 2, -1)
    assert np.corrcoef(means.ravel(), inputs[:, 32:48].ravel())[0, 1] < -0.8
    assert log_variances.max() < -1


def test_two_latents_start_by_moving_the_picture():
    decoder = started("iodine-miniature")[0].decoder
    latents = np.float32(np.random.default_rng(0).normal(size=(1, 1, 16)).repeat(2, 1))
    latents[0, 1, :2] += np.array([3, 6]) / (0.3 * 20.5)  # The grid has 42 pixels over -1..1.
    first, second = decoder(tf.constant(latents), None).logits[0, :, 0].numpy()
    assert first.std() > 0.1
    np.testing.assert_allclose(second[3:, 6:], first[:-3, :-6], atol=1e-3)


@pytest.mark.parametrize("size", [3, 5])
def test_the_viewpoints_code_starts_as_the_viewpoint(size):
    code = started(viewpoint_code_size=size)[0].decoder.view_transformer.encoder(RING)
    np.testing.assert_allclose(code, 4 * (RING - RING.mean(0)) @ np.eye(3, size), atol=1e-4)


@pytest.mark.slow
def test_sigma_and_the_gain_go_to_those_of_the_plain_loss():
    small = {"num_steps": 2, "anneal_steps": 10}
    firsts = {"first_stddev": 0.3, "first_gain": 400.0}  # So large that it shows in the loss.
    falling, _ = started("paper-miniature", recompute=True, **firsts, **small)
    batch = {
        "images": tf.random.stateless_uniform([1, 3, 32, 32, 3], [0, 0]),
        "viewpoints": tf.constant(RING[None, :3]),
        "num_observed": tf.constant([1]),
    }
    shapes = falling.noise_shapes({name: each.shape[1:] for name, each in batch.items()})
    noise = {name: tf.random.stateless_normal([1, *s], [0, 1]) for name, s in shapes.items()}
    for step, stddev, gain in [(5, 0.2, 400.0), (15, 0.1, 20.0), (30, 0.1, 1.0)]:
        fixed = {"first_stddev": 0, "pixel_stddev": stddev, "information_gain": gain}
        plain, _ = started("paper-miniature", **fixed, **small)
        plain.set_weights(falling.get_weights())
        found = falling.loss_terms({**batch, "step": tf.constant([step])}, noise)["loss"]
        assert float(found) == pytest.approx(
            float(plain.loss_terms(batch, noise)["loss"]), rel=1e-4
        )


@pytest.mark.slow
def test_a_parents_weights_get_no_second_head_start(scenes, tmp_path):
    settings = {"steps": 0, "validation_examples": 0}
    parent = mulmon_tf.train(scenes, tmp_path / "a", "iodine-miniature", **settings)
    child = mulmon_tf.train(scenes, tmp_path / "b", init_from=tmp_path / "a", **settings)
    assert parent.refiner.head.bias.numpy().min() == -2
    np.testing.assert_equal(child.get_weights(), parent.get_weights())


def test_gqn_starts_with_pictures_and_viewpoints_that_tell():
    def variation(head_start):
        """Of the prediction, with the query, and of the representation, with the picture."""
        keras.utils.set_random_seed(0)
        model, _ = started("gqn-miniature", head_start=head_start)
        images = tf.random.stateless_uniform([len(RING), 32, 32, 3], [0, 0])
        scenes = model.tower(images, RING[[0] * len(RING)])
        same = tf.reshape(scenes[:1], [1, 1, -1]).numpy().repeat(len(RING), 0)
        drawn = model.render(same, RING)["image"]
        return np.array([np.std(drawn, 0).mean(), np.std(scenes, 0).mean()])

    assert (variation(True) > 2 * variation(False)).all()
