"""The models follow Keras's conventions or refuse, and `train` takes a user's own."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata as hparams
from test_conformance import CONFIGS

import mulmon_tf
import voxel_ige
from data_pipelines import SceneExamples, ShapeExamples, ShapeRecords, open_scenes
from run_harness import UserError

PLAIN = dataclasses.replace(CONFIGS["baseline"], weight_decay=0.0)
ONE_STEP = {"steps": 1, "validation_examples": 0, "schedule": "constant"}


@pytest.fixture(scope="module")
def batches(shapes):
    return ShapeExamples(ShapeRecords(shapes), 8).batches(2).take(1).cache()


@pytest.fixture(scope="module")
def views(scenes):
    return SceneExamples(open_scenes(scenes), "camera", 32, 2, (1, 1)).batches(2).take(1).cache()


def logs(model, batches, **compiled):
    model.compile(**compiled, run_eagerly=True)
    return model.evaluate(batches, return_dict=True, verbose=0)


def test_regularizers_and_added_losses_count(batches):
    model = voxel_ige.IGENet(PLAIN)
    plain, head = logs(model, batches)["loss"], model.estimator.head
    assert model.losses == []
    head.kernel.regularizer = keras.regularizers.L2(1000.0)
    expected = plain + 1000 * np.square(head.kernel).sum()
    assert logs(model, batches)["loss"] == pytest.approx(expected, rel=1e-5)
    model.estimator.seed.dense.activity_regularizer = lambda _: tf.constant(6.0)
    assert logs(model, batches)["loss"] == pytest.approx(expected + 6 / 2, rel=1e-5)
    batch = next(iter(batches))
    assert float(model.compute_loss(batch, training=False)) == pytest.approx(expected + 3, rel=1e-5)


@pytest.mark.parametrize(
    "loss", ["binary_crossentropy", keras.losses.BinaryCrossentropy(from_logits=True)]
)
def test_ige_net_takes_a_compiled_loss_and_metrics(batches, loss):
    model, batch = voxel_ige.IGENet(PLAIN), next(iter(batches))
    logits, truth = model(batch["images"]).numpy(), batch["occupancy"].numpy()
    scores = logs(
        model, batches, loss=loss, metrics=[keras.metrics.BinaryAccuracy(threshold=0.125)]
    )
    assert scores["loss"] == pytest.approx(np.logaddexp(0, np.where(truth, -logits, logits)).mean())
    assert scores["binary_accuracy"] == pytest.approx(np.mean((logits > -np.log(7)) == truth))


def test_mulmons_metrics_score_its_prediction_of_the_last_view(views):
    model, batch = mulmon_tf.MulMON(CONFIGS["paper"]), next(iter(views))
    errors = []
    for pictures, vectors in zip(batch["images"].numpy(), batch["viewpoints"].numpy(), strict=True):
        observer = mulmon_tf.Observer(model).observe(pictures[0], vectors[0])
        errors.append(np.abs(observer.predict(vectors[1], False).image - pictures[1]).mean())
    assert logs(model, views, metrics=["mae"])["mae"] == pytest.approx(np.mean(errors), rel=1e-4)


def test_a_loss_that_cannot_apply_to_mulmon_is_refused(views):
    model = mulmon_tf.MulMON(CONFIGS["paper"])
    with pytest.raises(UserError, match="Leave out loss="):
        model.compile(loss="mse")
    model.decoder.view_transformer.activity_regularizer = keras.regularizers.L2()
    model.compile()
    with pytest.raises(UserError, match="inside the inner loop"):
        model.evaluate(views, verbose=0)


def test_what_fit_would_ignore_is_refused(batches):
    class Changed(voxel_ige.IGENet):
        def call(self, images, training=False):
            return 2 * super().call(images, training)

    with pytest.raises(UserError, match="overrides call"):
        logs(Changed(PLAIN), batches)
    with pytest.raises(UserError, match="loss_weights"):
        logs(voxel_ige.IGENet(PLAIN), batches, loss="mse", loss_weights=[2.0])
    with pytest.raises(UserError, match=r"not \(x, y\)"):
        logs(voxel_ige.IGENet(PLAIN), batches.map(lambda b: (b["images"], b["occupancy"])))


class Pulled(voxel_ige.IGENet):
    """Has a weight of its own, which only its `compute_loss` uses."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.extra = keras.layers.Dense(1, kernel_initializer="zeros", use_bias=False)
        self.extra.build([1, 1])

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return super().compute_loss(x, y, y_pred) - tf.reduce_sum(self.extra.kernel)


