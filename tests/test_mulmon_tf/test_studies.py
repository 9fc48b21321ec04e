"""The studies and editing, on the shipped model."""

import csv

import numpy as np
import pytest

import mulmon_tf
from data_pipelines import SceneSettings, generate_scenes, open_scenes
from data_pipelines.records.builder import Job
from mulmon_tf import Observer
from mulmon_tf.studies import plots, trials
from run_harness import UserError


@pytest.fixture(scope="module")
def model():
    return mulmon_tf.load()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "=scenes"
    settings = SceneSettings(
        train=0, validation=0, test=10, views=5, samples=16, min_objects=4, seed=9
    )
    generate_scenes(folder, settings, Job(workers=1))
    return folder


@pytest.fixture(scope="module")
def seen(model, data):
    scene = open_scenes(data, "test").read(0)
    return scene, Observer(model).observe_scene(scene)


def run(name, model, data, tmp_path, scenes, seeds=(0,)):
    sources = {"d": open_scenes(data, "test", scenes)}
    table = mulmon_tf.study(name, {"m": model}, sources, tmp_path / name, seeds, observed=3)
    assert (tmp_path / name / f"{name}.png").is_file()
    return table


def means(table, score):
    return [row["mean"] for row in table if row["score"] == score]


def test_error_and_uncertainty_fall_as_views_are_added(model, data, tmp_path):
    table = run("observations", model, data, tmp_path, 6)
    for score in ("novel_rmse", "novel_uncertainty"):
        one, _, three = means(table, score)
        assert three < one


def test_too_few_slots_miss_objects(model, data, tmp_path, monkeypatch):
    monkeypatch.setattr("mulmon_tf.studies.trials._SLOT_COUNTS", (2, 7))
    two, seven = means(run("slots", model, data, tmp_path, 2), "novel_miou")
    assert two + 0.2 < seven


def test_the_table_has_evaluates_means_and_their_standard_error(command, model, data, tmp_path):
    flags = [f"--data={data}", f"--out={tmp_path}", "--max_scenes=2", "--seeds=0,1", "--observed=3"]
    command("mulmon", "study", "generalization", *flags)
    rows = csv.DictReader((tmp_path / "generalization.csv").read_text().splitlines())
    row = next(row for row in rows if row["score"] == "novel_miou")
    a, b = (
        mulmon_tf.evaluate(
            Observer(model, seed=seed, smooth=False), open_scenes(data, "test", 2), 3
        )["novel"]["miou"]
        for seed in (0, 1)
    )
    assert row["data"] == "'=scenes"
    assert float(row["mean"]) == pytest.approx((a + b) / 2)
    assert float(row["standard_error"]) == pytest.approx(abs(a - b) / 2)


def test_the_legend_has_the_colour_of_a_model_that_the_first_panel_lacks(monkeypatch, tmp_path):
    drawn = []
    monkeypatch.setattr(plots.Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    rows = [
        {"model": model, "data": "d", "score": score, "mean": 1.0, "standard_error": None}
        for model, score in (("MulMON", "miou"), ("GQN", "rmse"))
    ]
    plots.draw_scores(tmp_path / "figure.png", rows, "data", ["model"], "")
    bars = [panel.patches[0].get_facecolor() for panel in drawn[0].axes]
    assert [key.get_facecolor() for key in drawn[0].legends[0].legend_handles] == bars


def test_position_is_read_from_the_latents(model, data, tmp_path):
    table = run("disentanglement", model, data, tmp_path, 10)
    assert means(table, "disentanglement")[0] > 0.2
    assert (tmp_path / "disentanglement/importance.png").is_file()


def test_the_other_studies_cover_their_settings(model, data, tmp_path):
    gains = run("information-gain", model, data, tmp_path, 1)
    assert {row["information_gain"] for row in gains} == {0.1, 1, 10, 100}
    random, _, _, chosen, _, _ = means(run("next-view", model, data, tmp_path, 1), "novel_rmse")
    assert random == chosen  # Both start from the same view.
    changes = means(run("traversal", model, data, tmp_path, 1), "change_in_picture")
    assert len(changes) == model.config.latent_size
    assert changes[0] > np.median(changes)


def test_the_next_view_is_the_most_uncertain(model, seen):
    scene = seen[0]
    observer = Observer(model).observe_scene(scene.views([0]))
    spreads = [observer.predict(scene.cameras[view]).uncertainty.mean() for view in range(5)]
    assert observer.rank_viewpoints(scene.cameras) == np.argsort(spreads)[::-1].tolist()


def test_objects_are_found_where_they_stand(seen):
    scene, observer = seen
    found = np.array(list(mulmon_tf.object_positions(observer).values()))[:, :2]
    gaps = [np.linalg.norm(found - (each["x"], each["y"]), axis=1).min() for each in scene.objects]
    assert np.median(gaps) < 0.3


def test_an_object_is_moved_removed_and_put_back(seen):
    scene, observer = seen
    camera, before = scene.cameras[0], observer.belief.copy()
    slot, place = next(iter(mulmon_tf.object_positions(observer).items()))
    moved = mulmon_tf.move_object(observer, slot, -place * [1, 1, 0])
    outline = moved.predict(camera, False).components[slot, ..., 3] > 0.5
    expected = 64 * camera.project(place[None] * [0, 0, 1])[0, :2]
    np.testing.assert_allclose(np.argwhere(outline).mean(0)[::-1] + 0.5, expected, atol=2)

    without = mulmon_tf.remove_object(observer, slot)
    assert len(mulmon_tf.object_positions(without)) == len(mulmon_tf.object_positions(observer)) - 1
    restored = mulmon_tf.add_object(without, observer, slot)
    np.testing.assert_allclose(
        *(o.predict(camera, False).image for o in (restored, observer)), atol=1e-4
    )
    np.testing.assert_array_equal(observer.belief, before)
    with pytest.raises(UserError, match="Slot 0"):
        mulmon_tf.remove_object(observer, 0)


def test_scenes_in_threads_give_what_one_after_another_does(model, data):
    trial = trials.Trial(Observer(model), open_scenes(data, "test", 3), 2)

    def measure(observer, scene):
        observer.observe_scene(scene.views([0]))
        yield observer.mean_uncertainty(scene.cameras[1])

    scenes = enumerate(trial.shuffled_scenes())
    alone = [next(measure(trial.blank.for_scene(index), scene)) for index, scene in scenes]
    np.testing.assert_allclose(list(trial.rows(measure)), alone, rtol=1e-3)
