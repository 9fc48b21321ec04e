"""From a generated table to its files."""

import json
import re
import shutil

import mujoco
import numpy as np
import pytest
import trimesh
from scipy import ndimage

import scene_objects
from data_pipelines import images, open_capture
from data_pipelines.segmentation import weights
from scene_objects import Settings, pipeline
from scene_objects.calibration import scene as scenes


def test_extract_writes_each_object_in_the_captures_frame(command, table, tmp_path):
    out, capture = tmp_path / "out", shutil.copytree(table / "capture", tmp_path / "<b>&")
    command("scene-objects", "extract", capture, f"--out={out}", "--nosegmenter")
    scores = json.loads(
        command("scene-objects", "evaluate", out, f"--truth={table / 'truth'}", "--millimetres=10")
    )
    assert scores["objects"] == 2
    assert scores["miou"] > 0.75
    assert scores["f_score"] > 0.7

    about, scene = json.loads((out / "objects.json").read_text()), trimesh.load(out / "scene.glb")
    for entry in about["objects"]:
        solid = trimesh.load_mesh(out / entry["mesh"])
        assert solid.is_watertight
        assert solid.volume == pytest.approx(entry["volume"], rel=1e-3)
        pose, name = scene.graph[entry["name"]]
        np.testing.assert_allclose(
            scene.geometry[name].copy().apply_transform(pose).bounds, entry["box"], atol=1e-3
        )
    depth, true = (
        images.read_labels(out / "depth/003.png") * about["depth_scale"],
        np.load(table / "truth/depth/003.npy"),
    )
    assert np.median(np.abs(depth / true - 1)[depth > 0]) < 0.01
    model = mujoco.MjModel.from_xml_path(str(out / "scene.xml"))
    mujoco.mj_step(model, data := mujoco.MjData(model), 1000)
    assert np.abs(data.qpos - model.qpos0).max() < 0.02
    page = (out / "index.html").read_text("utf-8")
    assert "&lt;b&gt;&amp;" in page
    assert "<b>" not in page
    assert not re.findall(r"https?://\S*", page)  # It needs no network.
    command("scene-objects", "extract", capture, f"--out={out}", fails="already holds")


@pytest.mark.slow
def test_masks_of_two_views_and_depths_are_used(table, tmp_path):
    capture = shutil.copytree(table, tmp_path / "copy")
    cameras = json.loads((capture / "capture/transforms.json").read_text())
    for number, frame in enumerate(cameras["frames"]):
        frame.update(
            file_path=f"capture/{frame['file_path']}",
            depth_file_path=f"truth/depth/{number:03}.npy",
        )
        if number in (1, 7):  # They say that the two things are one object.
            images.write(
                capture / f"{number}.png",
                images.to_bytes(images.read_labels(table / f"truth/masks/{number:03}.png") > 0),
            )
            frame["mask"] = f"{number}.png"
    (capture / "transforms.json").write_text(json.dumps({**cameras, "depth_unit_scale_factor": 1}))
    found = scene_objects.extract(capture, Settings(segmenter=False, completion=False))
    assert len(found.objects) == 1


def test_a_flat_patch_that_the_user_masked_in_one_view_is_not_dropped(table, tmp_path):
    capture = shutil.copytree(table / "capture", tmp_path / "copy")
    mask = images.read_labels(table / "truth/masks/002.png").astype(np.uint8)
    assert not mask[100:110, 70:82].any()
    mask[100:110, 70:82] = 9
    images.write(capture / "mask.png", mask)
    cameras = json.loads((capture / "transforms.json").read_text())
    cameras["frames"][2]["mask"] = "mask.png"
    (capture / "transforms.json").write_text(json.dumps(cameras))
    (capture / "images/005.jpg").write_bytes(b"")
    found = pipeline.extract(capture, Settings(segmenter=False, completion=False))
    assert len(found.objects) == 3
    assert list(found.capture.left_out) == ["005"]


