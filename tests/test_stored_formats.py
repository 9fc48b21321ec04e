"""Datasets and runs as format version 1 stored them must open, and predict the same, for good.

Never regenerate `fixtures/version-1`. A new version of a format gets a folder beside it.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import mulmon_tf
import voxel_ige
from data_pipelines import ShapeRecords, open_scenes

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
