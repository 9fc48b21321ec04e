"""The published presets, and the command that trains them at each resolution."""

import contextlib
import csv
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import voxel_ige
from data_pipelines import ShapeRecords
from data_pipelines.generators.renderings import RenderingRecipe
from data_pipelines.records.endless_examples import EndlessExamples
from data_pipelines.shapes.shape import CATEGORIES
from voxel_ige import table_6
from voxel_ige.inner_loop import InnerLoop
from voxel_ige.networks.encoders import weights


def test_the_ladder_prints_table_6_and_goes_on_where_it_stopped(command, shapes, tmp_path):
    flags = "--preset=tiny", f"--data={shapes}", f"--out={tmp_path}", "--validation_examples=0"
    flags += ("--num_steps=1", "--steps=1")
    command("voxel-ige", "ladder", *flags, "--resolution=32")
    (first,) = tmp_path.glob("32/checkpoints/*")
    written = first.stat().st_mtime_ns
    printed = command("voxel-ige", "ladder", *flags, "--resolution=64")
    assert first.stat().st_mtime_ns == written

    lines = (tmp_path / "table-6.csv").read_text().splitlines()
    rows = {row["category"]: row for row in csv.DictReader(lines)}
    summary = voxel_ige.evaluate(voxel_ige.load(tmp_path / "64"), ShapeRecords(shapes, "test"))
    scores = json.loads((tmp_path / "scores/64.json").read_text())
    assert scores["iou_by_category"] == pytest.approx(summary["iou_by_category"])
    assert float(rows["mean"]["ours_64"]) == round(100 * summary["iou"], 1)
    assert float(rows["plane"]["paper_64"]) == 44.8
    assert "52.6" in printed
    assert (tmp_path / "table-6.png").stat().st_size > 10_000


def test_the_ladder_refuses_at_once_what_would_stop_a_later_run(command, shapes, tmp_path):
    flags = "--preset=tiny", f"--out={tmp_path}"
    command("voxel-ige", "ladder", *flags, f"--data={shapes}", fails="not of 128")
    command("voxel-ige", "ladder", *flags, "--data=endless", fails="--test_data")
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").write_text("mine")
    command("voxel-ige", "ladder", *flags, f"--data={shapes}", "--resolution=32", fails="already")


@pytest.mark.parametrize("encoder", ["mobilenet-v2", "inception-v4"])
def test_the_papers_categories_average_to_its_means(encoder):
    for column in table_6.published(encoder)[1].values():
        mean = np.mean([column[name] for name in CATEGORIES])
        assert mean == pytest.approx(column["mean"], abs=0.1)


def test_shrinking_kernels_leaves_the_outputs_alone():
    layers = keras.layers
    maps = pictures = keras.Input((8, 8, 3))
    for convolution in (layers.Conv2D(6, 3), layers.DepthwiseConv2D(3, use_bias=False)):
        maps = layers.ReLU()(layers.BatchNormalization()(convolution(maps)))
    encoder, random = keras.Model(pictures, maps), np.random.default_rng(0)
    encoder.set_weights([random.uniform(0.2, 1, each.shape) for each in encoder.weights])
    batch = random.normal(size=(2, 8, 8, 3))
    before, kernel = encoder(batch), encoder.layers[1].kernel.numpy()
    weights.shrink_kernels(encoder)
    np.testing.assert_allclose(encoder(batch), before, rtol=1e-4, atol=1e-4)
    assert np.linalg.norm(encoder.layers[1].kernel) < 0.2 * np.linalg.norm(kernel)


def test_the_fused_inner_step_has_the_gradients_of_the_plain_one():
    loop, start = InnerLoop(3, clip=0.7), tf.random.stateless_normal([2, 4, 4, 4], [0, 0])
    gradients = []
    for fused in (False, True):
        with tf.GradientTape() as tape:
            tape.watch(start)
            loss = tf.reduce_sum(tf.square(loop.follow(tf.sin, start, fused)[-1] - 1))
        gradients.append(tape.gradient(loss, [start, *loop.weights]))
    for plain, quick in zip(*gradients, strict=True):
        np.testing.assert_allclose(quick, plain, rtol=1e-4, atol=1e-5)


def test_endless_renderings_show_their_grids_also_when_mirrored():
    recipe = RenderingRecipe(64, views=1)
    places = tf.data.Dataset.from_tensor_slices((np.zeros(3, int), np.array([2, 3, 131])))
    with contextlib.closing(EndlessExamples(recipe)) as examples:
        taken = list(examples(places).as_numpy_iterator())
    np.testing.assert_array_equal(taken[2]["occupancy"], taken[1]["occupancy"][:, ::-1])
    for example in taken:
        drawn, outline = (example["images"] < 1).any(-1)[::2, ::2], example["occupancy"].any(-1)
        assert (drawn & outline).sum() > 0.85 * (drawn | outline).sum()