def test_without_the_segmenters_weights_it_refuses(command, table, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_first_attempt", lambda: weights.Unavailable("It is offline."))
    out = tmp_path / "out"
    command("scene-objects", "extract", table / "capture", f"--out={out}", fails="--nosegmenter")
    assert not out.exists()


@pytest.mark.slow
def test_the_default_path_parts_touching_objects_and_a_click_restores_one(command, tmp_path):
    flags = "--objects=3", "--views=12", "--width=280", "--gap=0", "--printed", "--gloss=0.5"
    command("scene-objects", "table", f"--out={tmp_path / 'table'}", *flags, "--seed=2")
    first, truth = tmp_path / "first", tmp_path / "table/truth"
    command("scene-objects", "extract", tmp_path / "table/capture", f"--out={first}")
    scores = scene_objects.evaluate(first, truth, millimetres=10)
    assert scores["objects"] == 3
    assert scores["miou"] > 0.85
    assert scores["f_score"] > 0.8

    depths = ndimage.distance_transform_edt(images.read_labels(first / "masks/004.png") == 3)
    y, x = np.unravel_index(depths.argmax(), depths.shape)
    edited = tmp_path / "edited"
    command("scene-objects", "edit", first, f"--out={edited}", "--drop=3", f"--add=004:{x},{y}")
    again = scene_objects.evaluate(edited, truth, millimetres=10)
    assert again["objects"] == 3
    assert again["miou"] > 0.8


@pytest.mark.slow
def test_a_real_subject_that_fills_the_frame_is_one_whole_object(reference):
    result = pipeline.extract(reference / "captures/buddha")
    (head,) = result.objects
    assert head.fit > 0.9
    assert trimesh.Trimesh(head.mesh.vertices, head.mesh.faces).is_watertight
    length, width, height = head.box(result.stage.up)[1]
    assert height > 1.2 * length > width  # It is taller than it is wide, topknot and all.


@pytest.mark.slow
def test_the_flat_top_of_an_unsupported_object_is_not_taken_for_a_table(tmp_path):
    (tmp_path / "meshes").mkdir()
    trimesh.creation.box([1, 0.3, 0.8]).export(tmp_path / "meshes/box.ply")
    settings = scene_objects.TableSettings(
        objects=1, views=12, width=280, table=False, meshes=str(tmp_path / "meshes"), seed=0
    )
    scene_objects.generate_table(tmp_path / "table", settings)
    scene_objects.extract_files(tmp_path / "table/capture", tmp_path / "out")
    scores = scene_objects.evaluate(tmp_path / "out", tmp_path / "table/truth")
    assert (scores["objects"], scores["miou"] > 0.9) == (1, True)


def test_an_empty_table_and_too_few_views_are_refused(command, tmp_path):
    flags = "--objects=0", "--width=128", "--views=8", "--arc=200"
    command("scene-objects", "table", f"--out={tmp_path / 'empty'}", *flags)
    capture = tmp_path / "empty/capture"
    flags = "--nosegmenter", "--nocompletion"
    command(
        "scene-objects", "extract", capture, f"--out={tmp_path / 'out'}", *flags, fails="No object"
    )
    assert not (tmp_path / "out").exists()
    for path in sorted((capture / "images").iterdir())[3:]:
        path.unlink()
    command("scene-objects", "extract", capture, f"--out={tmp_path / 'few'}", fails="too few")
    assert not (tmp_path / "few").exists()


def test_masks_that_hide_the_table_leave_a_support_under_the_objects(table, tmp_path):
    capture = shutil.copytree(table / "capture", tmp_path / "capture")
    transforms = json.loads((capture / "transforms.json").read_text())
    for number, frame in enumerate(transforms["frames"]):
        frame["mask_path"] = f"keep-{number}.png"
        ids = images.read_labels(table / f"truth/masks/{number:03}.png")
        images.write(capture / frame["mask_path"], np.uint8(255 * (ids > 0)))
    (capture / "transforms.json").write_text(json.dumps(transforms))
    scene = scenes.measure(scenes.calibrate(open_capture(capture), Settings()))
    assert scene.has_support
    for path in (table / "truth/objects").iterdir():
        heights = scene.stage.of_points(trimesh.load(path).vertices)[:, 2]
        assert abs(heights.min()) < 0.2 * np.ptp(heights)
