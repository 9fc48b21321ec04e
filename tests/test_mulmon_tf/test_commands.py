import csv
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import mulmon_tf
from data_pipelines import Cameras, convert_scenes, images, open_scenes
from data_pipelines.scenes.collections import Subset
from mulmon_tf import evaluation, metrics, runs


@pytest.fixture(scope="module")
def run(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    mulmon_tf.train(scenes, folder / "first", "tiny")
    return shutil.move(folder / "first", folder / "moved [é]")


def test_a_run_records_what_it_took_from_the_data(run):
    stored = json.loads((run / "config.json").read_text())
    assert (
        stored["config"]["model"].items()
        >= {"image_size": 32, "viewpoint_encoding": "authors"}.items()
    )
    assert stored["dataset"]["cameras"]["elevation"] == pytest.approx([19.48, 19.48], abs=0.01)
    tags = {
        split: set(
            EventAccumulator(str(shutil.copytree(run / "tensorboard" / split, run.parent / split)))
            .Reload()
            .Tags()["tensors"]
        )
        for split in ("train", "validation")
    }
    assert tags["train"] >= {"loss", "loss/query", "learning_rate"}
    assert tags["validation"] >= {"novel/rmse", "observed/miou", "scene_0"}


def test_init_from_takes_the_weights_and_measures_the_new_scale(scenes, tmp_path):
    child = mulmon_tf.train(scenes, tmp_path / "a", init_from="quick", steps=0, scene_radius=99.0)
    parent = mulmon_tf.load("quick")
    np.testing.assert_equal(child.refiner.get_weights(), parent.refiner.get_weights())
    assert child.config.scene_radius == 99
    grandchild = mulmon_tf.train(scenes, tmp_path / "b", init_from=tmp_path / "a", steps=0)
    half_width = 10.517 * np.tan(np.radians(49.13) / 2)
    assert grandchild.config.scene_radius == pytest.approx(half_width, abs=0.01)


def test_init_from_refuses_weights_that_do_not_fit(command, run, scenes, tmp_path):
    flags = f"--data={scenes}", f"--run={tmp_path / 'c'}", f"--init_from={run}"
    command("mulmon", "train", *flags, "--latent_size=8", fails="latent_size")


def test_the_quick_background_starts_at_a_far_colour_of_the_data(tmp_path):
    green = np.array([10, 200, 40], np.uint8)
    folder = shutil.copytree(Path(mulmon_tf.__file__).parent / "samples/tabletop", tmp_path / "a")
    for path in folder.glob("*.png"):
        images.write(path, np.tile(green, (64, 64, 1)))
    settings = {"init_from": "quick", "steps": 0, "validation_examples": 0}
    blank = mulmon_tf.Observer(mulmon_tf.train(folder, tmp_path / "run", **settings))
    picture = blank.predict(Cameras.orbit(30, 20, 10, 49), uncertainty=False).image
    np.testing.assert_allclose(np.median(picture, (0, 1)), green / 255, atol=0.05)


def test_evaluate_keeps_predictions_that_give_its_scores(command, run, scenes, tmp_path):
    out = tmp_path / "scores"
    summary = json.loads(
        command(
            "mulmon", "evaluate", f"--run={run}", f"--data={scenes}", "--views=2,0", f"--out={out}"
        )
    )
    assert (summary["variant"], summary["step"], summary["scenes"]) == ("released", 3, 2)
    rows = list(csv.DictReader((out / "scores.csv").read_text().splitlines()))
    assert summary["novel"]["rmse"] == pytest.approx(
        np.mean([float(row["novel_rmse"]) for row in rows])
    )
    scene, kept = open_scenes(scenes, "test").read(1).views([1, 3]), out / "predictions/00001"
    pictures, masks = (
        [np.array(Image.open(kept / f"{kind}_0{v}.png")) for v in (1, 3)]
        for kind in ("view", "mask")
    )
    assert metrics.rmse(scene.images / 255, np.divide(pictures, 255)) == pytest.approx(
        float(rows[1]["novel_rmse"]), abs=2e-3
    )
    flat, shares = [], []
    for each in open_scenes(scenes, "test"):
        color = each.images[[0, 2]].mean((0, 1, 2))
        flat.append(np.sqrt(np.square(each.images[[1, 3]] - color).sum(-1).mean()) / 255)
        for mask in each.masks[[1, 3]]:
            areas = np.unique(mask, return_counts=True)[1] / mask.size
            shares.append(np.mean(areas * (areas > 0.05)))
    guesses = {name: scores["novel"] for name, scores in summary["baselines"].items()}
    assert guesses["flat_color"]["rmse"] == pytest.approx(np.mean(flat), rel=1e-3)
    assert guesses["all_background"]["miou"] == pytest.approx(np.mean(shares))
    assert metrics.miou(metrics.ious(scene.masks, np.array(masks))) == pytest.approx(
        float(rows[1]["novel_miou"])
    )


def test_evaluate_says_when_its_scenes_are_not_test_scenes(command, run, tmp_path):
    folder, flags = (
        Path(mulmon_tf.__file__).parent / "samples/tabletop",
        [f"--run={run}", "--views=0"],
    )
    convert_scenes(folder, tmp_path / "one")
    for data, warning, split in [
        (folder, "not divided", "all"),
        (tmp_path / "one", "no test split", "train"),
    ]:
        out = command("mulmon", "evaluate", f"--data={data}", *flags, warns=[warning])
        assert json.loads(out)["split"] == split
    command("mulmon", "evaluate", f"--data={data}", *flags, "--split=test", fails="Others: train")


def test_training_scenes_are_scored_only_on_request(command, tmp_path):
    folder, run = Path(mulmon_tf.__file__).parent / "samples/tabletop", tmp_path / "run"
    mulmon_tf.train(folder, run, "tiny", steps=0, image_size=32)
    flags = f"--data={folder}", f"--run={run}"
    command("mulmon", "evaluate", *flags, fails="--split=train")
    command("mulmon", "study", "slots", *flags, f"--out={tmp_path / 'out'}", fails="--split=train")
    assert json.loads(command("mulmon", "evaluate", *flags, "--split=train", "--views=0"))["scenes"]


def test_each_scene_is_scored_with_noise_of_its_own(run, scenes):
    source = open_scenes(scenes)
    twice, blank = Subset(source, np.array([0, 0]), 0), mulmon_tf.Observer(mulmon_tf.load(run))
    first, second = (
        [outcome.observer.belief for outcome in evaluation.outcomes(blank, twice, [0])]
        for _ in range(2)
    )
    np.testing.assert_array_equal(first, second)
    assert np.abs(first[0] - first[1]).max() > 1e-4


def test_a_preset_whose_model_is_not_used_says_so(run, tmp_path, caplog):
    assert runs.resolve(tmp_path, "tiny", run).model == runs.resolve(run, None, None).model
    assert not caplog.text  # What a run took from its data is no disagreement.
    config = runs.resolve(tmp_path, "quick", run)
    assert (config.model.variant, config.training.optimizer) == ("released", "muon")
    assert "That of --init_from is used" in caplog.text
    assert "variant released, not quick" in caplog.text


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--num_steps=1001", "limit of 1,000"),
        ("--latent_size=1000000", "limit of 4,096"),
        ("--variant=gqn --gqn_channels=1000000", "limit of 2,048"),
        ("--batch_size=1000000", "limit of 65,536"),
        ("--scene_radius=nan", "--scene_radius"),
        ("--exposure_jitter=inf", "--exposure_jitter"),
    ],
)
def test_settings_have_limits(command, tmp_path, flag, message):
    command("mulmon", "train", "--data=none", f"--run={tmp_path}", *flag.split(), fails=message)


