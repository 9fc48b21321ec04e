"""The shipped model on pictures that are not square, in a frame of their own."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import mulmon_tf
from data_pipelines import images, open_scenes
from mulmon_tf import runs
from mulmon_tf.reports import originals
from run_harness import UserError

SAMPLE = Path(mulmon_tf.__file__).parent / "samples/tabletop"


def write_capture(folder, pictures, cameras, **lens):
    folder.mkdir()
    frames = []
    for number, (picture, pose) in enumerate(zip(pictures, cameras.pose, strict=True)):
        images.write(folder / f"IMG_{number}.png", picture)
        frames.append({"file_path": f"IMG_{number}.png", "transform_matrix": pose.tolist()})
    focal = cameras.intrinsics[0, 0] * min(pictures[0].shape[:2])
    (folder / "transforms.json").write_text(json.dumps({"fl_x": focal, **lens, "frames": frames}))
    return folder


def test_normalize_undoes_a_captures_frame_and_masks_fit_its_pictures(
    command, tmp_path, monkeypatch
):
    model = mulmon_tf.load()
    monkeypatch.setattr(runs, "load", lambda _: model)  # Traced once for both commands.
    scene = open_scenes(SAMPLE).read(0, size=64)
    turn = Rotation.from_rotvec([1, -2, 0.5]).as_matrix()
    cameras = scene.cameras.rebased(np.array([3, -7, 2]), turn, 0.01)
    wide = np.pad(scene.images.repeat(2, 1).repeat(2, 2), [(0, 0), (0, 0), (20, 20), (0, 0)])
    folder, out = write_capture(tmp_path / "capture", wide, cameras), tmp_path / "out"

    summary = json.loads(command("mulmon", "evaluate", f"--data={folder}", "--normalize"))
    assert summary["novel"]["rmse"] < 0.7 * summary["baselines"]["flat_color"]["novel"]["rmse"]

    command("mulmon", "infer", folder, "--normalize", f"--out={out}")
    assert not json.loads((out / "fit.json").read_text())["failed"]
    transform = np.load(out / "latents.npz")["transform"]
    moved = cameras.position @ transform[:3, :3].T + transform[:3, 3]
    np.testing.assert_allclose(moved, cameras.normalized().position, atol=1e-3)
    np.testing.assert_allclose(moved[:, 2], scene.cameras.position[:, 2], atol=0.1)
    mask = np.array(Image.open(out / "masks/IMG_2.png"))
    assert mask.shape == (128, 168)
    np.testing.assert_array_equal(mask == originals.UNSEEN, ~wide[2].any(-1))
    objects = mulmon_tf.Observer(model).observe_scene(scene).predict(scene.cameras[2], False)
    ours, theirs = mask[::2, 20:-20:2] > 0, objects.segmentation > 0
    assert (ours & theirs).sum() > 0.8 * (ours | theirs).sum()


@pytest.mark.slow
def test_infer_says_that_it_has_failed_on_stripes_that_the_model_cannot_draw(command, tmp_path):
    scene, out = open_scenes(SAMPLE).read(0, size=64), tmp_path / "out"
    striped = scene.images.copy()
    striped[:, ::2] = 255
    folder = write_capture(tmp_path / "capture", striped, scene.cameras)
    command("mulmon", "infer", folder, f"--out={out}", status=3)
    fit = json.loads((out / "fit.json").read_text())
    assert fit["rmse"] > fit["trivial_rmse"] > 0
    assert "has failed" in (out / "index.html").read_text()


def test_a_mask_follows_its_pictures_lens(tmp_path):
    squares = (np.indices((90, 120)) // 15).sum(0) % 2
    picture = np.dstack([255 * squares] * 3).astype(np.uint8)
    cameras = open_scenes(SAMPLE).read(0).cameras[:1]
    source = open_scenes(write_capture(tmp_path / "bent", [picture], cameras, k1=0.8))
    scene = source.read(0, size=64)
    white = images.to_floats(scene.images[0, ..., 0])
    mask = originals.of_source(source, 0, scene)[0].mask(np.stack([1 - white, white]))
    seen = mask != originals.UNSEEN
    assert seen.mean() > 0.5
    assert (mask == squares)[seen].mean() > 0.97


def test_the_quick_variant_refuses_a_scene_without_a_size(tmp_path):
    config = runs.folder(None).read_config(runs.Config).model
    with pytest.raises(UserError, match="--scene_radius"):
        runs.create(dataclasses.replace(config, scene_radius=0.0))
    scene = open_scenes(SAMPLE).read(0)
    panorama = write_capture(tmp_path / "a", scene.images, scene.cameras.rebased(0, np.eye(3), 0))
    with pytest.raises(UserError, match="--scene_radius"):
        mulmon_tf.train(panorama, tmp_path / "run", steps=1)
    assert not (tmp_path / "run").exists()
