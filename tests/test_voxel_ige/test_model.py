import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

from data_pipelines import ShapeExamples, ShapeRecords
from data_pipelines.geometry import frustum
from voxel_ige import PRESETS, IGENet, ModelConfig, growth, metrics
from voxel_ige.configs import at_resolution
from voxel_ige.inner_loop import InnerLoop
from voxel_ige.networks import columns
from voxel_ige.networks.energy import pooled, softabs
from voxel_ige.networks.estimator import Doubling, EmbeddingSeed

SMALL = ModelConfig("small", resolution=16, width=0.125, num_steps=2, energy_init_scale=1.0)


@pytest.fixture(scope="module")
def batch(shapes):
    return next(iter(ShapeExamples(ShapeRecords(shapes), 16).batches(3)))


def settled(config, images, precision="float32"):
    """A random model whose batch norm has seen some pictures, as a trained one's has."""
    keras.utils.set_random_seed(0)
    model = IGENet(dataclasses.replace(config, batch_norm_momentum=0.0), precision)
    model.estimates(images, training=True)
    return model


def test_doubling_is_kerass_transposed_convolution():
    ours, theirs = (
        Doubling(3, bias_initializer="normal"),
        keras.layers.Conv3DTranspose(3, 4, 2, "same"),
    )
    cells = tf.random.stateless_normal([2, 4, 4, 4, 5], [0, 0])
    result = ours(cells)
    theirs.build(cells.shape)
    theirs.set_weights(ours.get_weights())
    np.testing.assert_allclose(result, theirs(cells), atol=1e-5)


def test_pooling_and_softabs_by_their_definitions():
    values = tf.random.stateless_normal([2, 8, 8, 8], [0, 1]) * 10
    expected = tf.nn.avg_pool3d(values[..., None], (4, 4, 2), (4, 4, 2), "VALID")[..., 0]
    np.testing.assert_allclose(pooled(values, 4, 2), expected, atol=1e-5)
    np.testing.assert_allclose(
        softabs(values), (np.logaddexp(0, values) + np.logaddexp(0, -values)) / 2, rtol=1e-5
    )


def test_the_inner_loop_on_a_parabola():
    steps = InnerLoop(3).descend(lambda x: tf.reduce_sum(x**2) / 4, tf.constant([1.0, -10.0]))
    # The gradient is x/2, clipped to ±1, and a tenth of each move carries over.
    np.testing.assert_allclose(steps, [[1, -10], [0.5, -9], [0.2, -7.9], [0.07, -6.79]], atol=1e-6)


def test_losses_by_hand():
    truth, weights = np.array([[[[True, True, False]]]]), tf.constant([[1.0, 2.0, 4.0]])
    probabilities = tf.constant([[[[0.5, 0.75, 0.25]]]])
    logits = tf.math.log(probabilities / (1 - probabilities))
    assert metrics.continuous_iou(truth, probabilities, weights).numpy() == pytest.approx(2 / 4)
    assert metrics.iou(truth, logits, weights).numpy() == pytest.approx(2 / 3)
    expected = -(0.8 * np.log(0.5) + 2 * 0.8 * np.log(0.75) + 4 * 0.2 * np.log(0.75)) / 3
    assert metrics.balanced_cross_entropy(truth, logits, weights, 0.8).numpy() == pytest.approx(
        expected
    )
    assert metrics.iou(truth & False, logits - 9, weights).numpy() == 1


@pytest.mark.parametrize("loss", ["iou", "cross-entropy", "both"])
def test_finite_differences_confirm_the_gradient_through_the_inner_loop(batch, loss):
    model = settled(
        dataclasses.replace(SMALL, loss=loss, weight_decay=0), batch["images"], "float64"
    )
    batch = {**batch, **{name: tf.cast(batch[name], tf.float64) for name in ("images", "weights")}}
    model.inner_loop.clip.assign(0.03)
    # The energy's weights reach the loss only by way of its gradient.
    groups = [
        model.energy.weights,
        model.estimator.head.weights,
        *([w] for w in model.inner_loop.weights),
    ]
    groups.append(model.features.levels[-1].trainable_weights)
    with tf.GradientTape() as tape:
        value = model.loss_terms(batch, {}, training=False)["loss"]
    random = np.random.default_rng(0)
    for weights, gradients in zip(
        groups, tape.gradient(value, groups, unconnected_gradients="zero"), strict=True
    ):
        starts, ends = [w.numpy() for w in weights], []
        direction = [random.normal(size=w.shape) for w in weights]
        for step in (1e-7, -1e-7, 0):
            for weight, start, change in zip(weights, starts, direction, strict=True):
                weight.assign(start + step * change)
            ends.append(model.loss_terms(batch, {}, training=False)["loss"].numpy())
        slope = sum(np.sum(g * d) for g, d in zip(gradients, direction, strict=True))
        assert abs(slope) > 1e-7
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-7, rel=2e-3)


def test_the_loop_moves_logits_and_no_shape_depends_on_its_batch(batch):
    model = settled(SMALL, batch["images"])
    together, alone = model.infer(batch["images"]), model.infer(batch["images"][1:2])
    assert np.abs(together[-1] - together[0]).mean() > 1e-3
    np.testing.assert_allclose(np.array(together)[:, 1:2], alone, atol=1e-4)


def test_later_steps_weigh_more_and_only_the_energy_escapes_l2(batch):
    model = settled(SMALL, batch["images"])
    each = [
        1 - np.mean(metrics.continuous_iou(batch["occupancy"], tf.sigmoid(e), batch["weights"]))
        for e in model.infer(batch["images"])
    ]
    losses = model.forward(batch, {}, training=False)
    assert losses["loss/shape"].numpy() == pytest.approx(np.average(each, weights=[0.81, 0.9, 1]))
    squares = [
        sum(np.square(w).sum() for w in net.weights if w.ndim > 1) for net in (model, model.energy)
    ]
    assert (losses["loss"] - losses["loss/shape"]).numpy() == pytest.approx(
        5e-4 * (squares[0] - squares[1]), rel=1e-4
    )


