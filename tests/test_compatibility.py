"""What was released keeps working: its names, arguments and flags, and all that it stored.

Never regenerate `fixtures/version-1`. A new version of a format gets a folder beside it, and each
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
import voxel_ige
from data_pipelines import ShapeRecords, open_scenes

RELEASES = sorted(Path(__file__).with_name("fixtures").glob("releases/*.json"))
STORED = Path(__file__).with_name("fixtures") / "version-1"


@pytest.fixture(scope="module")
def expected():
    return np.load(STORED / "expected.npz")


def test_datasets_hold_what_they_held(expected):
    scene, shape = (
        open_scenes(STORED / "scenes").read(0),
        ShapeRecords(STORED / "shapes").read(0, resolutions=[8]),
    )
    np.testing.assert_array_equal(scene.masks, expected["masks"])
    np.testing.assert_array_equal(shape.grids[8], expected["grid"])
    np.testing.assert_allclose(shape.cameras.position, expected["positions"], atol=1e-6)
    assert (shape.category, scene.objects[0]["size"] in (0.7, 0.9)) == ("plane", True)


@pytest.mark.parametrize("name", ["released", "quick", "gqn"])
def test_scene_models_predict_the_same(name, expected):
    scene = open_scenes(STORED / "scenes").read(0)
    observer = mulmon_tf.Observer(mulmon_tf.load(STORED / name)).observe_scene(scene.views([0]))
    np.testing.assert_allclose(
        observer.predict(scene.cameras[1], False).image, expected[name], atol=2e-3
    )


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
def test_released_names_and_arguments_are_kept(release):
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
