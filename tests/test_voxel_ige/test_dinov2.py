import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from PIL import Image

import voxel_ige
from voxel_ige.networks import dinov2
from voxel_ige.networks.features import resampled

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_features_match_those_of_the_transformers_library():
    """The fixture is from `Dinov2Model` of transformers 5.27.1, with the same weights."""
    y, x = np.mgrid[:224, :224]
    picture = np.dstack([x / 300, y / 400, 0.4 + 0.2 * np.sin(x / 9)]).astype(np.float32)
    picture[np.hypot(x - 80, y - 130) < 45] = 0.9, 0.2, 0.1
    features = dinov2.load()(picture[None]).numpy()[0]
    expected = json.loads((ROOT / "tests/fixtures/dinov2.json").read_text())
    np.testing.assert_allclose(features[1::6, 2::6, ::48].ravel(), expected, atol=0.005)


@pytest.mark.parametrize(("old", "new"), [(224, 128), (128, 224)])
def test_pictures_are_resampled_as_by_pillow(old, new):
    picture = np.random.default_rng(0).random((old, old), np.float32)
    expected = Image.fromarray(picture).resize((new, new), Image.Resampling.BILINEAR)
    ours = resampled(picture[None, :, :, None], new)[0, :, :, 0]
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_offline_the_default_names_a_model_that_needs_no_download(command, monkeypatch, tmp_path):
    def unreachable(*arguments, **options):
        raise OSError("No route to host")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    words = ("voxel-ige", "reconstruct", ROOT / "voxel_ige/samples/car.png", f"--out={tmp_path}/a")
    command(*words, fails=(dinov2.MODEL, "--model=photo-small"))
    assert not (tmp_path / "a").exists()
    assert voxel_ige.load("photo-small").config.camera_weight


@pytest.mark.slow
def test_the_frozen_features_reach_training_and_no_checkpoint(tmp_path):
    small = {"encoder": "small", "width": 0.125, "resolution": 16, "frozen_stages": 0}
    budget = {"steps": 1, "batch_size": 2, "validation_examples": 2, "optimizer": "adam"}
    model = voxel_ige.train("endless", tmp_path, "photo", dinov2=True, **small, **budget)
    assert next(tmp_path.glob("checkpoints/*")).stat().st_size < 10_000_000  # DINOv2 has 88 MB.
    pictures = np.random.default_rng(0).random((2, 224, 224, 3), np.float32)
    before = model.see(pictures).features[0]
    model.frozen_network().norm.gamma.assign(np.zeros(384))
    assert not np.allclose(before, model.see(pictures).features[0], atol=0.01)
