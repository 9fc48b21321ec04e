"""Inference that revisits the views."""

import numpy as np
import pytest
import tensorflow as tf

import mulmon_tf
from data_pipelines import SceneSettings
from data_pipelines.generators.scenes import generate_scene
from mulmon_tf import Observer, evaluation, smoothing
from run_harness import UserError


@pytest.fixture(scope="module")
def model():
    return mulmon_tf.load()


@pytest.mark.parametrize("count", range(1, 13))
def test_each_restart_has_every_view_in_an_order_of_its_own(count):
    orders = smoothing.view_orders(count).numpy()
    assert (np.sort(orders) == np.arange(count)).all()
    assert len(np.unique(orders, axis=0)) == len(orders) >= min(count, 6)
    assert orders[0].tolist() == list(range(count))


def test_descent_nears_the_minimum_of_a_quadratic_and_keeps_the_variances():
    stddev, target = np.float32([[0.01, 1]]), np.float32([[0.05, -4]])
    belief = tf.concat([0 * stddev, 2 * np.log(stddev)], -1)
    moved = smoothing._descend(lambda z: tf.nn.l2_loss((z - target) / stddev), belief).numpy()
    np.testing.assert_allclose(moved[:, :2], target, rtol=0.1)
    np.testing.assert_array_equal(moved[:, 2:], belief[:, 2:])


@pytest.mark.slow
def test_smoothing_is_the_default_and_predicts_new_views_better_than_the_filter(model):
    settings = SceneSettings(size=64, views=7, min_objects=6, samples=16)
    scenes = [generate_scene(settings, "validation", number) for number in range(4)]

    def novel_scores(observer):
        outcomes = (evaluation.predict_scene(observer, scene, [0, 1, 2, 3]) for scene in scenes)
        return evaluation.average(each.scores(matched=False) for each in outcomes)["novel"]

    filtered, smoothed = novel_scores(Observer(model, smooth=False)), novel_scores(Observer(model))
    assert smoothed["rmse"] < 0.95 * filtered["rmse"]
    assert smoothed["miou"] > filtered["miou"]


@pytest.mark.slow
def test_of_many_views_evenly_spaced_ones_are_used_with_any_number_of_slots(model):
    scene = generate_scene(SceneSettings(size=64, views=24, max_objects=3), "validation", 0)
    for slots in (4, 5):
        every, spaced = (
            Observer(model, slots, num_steps=1).observe_scene(scene.views(range(0, 24, step)))
            for step in (1, 2)
        )
        assert (every.num_observed, len(every.belief)) == (24, slots)
        np.testing.assert_array_equal(every.belief, spaced.belief)


def test_a_model_without_shared_slots_is_not_smoothed():
    config = mulmon_tf.ModelConfig("iodine", 2, 4, 1, image_size=32, viewpoint_size=1)
    with pytest.raises(UserError, match="Leave out --smooth"):
        Observer(mulmon_tf.IODINE(config), smooth=True)