def test_infer_repeats_exactly_and_sample_varies(command, run, scenes, tmp_path):
    for name in ("a", "b"):
        command(
            "mulmon",
            "infer",
            scenes,
            f"--run={run}",
            f"--out={tmp_path / name}",
            "--views=0,1",
            status=3,
            warns=["has failed"],
        )
    assert (tmp_path / "a/latents.npz").read_bytes() == (tmp_path / "b/latents.npz").read_bytes()
    observer = mulmon_tf.Observer(mulmon_tf.load(run)).observe_scene(
        open_scenes(scenes, "test").read(0).views([0, 1])
    )
    np.testing.assert_array_equal(np.load(tmp_path / "a/latents.npz")["stddev"], observer.stddev)
    assert {path.name for path in (tmp_path / "a").iterdir()} == {
        "latents.npz",
        "sheet.png",
        "orbit.gif",
        "fit.json",
        "index.html",
        "masks",
    }
    masks = [np.array(Image.open(path)) for path in sorted((tmp_path / "a/masks").iterdir())]
    cameras = open_scenes(scenes, "test").read(0).cameras
    assert (masks == observer.predict(cameras, False).segmentation).mean() > 0.999
    assert "variant released" in (tmp_path / "a/index.html").read_text()
    command("mulmon", "sample", f"--run={run}", f"--out={tmp_path / 'samples'}", "--count=2")
    assert np.ptp(np.load(tmp_path / "samples/latents.npz")["latents"], axis=0).min() > 0


