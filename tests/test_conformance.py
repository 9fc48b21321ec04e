"""Every model goes through XLA, Keras's `fit`, and `.keras` files."""

import dataclasses
import functools
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import mulmon_tf
import voxel_ige
from data_pipelines import SceneExamples, ShapeExamples, ShapeRecords, open_scenes
from mulmon_tf.runs import create
from run_harness.training.muon import Muon

SCENE_MODEL = mulmon_tf.ModelConfig(
    "released",
    2,
    12,
    2,
    image_size=32,
    viewpoint_encoding="camera",
    viewpoint_size=16,
    refiner_stride=2,
    max_observed=2,
)
SHAPE_MODEL = voxel_ige.ModelConfig(
    "small", resolution=8, width=0.06, num_steps=1, energy_init_scale=1.0
)
CONFIGS = {
    "paper": dataclasses.replace(SCENE_MODEL, variant="paper", num_steps=1),
    "released": SCENE_MODEL,
    "quick": dataclasses.replace(SCENE_MODEL, variant="quick", num_steps=1, scene_radius=4.8),
    "fused": dataclasses.replace(
        SCENE_MODEL, variant="fused", latent_size=28, num_steps=1, query_side=8, scene_radius=4.8
    ),
    "quick without cameras": dataclasses.replace(
        SCENE_MODEL, variant="quick", num_steps=1, viewpoint_encoding="pose", viewpoint_size=9
    ),
    "iodine": dataclasses.replace(SCENE_MODEL, variant="iodine", max_observed=1, max_queries=1),
    "gqn": dataclasses.replace(SCENE_MODEL, variant="gqn", gqn_channels=4, latent_size=2),
    "ige": SHAPE_MODEL,
    "columns": dataclasses.replace(SHAPE_MODEL, estimator="columns", loss="both", camera_weight=1),
    "baseline": dataclasses.replace(SHAPE_MODEL, estimator="baseline", num_steps=0),
}


ENCODERS = {"mobilenet": "mobilenet-v2", "inception": "inception-v4"}


def make(name, scenes, shapes, precision="float32"):
    keras.utils.set_random_seed(0)
    config = CONFIGS.get(name) or dataclasses.replace(SHAPE_MODEL, encoder=ENCODERS[name])
    if isinstance(config, voxel_ige.ModelConfig):
        return voxel_ige.IGENet(config, precision), ShapeExamples(ShapeRecords(shapes), 8).batches(
            2
        )
    examples = SceneExamples(
        open_scenes(scenes), config.viewpoint_encoding, 32, 3, (1, config.max_observed)
    )
    return create(config, precision), examples.batches(2)


def gradients_of(model, batch, xla=False):
    noise = model.draw_noise({key: value[0] for key, value in batch.items()}, tf.constant([0, 0]))

    def gradients(batch, noise):
        with tf.GradientTape() as tape:
            loss = model.loss_terms(batch, noise)["loss"]
        found = tape.gradient(loss, model.trainable_weights, unconnected_gradients="zero")
        return tf.concat([tf.reshape(each, [-1]) for each in found], 0)

    inputs = batch, {key: tf.stack([value, -value]) for key, value in noise.items()}
    return tf.function(gradients, jit_compile=xla, autograph=False)(*inputs)


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.slow
def test_xla_gives_the_gradients_of_graph_mode(name, scenes, shapes):
    model, batches = make(name, scenes, shapes)
    batch = next(iter(batches))
    plain, compiled = (gradients_of(model, batch, xla) for xla in (False, True))
    assert np.linalg.norm(compiled - plain) < 0.01 * np.linalg.norm(plain)


def test_recomputing_changes_no_gradient(scenes, shapes):
    model, batches = make("released", scenes, shapes)
    frugal = create(dataclasses.replace(model.config, recompute=True))
    frugal.set_weights(model.get_weights())
    batch = {**next(iter(batches)), "num_observed": tf.constant([2, 2])}
    plain, again = gradients_of(model, batch), gradients_of(frugal, batch)
    assert np.linalg.norm(again - plain) < 1e-4 * np.linalg.norm(plain)


@pytest.mark.parametrize("name", ["fused", "quick without cameras"])
@pytest.mark.slow
def test_the_shortcut_changes_no_gradient(name, scenes, shapes):
    model, batches = make(name, scenes, shapes)
    batch = {**next(iter(batches)), "num_observed": tf.constant([2, 2])}
    short = gradients_of(model, batch)
    model.parts = dataclasses.replace(model.parts, shortcuts=False)
    plain = gradients_of(model, batch)
    assert np.linalg.norm(short - plain) < 1e-4 * np.linalg.norm(plain)


