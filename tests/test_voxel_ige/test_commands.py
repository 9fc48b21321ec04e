import csv
import json

import numpy as np
import pytest
import tensorflow as tf
import trimesh

import voxel_ige
from data_pipelines import ShapeRecords, ShapeSettings, generate_shapes, images, voxelize
from data_pipelines.formats import binvox
from data_pipelines.geometry import frustum
from data_pipelines.records.builder import Job
from run_harness.storage.origin import Origin


@pytest.fixture(scope="module")
def run(shapes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run [1]"
    settings = {
        "resolution": 16,
        "steps": 60,
        "learning_rate": 1e-2,
        "weight_decay": 0,
        "batch_size": 4,
    }
    voxel_ige.train(shapes, folder, "tiny", **settings)
    return folder


@pytest.fixture(scope="module")
def car(shapes):
    return ShapeRecords(shapes).read(3, resolutions=[16, 32])


def test_evaluate_is_the_weighted_iou_of_each_category(command, run, shapes, car, tmp_path):
    flags = f"--run={run}", f"--data={shapes}", "--split=train", "--resolution=32"
    summary = json.loads(command("voxel-ige", "evaluate", *flags, f"--out={tmp_path}"))
    ious = []
    for view, logits in enumerate(
        voxel_ige.load(run)(np.float32(images.flatten(car.images)) / 255)
    ):
        found = frustum.resize(logits[None], 32).numpy()[0] > 0
        truth = frustum.from_world(car.grids[32], car.cameras[view].vectors()).numpy()
        weights = np.diff(np.linspace(0.666, 1.666, 33) ** 3)
        ious.append(((found & truth) * weights).sum() / ((found | truth) * weights).sum())
    assert summary["iou_by_category"]["car"] == pytest.approx(np.mean(ious), abs=1e-3)
    assert (
        summary["iou"]
        == summary["iou_by_step"][2]
        == pytest.approx(np.mean(list(summary["iou_by_category"].values())))
    )
    assert summary["iou"] > 0.15
    assert 0 < summary["f_score"] < 1
    assert 0 < summary["chamfer"] < 0.2
    table = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert [row["category"] for row in (table[0], table[3], table[-1])] == ["plane", "car", "mean"]
    assert float(table[-1]["step_2"]) == round(100 * summary["iou"], 1)


class Oracle:
    """Stands in for a model that predicts one true grid."""

    config, origin = voxel_ige.ModelConfig(), Origin("IGE-Net", "oracle")

    def __init__(self, shape):
        self.cells = frustum.from_world(shape.grids[32], shape.cameras[0].vectors())

    def infer(self, pictures):
        return [tf.where(self.cells, 4.0, -4.0)[None]]


def test_the_result_is_upright_and_where_the_true_shape_is(car):
    camera = {name: float(getattr(car.cameras[0], name)) for name in ("azimuth", "elevation")}
    z_up, y_up = (
        voxel_ige.reconstruct(Oracle(car), car.images[0], voxel_ige.ViewSettings(**camera, up=up))
        for up in "zy"
    )
    assert (z_up.grid & car.grids[32]).sum() / (z_up.grid | car.grids[32]).sum() > 0.85
    np.testing.assert_array_equal(y_up.grid, np.rot90(z_up.grid, -1, (1, 2)))
    again = voxelize(y_up.mesh.vertices, y_up.mesh.faces, 32)
    assert (again & y_up.grid).sum() / (again | y_up.grid).sum() > 0.75


def test_reconstruct_writes_every_format_and_the_export_agrees(command, serve, run, car, tmp_path):
    name = "<b>=car & é"
    images.write(picture := tmp_path / f"{name}.png", car.images[0])
    formats = "--formats=obj,ply,stl,glb,npy,binvox,h5"
    command(
        "voxel-ige",
        "reconstruct",
        picture,
        picture,
        f"--run={run}",
        f"--out={tmp_path / 'out'}",
        formats,
        "--up=z",
    )
    grid = np.load(tmp_path / f"out/{name}.npy")
    np.testing.assert_array_equal(binvox.read(tmp_path / f"out/{name}-2.binvox").grid, grid)
    for ending in ("obj", "ply", "stl", "glb"):
        surface = trimesh.load_mesh(tmp_path / f"out/{name}.{ending}")
        surface.merge_vertices(merge_tex=True, merge_norm=True)  # Across the texture's seams.
        assert surface.is_watertight
        assert surface.volume == pytest.approx(grid.mean(), rel=0.6)
    page = (tmp_path / "out/index.html").read_text()
    assert "&lt;b&gt;=car &amp; é" in page
    assert "<b>" not in page

    for _ in range(2):
        command("voxel-ige", "export", f"--run={run}", f"--out={tmp_path / 'export'}")
    camera = json.loads((tmp_path / "export/2/assets.extra/model.json").read_text())[
        "default_camera"
    ]
    pictures = images.flatten(car.images)
    answers = serve(
        tmp_path / "export/2",
        serving_default={"images": pictures, "cameras": [camera] * 2},
        encoded={"images_bytes": [picture.read_bytes()], "cameras": [camera]},
        frustum_logits={"images": pictures[:1]},
    )
    for signature in ("serving_default", "encoded"):
        assert (
            np.unpackbits(answers[f"{signature}/grid"][0]).reshape(grid.shape) != grid
        ).sum() <= 1
    expected = voxel_ige.reconstruct(voxel_ige.load(run), picture).estimates[-1]
    np.testing.assert_allclose(answers["frustum_logits/logits"][0], expected, atol=1e-4)


@pytest.mark.slow
def test_init_from_grows_a_run(command, run, shapes, tmp_path):
    data, grown = f"--data={shapes}", f"--run={tmp_path}"
    command("voxel-ige", "train", data, grown, f"--init_from={run}", "--resolution=32", "--steps=0")
    scores = [
        json.loads(
            command(
                "voxel-ige",
                "evaluate",
                data,
                flag,
                "--split=train",
                "--resolution=32",
                "--max_views=1",
            )
        )
        for flag in (grown, f"--run={run}")
    ]
    assert scores[0]["variant"] == "ige/small/32"
    assert scores[0]["iou_by_step"] == pytest.approx(scores[1]["iou_by_step"], abs=0.02)


def test_data_that_is_coarser_than_the_model_decides_the_resolution(command, run, tmp_path):
    data, shrunk = f"--data={tmp_path / 'data'}", tmp_path / "shrunk"
    counts = "--train=13", "--validation=0", "--test=3", "--views=1", "--workers=1"
    command("data-pipelines", "shapes", f"--out={tmp_path / 'data'}", "--resolutions=8", *counts)
    command("voxel-ige", "train", data, f"--run={shrunk}", f"--init_from={run}", "--steps=0")
    parent, child = (
        json.loads(command("voxel-ige", "evaluate", data, f"--run={each}"))
        for each in (run, shrunk)
    )
    assert (parent["resolution"], child["variant"]) == (8, "ige/small/8")
    assert child["iou"] > 0.7 * parent["iou"] > 0.05


def test_mistakes_are_named_and_leave_nothing_behind(command, run, scenes, shapes, tmp_path):
    new, data, trained = tmp_path / "new", f"--data={shapes}", f"--run={run}"
    (tmp_path / "cut.png").write_bytes(
        images.encode_png(np.arange(999, dtype=np.uint8).reshape(27, 37))[:-30]
    )
    command("voxel-ige", "train", f"--data={scenes}", f"--run={new}", fails="holds scenes")
    command("voxel-ige", "train", data, f"--run={new}", "--resolution=128", fails="--resolutions")
    command("voxel-ige", "train", data, f"--run={new}", "--resolution=48", fails="power of two")
    command("voxel-ige", "train", data, f"--run={new}", "--backgrounds=nowhere", fails="nowhere")
    command(
        "voxel-ige",
        "train",
        data,
        f"--run={new}",
        "--preset=tiny",
        "--encoder_weights=imagenet",
        fails="--encoder_weights",
    )
    command(
        "voxel-ige",
        "train",
        data,
        f"--run={new}",
        f"--init_from={run}",
        "--width=0.25",
        fails="width was",
    )
    command(
        "voxel-ige", "reconstruct", tmp_path / "cut.png", trained, f"--out={new}", fails="cut.png"
    )
    command(
        "voxel-ige",
        "reconstruct",
        tmp_path / "none.png",
        trained,
        f"--out={new}",
        fails="does not exist",
    )
    command(
        "voxel-ige",
        "reconstruct",
        tmp_path / "cut.png",
        trained,
        f"--out={new}",
        "--formats=objj",
        fails="'obj'",
    )
    command("voxel-ige", "reconstruct", trained, f"--out={new}", fails="image")
    assert [path.name for path in tmp_path.iterdir()] == ["cut.png"]


def test_a_far_camera_gets_a_warning_with_the_range(run, car, caplog):
    voxel_ige.reconstruct(voxel_ige.load(run), car.images[0], voxel_ige.ViewSettings(elevation=70))
    assert "elevation 70 (trained on 25" in caplog.text


def test_training_shapes_are_scored_only_on_request(command, tmp_path):
    settings = ShapeSettings(train=2, validation=0, test=0, views=1, resolutions=(8,))
    generate_shapes(data := tmp_path / "data", settings, Job(workers=1))
    voxel_ige.train(data, tmp_path / "run", "tiny", steps=0, resolution=8, num_steps=0)
    flags = f"--data={data}", f"--run={tmp_path / 'run'}"
    command("voxel-ige", "evaluate", *flags, fails="--split=train")
    assert json.loads(command("voxel-ige", "evaluate", *flags, "--split=train"))["shapes"] == 2
