import dataclasses
import json
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import norm

import mulmon_tf
from data_pipelines import open_scenes
from mulmon_tf import GQN, IODINE, PRESETS, Observer

SIZES = {"image_size": 32, "num_steps": 2}
SMALL_GQN = dataclasses.replace(
    PRESETS["gqn"].model, **SIZES, gqn_channels=4, viewpoint_encoding="pose", viewpoint_size=9
)


@pytest.fixture(scope="module")
def scene(scenes):
    return open_scenes(scenes).read(0)


@pytest.fixture(scope="module")
def gqn():
    return GQN(SMALL_GQN)


def test_iodine_knows_only_its_newest_picture(scene):
    sizes = {**SIZES, "num_slots": 2, "viewpoint_encoding": "none", "viewpoint_size": 1}
    model = IODINE(dataclasses.replace(PRESETS["iodine"].model, **sizes))
    first, second = (Observer(model).observe_scene(scene.views([v, 3])) for v in (0, 1))
    np.testing.assert_array_equal(first.belief, second.belief)
    assert (first.belief != Observer(model).observe_scene(scene.views([3, 1])).belief).any()
    assert not Observer(model).belief.any()  # N(0, I).
    assert np.ptp(first.predict(scene.cameras, False).image, axis=0).max() < 1e-6


def test_a_lone_inner_step_refines_and_trains_the_refiner(scene):
    sizes = {"image_size": 32, "num_steps": 1, "num_slots": 2, "viewpoint_size": 1}
    model = IODINE(dataclasses.replace(PRESETS["iodine"].model, **sizes))
    example = {
        "images": tf.constant(scene.images[:1] / 255, "float32"),
        "viewpoints": tf.ones([1, 1]),
    }
    batch, noise = (
        {name: value[None] for name, value in each.items()}
        for each in (example, model.draw_noise(example, tf.constant([0, 0])))
    )
    prior, view = model.initial_belief(1), (example["images"], example["viewpoints"])
    with tf.GradientTape() as tape:
        loss = model.loss_terms({**batch, "num_observed": [1]}, noise)["loss"]
    assert np.any(tape.gradient(loss, model.refiner.head.kernel))
    assert np.any(model.observe(prior, *view, model.view_noise(prior, 0, 0)) != prior)


def test_gqn_recomputes_its_views_and_steps_for_the_same_gradients(scene, monkeypatch):
    plain, frugal = (GQN(dataclasses.replace(SMALL_GQN, recompute=r)) for r in (False, True))
    random = np.random.default_rng(0)
    weights = [each + 0.02 * random.normal(size=each.shape) for each in plain.get_weights()]
    batch = {
        "images": tf.constant(scene.images[None] / 255, "float32"),
        "viewpoints": tf.constant(scene.encoded_viewpoints("pose")[None]),
        "num_observed": [2],
        "step": [0],
    }
    noise, found = {"latents": tf.constant(random.normal(size=[1, 2, 8, 8, 3]), "float32")}, []
    for model in (plain, frugal):
        model.set_weights(weights)
        with tf.GradientTape() as tape:
            loss = model.loss_terms(batch, noise)["loss"]
        calls = [mock.Mock(wraps=layer.call) for layer in (model.tower, model.draw.generator)]
        monkeypatch.setattr(model.tower, "call", calls[0])
        monkeypatch.setattr(model.draw.generator, "call", calls[1])
        gradients = tape.gradient(loss, model.trainable_weights, unconnected_gradients="zero")
        assert [each.call_count for each in calls] == ([3, 2] if model is frugal else [0, 0])
        found.append(np.concatenate([np.ravel(each) for each in gradients]))
    assert np.linalg.norm(found[1] - found[0]) < 1e-4 * np.linalg.norm(found[0])


def test_gqn_sums_its_views_in_any_order(gqn, scene):
    a, b, both, turned = (
        Observer(gqn).observe_scene(scene.views(views)) for views in ([0], [1], [0, 1], [1, 0])
    )
    np.testing.assert_allclose(both.mean, a.mean + b.mean, atol=1e-6)
    np.testing.assert_allclose(both.mean, turned.mean, atol=1e-6)
    assert both.predict(scene.cameras[2]).uncertainty.min() > 0