def test_bfloat16_gives_ige_net_nearly_the_gradients_of_float32(scenes, shapes):
    model, batches = make("ige", scenes, shapes)
    halved = voxel_ige.IGENet(model.config, "bfloat16")
    halved.set_weights(model.get_weights())
    batch, found = next(iter(batches)), []
    for each in (model, halved):
        with tf.GradientTape() as tape:
            loss = each.loss_terms(batch, {}, training=False)["loss"]
        gradients = tape.gradient(loss, each.trainable_weights, unconnected_gradients="zero")
        found.append(np.concatenate([np.ravel(gradient) for gradient in gradients]))
    assert 0 < np.linalg.norm(found[1] - found[0]) < 0.1 * np.linalg.norm(found[0])


@pytest.mark.slow
def test_fit_learns_and_keras_files_open_in_a_fresh_process(scenes, shapes, tmp_path):
    for name in ("quick", "ige"):
        model, batches = make(name, scenes, shapes)
        model.compile(keras.optimizers.Adam(1e-3))
        losses = model.fit(
            batches.take(1).cache().repeat(), steps_per_epoch=4, epochs=2, verbose=0
        ).history["loss"]
        assert losses[1] < losses[0]
        model.origin = dataclasses.replace(model.origin, camera_ranges={"distance": [2.0, 3.0]})
        model.save(tmp_path / f"{name}.keras")
        batch = {key: value.numpy() for key, value in next(iter(batches)).items()}
        np.savez(
            tmp_path / f"{name}.npz",
            **batch,
            expected=model(batch["images"] if name == "ige" else batch),
        )
    script = """
import keras, numpy as np
from mulmon_tf import MulMON
from voxel_ige import IGENet
for name in ("quick", "ige"):
    batch = dict(np.load(f"{folder}/{name}.npz"))
    expected, model = batch.pop("expected"), keras.saving.load_model(f"{folder}/{name}.keras")
    found = model(batch["images"] if name == "ige" else batch)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert model.origin.camera_ranges == {"distance": [2.0, 3.0]}
"""
    subprocess.run([sys.executable, "-c", f"folder = {str(tmp_path)!r}{script}"], check=True)


def lacking_gpu_kernels(graph):
    """The operations, with their types, for which TensorFlow's registry has no GPU kernel."""
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]

    def fits(kernel, node):
        return kernel.device_type in ("GPU", "DEFAULT") and all(
            each.name not in node.attr
            or node.attr[each.name].type in [0, *each.allowed_values.list.type]
            for each in kernel.constraint
        )

    return {
        (node.op, *(tf.as_dtype(value.type).name for value in node.attr.values() if value.type))
        for node in nodes
        if not any(fits(kernel, node) for kernel in registered(node.op).kernel)
    }


registered = functools.cache(kernels.get_registered_kernels_for_op)
needs_gpu_build = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="no GPU kernels")


@needs_gpu_build
def test_the_check_for_gpu_kernels_finds_softplus():
    function = tf.function(tf.nn.softplus).get_concrete_function(tf.TensorSpec([2], tf.bfloat16))
    assert lacking_gpu_kernels(function.graph.as_graph_def()) == {("Softplus", "bfloat16")}


@needs_gpu_build
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", [*CONFIGS, *ENCODERS])
@pytest.mark.slow
def test_every_operation_of_a_training_step_has_a_gpu_kernel(name, precision, scenes, shapes):
    model, batches = make(name, scenes, shapes, precision)
    batch, weights = next(iter(batches)), model.trainable_weights
    noise = model.draw_noise({key: value[0] for key, value in batch.items()}, tf.constant([0, 0]))
    (optimizer := Muon()).build(weights)

    def step(batch, noise):
        with tf.GradientTape() as tape:
            loss = model.loss_terms(batch, noise)["loss"]
        optimizer.apply(tape.gradient(loss, weights, unconnected_gradients="zero"), weights)

    inputs = batch, {key: tf.stack([value, -value]) for key, value in noise.items()}
    graph = tf.function(step, autograph=False).get_concrete_function(*inputs).graph
    assert not lacking_gpu_kernels(graph.as_graph_def())


@pytest.mark.parametrize(
    "name", ["paper", "released", "quick", "quick without cameras", "iodine", "gqn"]
)
@pytest.mark.slow
def test_an_export_predicts_as_its_model_does_for_each_instance(name, scenes, shapes, tmp_path):
    observer = mulmon_tf.Observer(create(CONFIGS[name]), seed=3)
    served = tf.saved_model.load(str(mulmon_tf.export(observer, tmp_path))).signatures["batched"]
    some = [open_scenes(scenes).read(index) for index in range(2)]
    vectors = np.stack([observer.viewpoints_of(scene) for scene in some])
    pictures = np.stack([scene.images[:2] for scene in some])
    answer = served(images=pictures, viewpoints=vectors[:, :2], query_viewpoints=vectors[:, 1:])
    assert {len(each) for each in answer.values()} == {2}
    for row, scene in enumerate(some):
        expected = observer.copy().observe_scene(scene.views([0, 1]))
        np.testing.assert_allclose(answer["posterior"][row], expected.belief, atol=2e-3)
        image = expected.predict(vectors[row, 1:], uncertainty=False).image
        np.testing.assert_allclose(answer["image"][row], image, atol=2e-3)