@pytest.mark.slow
def test_real_gqn_files_train_score_and_serve(command, serve, reference, tmp_path):
    data, run = reference / "gqn/shepard_metzler_5_parts", f"--run={tmp_path / 'run'}"
    command("mulmon", "train", "--preset=tiny", f"--data={data}", run)
    summary = json.loads(command("mulmon", "evaluate", f"--data={data}", run))
    assert summary["novel"]["miou"] is None
    assert 0 < summary["novel"]["rmse"] < 1
    command("mulmon", "export", run, f"--out={tmp_path / 'export [1]'}")

    scene, blank = (
        open_scenes(data, "test").read(0),
        mulmon_tf.Observer(mulmon_tf.load(tmp_path / "run")),
    )
    one, three = (blank.copy().observe_scene(scene.views(range(count))) for count in (1, 3))
    pictures, vectors = np.stack([scene.images[:3]] * 2), np.stack([scene.viewpoints[:3]] * 2)
    queries, expected = (
        {"query_viewpoints": scene.viewpoints[None, 5:7]},
        three.predict(scene.viewpoints[5:7]),
    )
    rest = {"posterior": one.belief[None], "views_seen": 1, "viewpoints": vectors[:1, 1:]}
    whole = {
        "images": pictures,
        "viewpoints": vectors,
        "query_viewpoints": np.stack([scene.viewpoints[5:7]] * 2),
    }
    answers = serve(
        tmp_path / "export [1]/1",
        prior={"batch_size": 2},
        observe={**rest, "images": pictures[:1, 1:]},
        observe_encoded={
            **rest,
            "images_bytes": [[images.encode_png(each) for each in pictures[0, 1:]]],
        },
        predict={"posterior": three.belief[None], **queries},
        uncertainty={"posterior": three.belief[None], **queries},
        serving_default=whole,
        batched=whole,
    )
    for key, value in {
        "prior/posterior": blank.belief,
        "observe/posterior": three.belief,
        "observe_encoded/posterior": three.belief,
        "predict/image": expected.image,
        "predict/components": expected.components,
        "uncertainty/uncertainty": expected.uncertainty,
        "serving_default/image": expected.image,
        "batched/image": expected.image,
    }.items():
        np.testing.assert_allclose(answers[key][-1], value, atol=1e-4, err_msg=key)
    assert answers["observe/views_seen"] == 3


def test_an_imported_checkpoint_infers_the_authors_scene(command, reference, tmp_path):
    run = f"--run={tmp_path / 'run'}"
    command(
        "mulmon",
        "import",
        reference / "mulmon-reference/checkpoint-epoch1.pth",
        run,
        "--num_slots=2",
    )
    command(
        "mulmon",
        "infer",
        reference / "mulmon-author-scene",
        run,
        f"--out={tmp_path / 'out'}",
        "--views=0",
        "--num_steps=2",
        status=3,
    )
    assert np.load(tmp_path / "out/latents.npz")["mean"].shape == (2, 16)


def test_import_runs_no_code_from_the_file(command, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "odd.pth").write_bytes(pickle.dumps({"model": MakesAFolder()}, protocol=2))
    command("mulmon", "import", tmp_path / "odd.pth", f"--run={tmp_path / 'run'}", fails="odd.pth")
    assert [path.name for path in tmp_path.iterdir()] == ["odd.pth"]


def test_mistakes_are_named_and_leave_nothing_behind(command, run, scenes, shapes, tmp_path):
    new, data, trained = tmp_path / "new", f"--data={scenes}", f"--run={run}"
    command("mulmon", "evaluate", trained, data, f"--out={new}", fails=["--observed=5", "1..4"])
    command("mulmon", "evaluate", trained, data, "--split=tset", fails="'test'")
    command("mulmon", "evaluate", f"--run={scenes}", data, fails="not a run")
    command("mulmon", "train", f"--data={shapes}", f"--run={new}", fails="holds shapes")
    command("mulmon", "train", data, f"--run={new}", "--preset=cle_mv", fails="'cle-mv'")
    command("mulmon", "train", data, f"--run={new}", "--num_slot=3", fails="'--num_slots'")
    command("mulmon", "train", data, f"--run={new}", "--variant=relased", fails="'released'")
    command("mulmon", "train", data, f"--run={new}", "--steps=1", "--minutes=1", fails="not both")
    command(
        "mulmon",
        "train",
        data,
        f"--run={new}",
        "--preset=tiny",
        "--image_size=16",
        fails="31 pixels",
    )
    command("mulmon", "train", data, f"--run={scenes}", fails="already holds")
    changes = "--latent_size=8", "--recompute"
    command("mulmon", "train", data, trained, *changes, fails="latent_size was 16, now 8. Undo")
    command("mulmon", "train", data, trained, "--max_scenes=2", fails="records was 5, now 2")
    command("mulmon", "infer", scenes, trained, f"--out={scenes}", fails="already holds")
    command("mulmon", "infer", scenes, trained, f"--out={new}", "--views=9", fails="0 to 3")
    command("mulmon", "export", trained, f"--out={scenes}", fails="other than exported versions")
    command("voxel-ige", "export", trained, f"--out={new}", fails="a run of `mulmon`")
    assert not list(tmp_path.iterdir())


def test_viewpoints_of_another_kind_are_refused(command, run, reference):
    data = reference / "gqn/shepard_metzler_5_parts"
    command(
        "mulmon", "evaluate", f"--run={run}", f"--data={data}", fails=["no cameras", "'authors'"]
    )
