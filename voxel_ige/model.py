"""IGE-Net as a Keras model."""

import warnings
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_pipelines.shape import IMAGE_SIZE
from run_harness.origin import Origin
from run_harness.trainable import Tensors, TrainableModel
from voxel_ige import encoders, metrics
from voxel_ige.configs import ModelConfig
from voxel_ige.energy import Energy
from voxel_ige.estimator import EmbeddingSeed, Estimator, FeatureSeed
from voxel_ige.features import FeatureNetwork
from voxel_ige.inner_loop import InnerLoop

_SEEDS = {"features": FeatureSeed, "baseline": EmbeddingSeed}


@keras.saving.register_keras_serializable("voxel_ige")
class IGENet(TrainableModel):
    """Turns [batch, 128, 128, 3] pictures in 0..1 into frustum logits [batch, row, column, depth].

    A training batch has `images`, boolean `occupancy` like the logits, and `weights`
    [batch, depth], as `data_pipelines.ShapeExamples` gives them.
    """

    config_class = ModelConfig
    config: ModelConfig

    def __init__(self, config: ModelConfig, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(config, precision, **kwargs)
        levels = range(config.num_levels)
        with self.precision_scope():
            self.encoder = encoders.build(config)
            seed = _SEEDS[config.estimator](config.channels(128))
            self.estimator = Estimator(seed, [config.channels(128 / 2**i) for i in levels[1:-1]])
            if config.num_steps:
                self.features = FeatureNetwork([config.channels(256 / 2**i) for i in levels])
                self.energy = Energy(config)
                self.inner_loop = InnerLoop(config.num_steps)
        for layer in self._flatten_layers():
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = config.batch_norm_momentum
        self.origin = Origin("IGE-Net", _variant(config))
        self._create_weights()

    def _create_weights(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            *taps, images = (  # Two of each, since oneDNN can be very slow on one.
                tf.zeros([2, *maps.shape[1:]])
                for maps in self.encoder.outputs + self.encoder.inputs
            )
            logits = self._logits(taps[0], False)
            if self.config.num_steps:
                self.energy.given(self.features([*taps, images]))(logits)
        self.built = True

    def _logits(self, maps: tf.Tensor, training: bool) -> tf.Tensor:
        logits = self.estimator(maps, training=training)
        return tf.cast(logits, self.estimator.variable_dtype)

    def estimates(self, images: tf.Tensor, training: bool = False) -> list[tf.Tensor]:
        """Returns the initial estimate's logits, and those after each inner step."""
        training = training and not self.config.freeze_batch_norm
        taps = self.encoder(images, training=training)
        logits = self._logits(taps[0], training)
        if not self.config.num_steps:
            return [logits]
        features = self.features([*taps, images], training=training)
        return self.inner_loop.descend(self.energy.given(features), logits)

    @tf.function(
        input_signature=[tf.TensorSpec([None, IMAGE_SIZE, IMAGE_SIZE, 3])], autograph=False
    )
    def infer(self, images: tf.Tensor) -> list[tf.Tensor]:
        """`estimates` at inference, as one graph for any batch size."""
        return self.estimates(images)

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Returns the last estimate."""
        return self.estimates(images, training)[-1]

    def losses(self, batch: Tensors, noise: Tensors, training: bool = True) -> dict[str, tf.Tensor]:
        """The loss of every estimate, later ones weighing more, and the L2 penalty."""
        config, truth, weights = self.config, batch["occupancy"], batch["weights"]
        estimates = self.estimates(batch["images"], training)
        shares = config.step_decay ** np.arange(len(estimates))[::-1]
        loss = 0.0
        for share, logits in zip(shares / shares.sum(), estimates, strict=True):
            if config.loss == "iou":
                each = 1 - metrics.continuous_iou(truth, tf.sigmoid(logits), weights)
            else:
                each = metrics.balanced_cross_entropy(truth, logits, weights, config.balance)
            loss += float(share) * tf.reduce_mean(each)
        return {
            "loss": loss + self._penalty() if config.weight_decay else loss,
            "loss/shape": loss,
            "iou": tf.reduce_mean(metrics.iou(truth, estimates[-1], weights)),
        }

    def _penalty(self) -> tf.Tensor:
        networks = [
            self.encoder,
            self.estimator,
            *([self.features] if self.config.num_steps else []),
        ]
        kernels = [
            weight for each in networks for weight in each.weights if weight.name == "kernel"
        ]
        return self.config.weight_decay * tf.add_n([tf.reduce_sum(tf.square(k)) for k in kernels])


def _variant(config: ModelConfig) -> str:
    kind = (
        "baseline" if config.estimator == "baseline" else "ige" if config.num_steps else "no-loop"
    )
    return f"{kind}/{config.encoder}/{config.resolution}"
