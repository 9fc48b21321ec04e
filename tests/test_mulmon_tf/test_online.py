import dataclasses
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from data_pipelines import Cameras, open_scenes
from mulmon_tf import ModelConfig, MulMON, Observer
from mulmon_tf.evaluation import Outcome, choose_views
from mulmon_tf.observer import Prediction
from run_harness import UserError

Filter = functools.partial(Observer, smooth=False)
CONFIG = ModelConfig(
    "released",
    3,
    12,
    2,
    image_size=32,
    viewpoint_encoding="camera",
    viewpoint_size=16,
    refiner_stride=2,
)


@pytest.fixture(scope="module", params=["released", "quick"])
def model(request):
    keras.utils.set_random_seed(0)
    return MulMON(dataclasses.replace(CONFIG, variant=request.param, scene_radius=4.8))


@pytest.fixture(scope="module")
def scene(scenes):
    return open_scenes(scenes).read(0)


def test_predictions_from_the_prior_and_after_a_view(model, scene):
    observer = Observer(model)
    before = observer.predict(scene.cameras[1])
    after = observer.observe(scene.images[0], scene.cameras[0]).predict(scene.cameras)
    assert before.image.shape == (32, 32, 3)
    assert after.components.shape == (4, 3, 32, 32, 4)
    assert np.abs(after.image[1] - before.image).max() > 1e-4
    np.testing.assert_allclose(after.masks.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(after.segmentation, after.masks.argmax(1))
    np.testing.assert_allclose(
        observer.predict(scene.cameras[2]).uncertainty, after.uncertainty[2], atol=1e-6
    )


def test_uncertainty_is_the_variance_of_sampled_pictures(model, scene):
    observer = Filter(model).observe_scene(scene)
    noise = tf.random.stateless_normal([20, 3, 12], [0, -1])
    vectors = np.repeat(observer.viewpoints_of(scene)[:1], 20, 0)
    pictures = model.decoder(observer.mean + observer.stddev * noise, tf.constant(vectors)).image()
    expected = np.var(pictures, 0, ddof=1).sum(0)
    np.testing.assert_allclose(
        observer.predict(scene.cameras[0]).uncertainty, expected, rtol=1e-2, atol=1e-7
    )


def test_the_seed_decides_the_result_and_the_batch_does_not(model, scenes):
    two = list(open_scenes(scenes))[:2]
    alone = [Filter(model).observe_scene(each).belief for each in two]
    np.testing.assert_array_equal(Filter(model).observe_scene(two[0]).belief, alone[0])
    assert (Filter(model, seed=1).observe_scene(two[0]).belief != alone[0]).any()
    batch = {
        "images": np.float32([s.images for s in two]) / 255,
        "viewpoints": np.stack([s.cameras.vectors() for s in two]),
    }
    np.testing.assert_allclose(model(batch), alone, atol=1e-3)


def test_slots_steps_and_information_gain_change_at_test_time(model, scene):
    first = scene.views([0])
    usual = Filter(model).observe_scene(first).belief
    assert (
        Filter(model, num_slots=5).observe_scene(first).predict(scene.cameras[0]).masks.shape[0]
        == 5
    )
    assert (Filter(model, num_steps=3).observe_scene(first).belief != usual).any()
    gains = [
        Filter(model, num_steps=3, information_gain=g).observe_scene(first).belief for g in (1, 100)
    ]
    assert (gains[0] != gains[1]).any()


def test_a_different_number_of_views_causes_no_new_trace(model, scene):
    batch = {
        "images": np.float32(scene.images[None]) / 255,
        "viewpoints": scene.cameras.vectors()[None],
    }
    noise = model.draw_noise(
        {name: tf.constant(each[0]) for name, each in batch.items()}, tf.constant([0, 0])
    )
    noise, losses = (
        {name: each[None] for name, each in noise.items()},
        tf.function(model.loss_terms, autograph=False),
    )
    values = {
        float(losses({**batch, "num_observed": tf.constant([n])}, noise)["loss"]) for n in (1, 2, 3)
    }
    assert (len(values), losses.experimental_get_tracing_count()) == (3, 1)
    observer = Filter(model).observe_scene(scene.views([0]))
    traces = model.observe.experimental_get_tracing_count()
    observer.observe_scene(scene)
    assert model.observe.experimental_get_tracing_count() == traces


def test_a_wide_picture_is_its_central_square(model, scene):
    wide = np.pad(scene.images[0], [(0, 0), (16, 16), (0, 0)])
    camera = Cameras(scene.cameras.pose[0], scene.cameras.intrinsics[0] * [0.5, 1, 1, 1])
    expected = Observer(model).observe(scene.images[0] / 255, scene.cameras[0]).belief
    np.testing.assert_allclose(Observer(model).observe(wide, camera).belief, expected, atol=1e-4)


def test_bad_views_are_refused(model, scene):
    with pytest.raises(UserError, match="7 numbers, and the model takes 16"):
        Observer(model).observe(scene.images[0], np.zeros(7))
    with pytest.raises(UserError, match="not a number"):
        Observer(model).predict(np.full(16, np.nan))
    with pytest.raises(UserError, match="height, width"):
        Observer(model).observe(scene.images, scene.cameras[0])


def test_scores_keep_observed_and_novel_views_apart(scene):
    image, slots = scene.images / 255, scene.masks.astype(int)
    image[2:] += 0.1
    scores = Outcome(scene, [1, 0], None, Prediction(image, slots, None, None)).scores()
    assert scores["observed"]["rmse"] == pytest.approx(0, abs=1e-6)
    assert scores["novel"]["rmse"] == pytest.approx(0.03**0.5)
    assert scores["novel"]["miou_tracked"] == scores["observed"]["fg_ari"] == 1
    assert choose_views(scene, 3, [5])[:2] == choose_views(scene, 2, [5])