def test_train_takes_a_subclass_and_resumes_it(shapes, tmp_path):
    settings = {**ONE_STEP, "resolution": 8, "num_steps": 0, "learning_rate": 0.25}
    voxel_ige.train(shapes, tmp_path, "tiny", model=Pulled, **settings)
    model = voxel_ige.train(shapes, tmp_path, model=Pulled, steps=2)
    assert model.extra.kernel.numpy() == pytest.approx(0.5, rel=1e-3)  # Two steps of Adam.
    with pytest.raises(UserError, match="model=Pulled"):
        voxel_ige.load(tmp_path)
    with pytest.raises(UserError, match="class was Pulled"):
        voxel_ige.train(shapes, tmp_path, steps=3)


def test_train_takes_an_instance_with_its_weights_regularizers_and_loss(shapes, tmp_path):
    model = voxel_ige.IGENet(PLAIN)
    bias = model.estimator.head.bias
    bias.assign([5.0])
    bias.regularizer = lambda value: -1000 * tf.reduce_sum(value)
    model.compile("sgd", "mse")
    with pytest.raises(UserError, match="optimizer=None"):
        voxel_ige.train(shapes, tmp_path, "tiny", model=model)
    model.compile(None, "mse")
    with pytest.raises(UserError, match="Leave out width"):
        voxel_ige.train(shapes, tmp_path, "tiny", model=model, width=0.5)
    assert voxel_ige.train(shapes, tmp_path, "tiny", model=model, **ONE_STEP) is model
    assert (bias.numpy(), model.origin.step) == (pytest.approx(5.001), 1)
    np.testing.assert_equal(voxel_ige.load(tmp_path).get_weights(), model.get_weights())
    with pytest.raises(UserError, match="compiled loss"):
        voxel_ige.train(shapes, tmp_path, steps=2)
    grown = voxel_ige.train(shapes, tmp_path / "own", init_from=tmp_path, model=Pulled, steps=0)
    assert grown.estimator.head.bias.numpy() == bias.numpy()


def shown(run, folder):
    events = EventAccumulator(str(run / "tensorboard" / folder))
    events.Reload()
    return {plugin: events.PluginTagToContent(plugin) for plugin in events.ActivePlugins()}


def test_tensorboard_shows_a_mulmon_instance(scenes, tmp_path):
    model = mulmon_tf.MulMON(CONFIGS["paper"])
    mulmon_tf.train(scenes, tmp_path, "tiny", model=model, profile_steps=(2, 2))
    (content,) = shown(tmp_path, "")["hparams"].values()
    settings = hparams.parse_session_start_info_plugin_data(content).hparams
    assert settings["variant"].string_value == "paper"
    assert settings["learning_rate"].number_value == 3e-4
    train, validation = shown(tmp_path, "train"), shown(tmp_path, "validation")
    assert {"loss/likelihood", "loss/kl", "loss/query"} <= train["scalars"].keys()
    assert {"weights/decoder", "gradients/refiner"} <= train["histograms"].keys()
    assert "posterior/stddev" in validation["histograms"]
    assert len(list(tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb"))) == 1


def test_tensorboard_shows_a_mesh_for_each_inner_step(shapes, tmp_path):
    model = voxel_ige.IGENet(CONFIGS["ige"])
    model.estimator.head.bias.assign([3.0])
    voxel_ige.train(shapes, tmp_path, "tiny", model=model, steps=1)
    events = EventAccumulator(str(tmp_path / "tensorboard/validation"))
    events.Reload()
    (event,) = events.Tensors("inner_steps/shape_0_VERTEX")
    along_the_row = tf.make_ndarray(event.tensor_proto)[0, :, 0]
    assert {0, 1, 2} <= set(along_the_row.round())  # The initial estimate, one step and the truth.
