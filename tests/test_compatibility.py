"""What was released keeps working: all that it stored, and what its user docs show.

Never regenerate `fixtures/version-1` or `fixtures/afc9cbf`, which earlier releases wrote. Each
release adds what `public_api.py` prints to `fixtures/releases`.
"""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import public_api
import pytest
import tensorflow as tf

import mulmon_tf
import scene_objects
import voxel_ige
from data_pipelines import ShapeRecords, images, open_scenes

RELEASES = sorted(Path(__file__).with_name("fixtures").glob("releases/*.json"))
STORED = Path(__file__).with_name("fixtures") / "version-1"


@pytest.fixture(scope="module")
def expected():
    return np.load(STORED / "expected.npz")


@pytest.fixture
def afc9cbf(tmp_path):
    """Runs and an extraction that this release wrote, with its predictions and scores."""
    shutil.unpack_archive(STORED.with_name("afc9cbf") / "stored.zip", tmp_path / "stored")
    return tmp_path / "stored"


def test_datasets_hold_what_they_held(expected):
    scene, shape = (
        open_scenes(STORED / "scenes").read(0),
        ShapeRecords(STORED / "shapes").read(0, resolutions=[8]),
    )
    np.testing.assert_array_equal(scene.masks, expected["masks"])
    np.testing.assert_array_equal(shape.grids[8], expected["grid"])
    np.testing.assert_allclose(shape.cameras.position, expected["positions"], atol=1e-6)
    assert shape.category == "plane"
    assert scene.objects[0]["size"] in (0.7, 0.9)


@pytest.mark.parametrize("name", ["released", "quick", "gqn"])
def test_scene_models_predict_the_same(name, expected):
    scene = open_scenes(STORED / "scenes").read(0)
    observer = mulmon_tf.Observer(mulmon_tf.load(STORED / name))
    observer.observe(scene.images[0], scene.cameras[0])
    np.testing.assert_allclose(
        observer.predict(scene.cameras[1], False).image, expected[name], atol=2e-3
    )


@pytest.mark.parametrize("name", ["paper", "iodine-soap", "ground-light"])
def test_later_scene_models_predict_the_same(name, afc9cbf):
    scene = open_scenes(STORED / "scenes").read(0)
    observer = mulmon_tf.Observer(mulmon_tf.load(afc9cbf / name))
    observer.observe(scene.images[0], scene.cameras[0])
    image = observer.predict(scene.cameras[1], False).image
    np.testing.assert_allclose(image, np.load(afc9cbf / "expected.npz")[name], atol=2e-3)


def test_a_stored_soap_run_goes_on(afc9cbf):
    assert mulmon_tf.train(STORED / "scenes", afc9cbf / "iodine-soap", steps=3).origin.step == 3


def test_a_stored_photo_run_predicts_the_same(afc9cbf):
    picture = images.flatten(ShapeRecords(STORED / "shapes").read(0).images[0])
    logits = voxel_ige.load(afc9cbf / "photo")(images.to_floats(picture)[None])
    np.testing.assert_allclose(logits, np.load(afc9cbf / "expected.npz")["photo"], atol=1e-3)


def test_a_stored_extraction_scores_the_same(afc9cbf):
    scores = scene_objects.evaluate(afc9cbf / "extraction", afc9cbf / "truth")
    for name, value in json.loads((afc9cbf / "scores.json").read_text()).items():
        assert scores[name] == pytest.approx(value, abs=1e-4), name


def test_ige_net_predicts_the_same_and_its_run_goes_on(expected, tmp_path):
    picture = ShapeRecords(STORED / "shapes").read(0).images[0]
    result = voxel_ige.reconstruct(voxel_ige.load(STORED / "ige"), picture)
    np.testing.assert_allclose(result.estimates, expected["ige"], atol=1e-4)
    run = shutil.copytree(STORED / "ige", tmp_path / "run")
    assert voxel_ige.train(STORED / "shapes", run, steps=3).origin.step == 3


@pytest.mark.parametrize("name", ["gqn", "ige"])
def test_exports_answer_as_they_did_and_take_a_new_version(name, tmp_path):
    shutil.unpack_archive(STORED / "exports.zip", tmp_path)
    if name == "ige":
        newer = voxel_ige.export(voxel_ige.load(STORED / name), tmp_path / name)
    else:
        newer = mulmon_tf.export(mulmon_tf.Observer(mulmon_tf.load(STORED / name)), tmp_path / name)
    assert newer.name == "2"
    old, new = (tf.saved_model.load(str(tmp_path / name / version)) for version in "12")
    for signature, function in old.signatures.items():
        current = new.signatures[signature]
        assert current.structured_input_signature == function.structured_input_signature
        assert function.structured_outputs.items() <= current.structured_outputs.items()
    signature = "frustum_logits" if name == "ige" else "serving_default"
    call = np.load(tmp_path / f"{name}.npz")
    inputs = {key[3:]: call[key] for key in call if key.startswith("in_")}
    for model in (old, new):
        for key, value in model.signatures[signature](**inputs).items():
            np.testing.assert_allclose(value, call[f"out_{key}"], atol=2e-3)


def accepts(now, then):
    """Whether every call that fitted the old arguments fits the new ones."""
    if then is None or now is None or ("**kwargs" in now and "*args" in now):
        return True
    by_place = [each.rstrip("=") for each in then if not each.startswith("*")]
    return (
        [each.rstrip("=") for each in now[: len(by_place)]] == by_place
        and all(each in now or f"{each}=" in now or each[2:] in now for each in then)
        and all(
            each in then or each.endswith("=") or each[0] == "*" != each[1] != " " for each in now
        )
    )


def test_the_check_of_arguments_itself():
    assert accepts(["a", "b=", "c="], ["a", "b"])
    assert not any(
        accepts(now, ["a", "b="]) for now in (["a"], ["a", "b"], ["b=", "a"], ["a", "b=", "* c"])
    )


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_documented_names_and_arguments_are_kept(release):
    broken = []
    for module, names in json.loads(release.read_text())["names"].items():
        importlib.import_module(module)
        for name, then in names.items():
            try:
                now = public_api.arguments(public_api.find(module, name))
            except AttributeError:
                broken.append(f"{module}.{name} is gone")
            else:
                broken += [f"{module}.{name}: {then} became {now}"] * (not accepts(now, then))
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_released_flags_keep_their_defaults(release):
    for package, commands in json.loads(release.read_text())["flags"].items():
        now = public_api.flags(package)
        for command, flags in commands.items():
            assert flags.items() <= now[command].items(), (package, command)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_released_presets_and_models_are_kept(release):
    now = public_api.choices()
    for table, names in json.loads(release.read_text())["choices"].items():
        assert set(names) <= set(now[table]), table
