import json
from pathlib import Path

import numpy as np
import pytest

import mulmon_tf
from data_pipelines import SceneSettings, open_scenes
from data_pipelines.generators.scenes import generate_scene
from data_pipelines.scenes import mixtures
from data_pipelines.scenes.sources import find_scenes
from mulmon_tf import evaluation
from run_harness.errors import UserError

SAMPLE = Path(mulmon_tf.__file__).parent / "samples/tabletop"


def novel_scores(model, scene):
    outcome = evaluation.predict_scene(mulmon_tf.Observer(model), scene, [0, 1, 2, 3, 4])
    return outcome.scores(matched=False)["novel"]


def new_scene(size):
    return generate_scene(SceneSettings(size=size, views=6, max_objects=3, samples=16), "test", 0)


@pytest.mark.slow
def test_the_published_networks_find_the_objects_of_a_new_scene():
    model = mulmon_tf.load("paper")
    assert (model.config.variant, model.config.sizes) == ("paper", ())
    scores = novel_scores(model, new_scene(64))
    assert scores["miou"] > 0.7
    assert scores["rmse"] < 0.07
    with pytest.raises(UserError, match="only at its 64 pixels"):
        model.at_size(128)


@pytest.mark.slow
def test_the_default_also_works_on_larger_pictures():
    scores = novel_scores(mulmon_tf.load().at_size(128), new_scene(128))
    assert scores["miou"] > 0.85
    assert scores["rmse"] < 0.06


def test_a_mixture_has_every_training_scene_of_its_members(scenes):
    sample = find_scenes(SAMPLE)
    mixture = mixtures.mixed([sample, find_scenes(scenes)])
    members = [*sample.open("train"), *open_scenes(scenes)]
    for ours, theirs in zip(mixture.open("train"), members, strict=True):
        np.testing.assert_array_equal(ours.images, theirs.images)
    assert list(mixture.openers) == ["train", "validation"]
    assert len(mixture.open("validation")) == 2


@pytest.mark.slow
def test_train_mixes_datasets_and_infer_takes_a_size(command, scenes, tmp_path):
    flags = f"--data={scenes}", f"--data={SAMPLE}", "--steps=0", "--validation_examples=0"
    command("mulmon", "train", "--init_from=fused", f"--run={tmp_path / 'run'}", *flags)
    assert json.loads((tmp_path / "run/config.json").read_text())["dataset"]["records"] == 5 + 1
    flags = "--model=paper", "--image_size=32", f"--out={tmp_path / 'out'}"
    command("mulmon", "infer", SAMPLE, *flags, fails="--image_size")


def test_scenes_with_cameras_and_without_cannot_be_mixed(scenes, reference):
    with pytest.raises(UserError, match="has viewpoints of 7 numbers"):
        mixtures.mixed(
            [find_scenes(scenes), find_scenes(reference / "gqn/shepard_metzler_5_parts")]
        )