def test_gqn_has_the_published_sizes_and_annealing():
    sizes = {"image_size": 64, "viewpoint_encoding": "gqn", "viewpoint_size": 7}
    model = GQN(dataclasses.replace(PRESETS["gqn"].model, **sizes))
    assert model.tower(tf.zeros([1, 64, 64, 3]), tf.zeros([1, 7])).shape == (1, 16, 16, 256)
    assert model.draw.generator.gates.kernel.shape == (5, 5, 256 + 7 + 3 + 128, 4 * 128)
    assert model.noise_shapes({}) == {"latents": [12, 16, 16, 3]}
    np.testing.assert_allclose(model.pixel_stddev([0, 100_000, 10**6]), [2, 1.35, 0.7], rtol=1e-6)


def test_gqns_loss_is_that_of_its_prediction_from_the_observed_views(gqn, scene):
    """Untrained, its posterior is its prior, so the KL is 0 and no noise gives `render`."""
    batch = {
        "images": np.float32(scene.images[None]) / 255,
        "viewpoints": scene.encoded_viewpoints("pose")[None],
        "num_observed": [2],
        "step": [0],
    }
    losses = gqn.loss_terms(
        {key: tf.constant(value) for key, value in batch.items()},
        {"latents": tf.zeros([1, 2, 8, 8, 3])},
    )
    predicted = Observer(gqn).observe_scene(scene.views([0, 1])).predict(scene.cameras[3], False)
    expected = -norm.logpdf(batch["images"][0, 3], predicted.image, 2.0).sum()
    assert float(losses["loss"]) == pytest.approx(expected, rel=1e-6)


def test_iodine_trains_and_scores_on_real_tetrominoes(command, reference, tmp_path):
    data, run = f"--data={reference / 'tetrominoes'}", f"--run={tmp_path / 'run'}"
    small = ["--steps=2", "--num_slots=2", "--num_steps=2", "--validation_examples=0"]
    command("mulmon", "train", "--preset=iodine-small", data, run, *small)
    summary = json.loads(command("mulmon", "evaluate", data, run, "--split=train"))
    assert (summary["model"], summary["scenes"], summary["novel"]["rmse"]) == ("IODINE", 10, None)
    assert 0 < summary["observed"]["miou"] < 1
    command(
        "mulmon", "infer", reference / "tetrominoes", run, f"--out={tmp_path / 'out'}", status=3
    )
    assert "Each view alone" in (tmp_path / "out/index.html").read_text()


def test_gqn_trains_scores_and_exports(command, scenes, scene, tmp_path):
    data, run = f"--data={scenes}", f"--run={tmp_path / 'run'}"
    small = ["--steps=2", "--gqn_channels=4", "--num_steps=1", "--validation_examples=1"]
    command("mulmon", "train", "--preset=gqn-small", data, run, *small)
    summary = json.loads(command("mulmon", "evaluate", data, run, "--observed=2"))
    assert summary["novel"]["miou"] is None
    assert 0 < summary["novel"]["rmse"] < 1
    command("mulmon", "evaluate", data, run, "--num_slots=3", fails="GQN has no slots")
    command("mulmon", "sample", run, f"--out={tmp_path / 'no'}", fails="no prior")
    command("mulmon", "study", "slots", data, run, f"--out={tmp_path / 'no'}", fails="not apply")
    observer = Observer(mulmon_tf.load(tmp_path / "run"))
    served = tf.saved_model.load(str(mulmon_tf.export(observer, tmp_path / "export")))
    vectors = observer.viewpoints_of(scene)[None]
    answer = served.signatures["serving_default"](
        images=scene.images[None], viewpoints=vectors, query_viewpoints=vectors
    )
    expected = observer.observe_scene(scene).predict(vectors, False).image
    np.testing.assert_allclose(answer["image"], expected, atol=1e-5)