def test_the_baseline_adds_one_piece_for_each_axis():
    cells = EmbeddingSeed(5)(tf.random.stateless_normal([1, 4, 4, 7], [0, 0])).numpy()[0]
    edges = cells[:, :1, :1] + cells[:1, :, :1] + cells[:1, :1, :] - 2 * cells[0, 0, 0]
    np.testing.assert_allclose(cells, edges, atol=1e-6)
    assert all(np.ptp(cells, axis).min() > 0 for axis in range(3))


@pytest.mark.parametrize("resolution", [32, 64])
def test_a_grown_model_starts_as_its_parent_upsampled(batch, resolution):
    parent = settled(SMALL, batch["images"])
    child = IGENet(dataclasses.replace(parent.config, resolution=resolution))
    growth.start_from(child, parent, batch["images"].numpy())
    before, after = (np.array(model.infer(batch["images"])) for model in (parent, child))
    upsampled = before[0]
    while upsampled.shape[-1] < resolution:
        upsampled = frustum.resize(upsampled, 2 * upsampled.shape[-1]).numpy()
    inner = np.s_[:, 4:-4, 4:-4, 4:-4]
    np.testing.assert_allclose(after[0][inner], upsampled[inner], atol=1e-3)
    moves = (
        before[-1] - before[0],
        pooled(tf.constant(after[-1] - after[0]), *[resolution // 16] * 2),
    )
    assert np.linalg.norm(moves[0] - moves[1]) < 0.25 * np.linalg.norm(moves[0])

    shrunk = IGENet(parent.config)
    growth.start_from(shrunk, child, batch["images"].numpy())
    for first, again in zip(parent.energy.levels, shrunk.energy.levels, strict=True):
        np.testing.assert_allclose(again.from_grid.kernel, first.from_grid.kernel, atol=1e-6)
    start, *_, end = np.array(shrunk.infer(batch["images"]))
    assert np.linalg.norm(end - start) < 0.01 * np.linalg.norm(moves[0])


@pytest.mark.parametrize("name", ["ige-mn", "ige-i4", "baseline-mn", "baseline-i4"])
def test_presets_are_section_8_2(name):
    expected = {
        32: (5e-5, 16, 100_000, False),
        64: (2e-5, 16, 100_000, False),
        256: (2e-5, 4, 20_000, True),
    }
    for resolution, values in expected.items():
        config = at_resolution(PRESETS[name], resolution)
        training = config.training
        assert (
            training.rate(777, 0),
            training.batch_size,
            training.steps,
            config.model.freeze_batch_norm,
        ) == values
        assert (config.model.weight_decay, config.model.energy_init_scale) == (5e-4, 1e-3)


def test_the_published_channels():
    model = IGENet(dataclasses.replace(PRESETS["ige-mn"].model, resolution=64))
    assert [tuple(tap.shape[1:]) for tap in model.encoder.outputs] == [
        (4, 4, 320),
        (8, 8, 96),
        (16, 16, 32),
        (32, 32, 24),
        (64, 64, 16),
    ]
    assert [unit.linear.filters for unit in model.features.levels] == [256, 128, 64, 32, 16]
    for i, level in enumerate(model.energy.levels):
        assert tuple(level.from_grid.kernel.shape) == (3, 3, 64 // 2**i, 256 // 2**i)
        glorot = (6 / (9 * 384 / 2**i)) ** 0.5
        assert np.abs(level.last.kernel).max() == pytest.approx(1e-3 * glorot, rel=0.02)


def test_the_joint_loss_and_its_gradient_by_their_definitions():
    random = np.random.default_rng(0)
    truth, weights = random.random((2, 4, 4, 4)) < 0.3, tf.constant(random.random((2, 4)))
    logits, cells = tf.constant(random.normal(0, 3, truth.shape)), weights[:, None, None] * truth
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        found = metrics.iou_and_cross_entropy(truth, logits, weights, 0.5)
        entropy = tf.nn.sigmoid_cross_entropy_with_logits(truth.astype(float), logits)
        entropy = tf.reduce_sum(weights[:, None, None] * entropy, [1, 2, 3])
        expected = 1 - metrics.continuous_iou(truth, tf.sigmoid(logits), weights)
        expected += 0.5 * entropy / (tf.reduce_sum(cells, [1, 2, 3]) + 0.64)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(
        *(tape.gradient(each, logits) for each in (found, expected)), atol=1e-6
    )


def test_sampled_columns_are_refined_as_in_the_whole_grid_and_at_any_resolution(batch):
    config = dataclasses.replace(SMALL, estimator="columns", resolution=32)
    model = settled(config, batch["images"])
    seen, noise = model.see(batch["images"]), tf.random.stateless_normal([3, 16, 16, 2], [0, 0])
    whole = model.refine(seen)
    assert np.std(whole[-1] - whole[0]) > 0.1
    finest, logits = (columns.sampled(each, noise) for each in (seen.features[-1], seen.logits))
    some = model.refine(seen._replace(features=[finest], logits=logits))
    np.testing.assert_allclose(some[-1], columns.sampled(whole[-1], noise), atol=1e-4)
    finer = IGENet(dataclasses.replace(config, resolution=64))
    growth.start_from(finer, model, batch["images"])
    halved = pooled(finer(batch["images"]), 2, 2)
    assert np.corrcoef(np.ravel(halved), np.ravel(whole[-1]))[0, 1] > 0.8
