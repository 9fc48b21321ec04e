"""Another package adds a variant and an encoder, and the commands know nothing of either."""

import dataclasses
import json

import numpy as np
import pytest
import tensorflow as tf
import toy_plugin

import mulmon_tf
import voxel_ige
from data_pipelines import open_scenes
from run_harness import UserError


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Declares the entry points, as installing that package would."""
    about = tmp_path / "site/toy_plugin-1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: toy-plugin\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[mulmon_tf.variants]\ntoy = toy_plugin:VARIANT\n"
        "[voxel_ige.encoders]\npooling = toy_plugin:ENCODER\n"
    )
    monkeypatch.syspath_prepend(about.parent)


def test_a_variant_is_trained_evaluated_and_exported(installed, command, scenes, tmp_path):
    run, data = f"--run={tmp_path / 'run'}", f"--data={scenes}"
    flags = "--preset=tiny --variant=toy --sizes=coarse=8 --steps=25 --learning_rate=0.03"
    ignored = "--variant=toy ignores --gqn_channels."
    command("mulmon", "train", run, data, *flags.split(), "--gqn_channels=8", warns=[ignored])
    scores = json.loads(command("mulmon", "evaluate", run, data, "--observed=2"))
    model, scene = mulmon_tf.load(tmp_path / "run"), open_scenes(scenes, "test")
    untrained = mulmon_tf.Observer(mulmon_tf.MulMON(model.config))
    assert (scores["model"], scores["variant"], model.decoder.coarse) == ("Toy", "toy", 8)
    assert scores["novel"]["rmse"] < mulmon_tf.evaluate(untrained, scene, 2)["novel"]["rmse"]

    command("mulmon", "export", run, f"--out={tmp_path / 'export'}")
    scene = scene.read(0)
    observer = mulmon_tf.Observer(model).observe_scene(scene)
    vectors = observer.viewpoints_of(scene)[None]
    served = tf.saved_model.load(str(tmp_path / "export/1")).signatures["serving_default"]
    answer = served(images=scene.images[None], viewpoints=vectors, query_viewpoints=vectors)
    np.testing.assert_allclose(answer["image"], observer.predict(vectors, False).image, atol=1e-5)


def test_an_encoder_is_trained_evaluated_and_exported(installed, command, shapes, tmp_path):
    run, data = f"--run={tmp_path / 'run'}", f"--data={shapes}"
    flags = "--preset=tiny --encoder=pooling --resolution=8 --num_steps=0 --step_decay=0.5"
    command("voxel-ige", "train", run, data, *flags.split(), warns=["ignores --step_decay."])
    scores = json.loads(command("voxel-ige", "evaluate", run, data))
    assert (scores["variant"], scores["step"]) == ("no-loop/pooling/8", 3)
    command("voxel-ige", "export", run, f"--out={tmp_path / 'export'}")
    served = tf.saved_model.load(str(tmp_path / "export/1")).signatures["frustum_logits"]
    expected = voxel_ige.load(tmp_path / "run")(np.ones((1, 128, 128, 3)))
    answer = served(images=np.full((1, 128, 128, 3), 255, np.uint8))
    np.testing.assert_allclose(answer["logits"], expected, atol=1e-5)


def test_a_record_says_what_its_variant_cannot_do(tmp_path):
    mulmon_tf.register_variant(dataclasses.replace(toy_plugin.VARIANT, name="shy", exports=False))
    config = mulmon_tf.ModelConfig("shy", image_size=8, viewpoint_size=3)
    observer = mulmon_tf.Observer(mulmon_tf.MulMON(config))
    with pytest.raises(UserError, match="has no export"):
        mulmon_tf.export(observer, tmp_path)
    with pytest.raises(UserError, match="knows where an object is"):
        mulmon_tf.object_positions(observer)
    with pytest.raises(UserError, match="is taken"):
        mulmon_tf.register_variant(dataclasses.replace(toy_plugin.VARIANT, name="paper"))


def test_a_config_holds_only_its_variants_settings():
    paper = mulmon_tf.ModelConfig("paper", refiner_stride=2, gqn_channels=8)
    gqn = dataclasses.replace(paper, variant="gqn", gqn_channels=4)
    assert paper.refiner_stride == 2
    assert "gqn_channels" not in dataclasses.asdict(paper)
    assert gqn.gqn_channels == 4
    assert "refiner_stride" not in dataclasses.asdict(gqn)
    with pytest.raises(TypeError, match="gqn_chanels"):
        mulmon_tf.ModelConfig("gqn", gqn_chanels=4)


@pytest.mark.parametrize(
    ("size", "cause"), [("decodr=8", "'decoder'"), ("decoder", "multiple of 4")]
)
def test_a_wrong_size_is_refused(size, cause):
    with pytest.raises(UserError, match=cause):
        mulmon_tf.ModelConfig("paper", sizes=(size,))
