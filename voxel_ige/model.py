"""IGE-Net as a Keras model."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from jaxtyping import Float

from data_pipelines.shapes.shape import IMAGE_SIZE
from run_harness.errors import require
from run_harness.internals import layers_within
from run_harness.storage.origin import Origin
from run_harness.training.trainable import Tensors, TrainableModel
from voxel_ige import metrics
from voxel_ige.configs import ModelConfig
from voxel_ige.inner_loop import InnerLoop, Logits
from voxel_ige.networks import camera_head, columns, dinov2, encoders
from voxel_ige.networks.energy import Energy
from voxel_ige.networks.estimator import EmbeddingSeed, Estimator, FeatureSeed
from voxel_ige.networks.features import FeatureNetwork, resampled

Images = Float[tf.Tensor, "batch 128 128 3"]

_SEEDS = {"features": FeatureSeed, "baseline": EmbeddingSeed}


class Seen(NamedTuple):
    """A batch's image features, its initial logits, and its cameras' angles if they are learned."""

    features: list[Float[tf.Tensor, "batch side side channels"]]
    logits: Logits
    angles: Float[tf.Tensor, "batch 3"] | None


@keras.saving.register_keras_serializable("voxel_ige")
class IGENet(TrainableModel):
    """Turns [batch, 128, 128, 3] pictures in 0..1 into frustum logits [batch, row, column, depth].

    Square pictures of another size are resampled, and `config.picture_size` is the most that helps.
    A training batch has `images`, boolean `occupancy` like the logits, and `weights`
    [batch, depth], as `data_pipelines.ShapeExamples` gives them.
    """

    config_class = ModelConfig
    config: ModelConfig

    def __init__(self, config: ModelConfig, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(config, precision, **kwargs)
        with self.precision_scope():
            self.encoder = encoders.build(config.encoder, config.channels, config.frozen_stages)
            if config.is_lean:
                self._make_lean_networks()
            else:
                self._make_published_networks()
            if config.camera_weight:
                self.camera_head = camera_head.CameraHead(config)
        for layer in layers_within(self):
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = config.batch_norm_momentum
        self.origin = Origin("IGE-Net", _variant(config))
        self._compiled_shape_loss: Any = None
        self._create_weights()
        pictures = tf.TensorSpec([None, config.picture_size, config.picture_size, 3])
        self._look = tf.function(self._inferred, input_signature=[pictures], autograph=False)
        if config.weight_decay:
            self._regularize()

    def _make_published_networks(self) -> None:
        config, levels = self.config, range(self.config.num_levels)
        seed = _SEEDS[config.estimator](config.channels(128))
        self.estimator = Estimator(seed, [config.channels(128 / 2**i) for i in levels[1:-1]])
        if config.num_steps:
            self.features = FeatureNetwork([config.channels(256 / 2**i) for i in levels])
            self.energy = Energy(config)
            self.inner_loop = InnerLoop(config.num_steps, config.inner_rate)

    def _make_lean_networks(self) -> None:
        if self.config.dinov2:
            frozen = dinov2.load()
            self.frozen_network = lambda: frozen  # Keras would track a layer, and save it.
        self.features = columns.OutlinedFeatures(self.config)
        self.estimator = columns.ColumnEstimator(self.config)
        if self.config.num_steps:
            self.energy = columns.ColumnEnergy(self.config)
            self.inner_loop = InnerLoop(self.config.num_steps, self.config.inner_rate, clip=10.0)

    def _create_weights(self) -> None:
        """Traces one pass, and does not run it: at 256³ that would double the peak memory."""

        def one_pass() -> None:
            *taps, images = (
                tf.zeros([2, *maps.shape[1:]])
                for maps in self.encoder.outputs + self.encoder.inputs
            )
            tokens = tf.zeros([2, *dinov2.SHAPE]) if self.config.dinov2 else None
            seen = self._decode(taps, images, tokens, False)
            if self.config.num_steps:
                self.energy.given(seen.features)(seen.logits)

        with warnings.catch_warnings(action="ignore"):
            if tf.distribute.has_strategy():  # Several workers cannot make variables in a trace.
                one_pass()
            else:
                tf.function(one_pass, autograph=False).get_concrete_function()
        self.built = True

    def _decode(
        self, taps: list[tf.Tensor], images: tf.Tensor, tokens: tf.Tensor | None, training: bool
    ) -> Seen:
        is_lean, features = self.config.is_lean, []
        if is_lean:
            features = self.features([*taps, images], tokens, training=training)
        elif self.config.num_steps:
            features = self.features([*taps, images], training=training)
        logits = self.estimator(features if is_lean else taps[0], training=training)
        angles = None
        if self.config.camera_weight:
            angles = self.camera_head(features[0] if is_lean else taps[0])
        return Seen(features, tf.cast(logits, self.estimator.variable_dtype), angles)

    def see(self, images: Images, training: bool = False) -> Seen:
        """All that the networks make of some pictures before the inner loop."""
        training = training and not self.config.freeze_batch_norm
        tokens = None
        if self.config.dinov2:
            tokens = self.frozen_network()(resampled(images, self.config.picture_size))
        images = resampled(images, IMAGE_SIZE)
        return self._decode(self.encoder(images, training=training), images, tokens, training)

    def refine(self, seen: Seen, fused: bool = False) -> list[tf.Tensor]:
        """Returns the initial estimate's logits, and those after each inner step."""
        if not self.config.num_steps:
            return [seen.logits]
        return self.inner_loop.descend(self.energy.given(seen.features), seen.logits, fused)

    def estimates(self, images: Images, training: bool = False) -> list[Logits]:
        """Returns the initial estimate's logits, and those after each inner step."""
        return self.refine(self.see(images, training))

    def look(self, images: Images) -> tuple[Seen, list[tf.Tensor]]:
        """`see` and `refine` at inference, as one graph for any batch size."""
        return self._look(resampled(tf.convert_to_tensor(images), self.config.picture_size))

    def _inferred(self, images: Images) -> tuple[Seen, list[tf.Tensor]]:
        seen = self.see(images)
        return seen, self.refine(seen)

    @tf.function(autograph=False)
    def energy_gradient(self, features: list[tf.Tensor], logits: tf.Tensor) -> tf.Tensor:
        """The slope of the energy of these pictures, at some logits."""
        return tf.gradients(self.energy.given(features)(logits), logits)[0]

    def infer(self, images: tf.Tensor) -> list[tf.Tensor]:
        """`estimates` at inference, as one graph for any batch size."""
        return self.look(images)[1]

    def call(self, images: Images, training: bool = False) -> Logits:
        """Returns the last estimate."""
        return self.estimates(images, training)[-1]

    def rate_factors(self) -> tuple[float, ...]:
        slow = {id(weight) for weight in self.encoder.weights if weight.name == "kernel"}
        return tuple(
            self.config.encoder_rate if id(w) in slow else 1.0 for w in self.trainable_weights
        )

    def noise_shapes(self, shapes: Mapping[str, tf.TensorShape]) -> dict[str, list[int]]:
        """The lean networks train on a random quarter of the columns."""
        half = self.config.resolution // 2
        return {"columns": [half, half, 2]} if self.config.is_lean else {}

    def loss_terms(
        self, batch: Tensors, noise: Tensors, training: bool = True
    ) -> dict[str, tf.Tensor]:
        """The loss of every estimate, later ones weighing more; and the last "logits"."""
        config, truth, weights = self.config, batch["occupancy"], batch["weights"]
        seen = self.see(batch["images"], training)
        if "columns" in noise:
            truth, finest, logits = (
                columns.sampled(each, noise["columns"])
                for each in (truth, seen.features[-1], seen.logits)
            )
            seen = Seen([finest], logits, seen.angles)
        estimates = self.refine(seen, fused=True)
        shares = config.step_decay ** np.arange(len(estimates))[::-1]
        loss = 0.0
        for share, logits in zip(shares / shares.sum(), estimates, strict=True):
            loss += float(share) * tf.reduce_mean(self._shape_loss(truth, logits, weights))
        terms = {
            "logits": estimates[-1],
            "occupancy": truth,
            "loss/shape": loss,
            "iou": tf.reduce_mean(metrics.iou(truth, estimates[-1], weights)),
        }
        if seen.angles is not None and "angles" in batch:
            loss += config.camera_weight * camera_head.loss(seen.angles, batch["angles"])
            terms["elevation_error"] = tf.reduce_mean(tf.abs(seen.angles - batch["angles"])[:, 0])
        return {"loss": loss, **terms}

    def targets_and_predictions(self, batch: Tensors, terms: Tensors) -> tuple[Any, Any]:
        """The occupancy as 0 or 1, and the last estimate's probabilities."""
        return tf.cast(terms["occupancy"], terms["logits"].dtype), tf.sigmoid(terms["logits"])

    def use_loss(self, loss: Any) -> None:
        """A Keras loss replaces the config's. It gets probabilities, unless it is `from_logits`."""
        require(not isinstance(loss, list | tuple | Mapping), "Give one loss, for the one output.")
        function = None if loss is None else keras.losses.get(loss)
        self._loss_takes_logits = getattr(function, "from_logits", False)
        if isinstance(function, keras.losses.Loss):
            is_mean = function.reduction in ("sum_over_batch_size", "mean")
            require(is_mean, "The loss must be a mean over the batch. Leave out its reduction.")
            function = function.call  # Its own reduction would also divide by the replicas.
        self._compiled_shape_loss = function

    def _shape_loss(self, truth: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if self._compiled_shape_loss:
            predicted = logits if self._loss_takes_logits else keras.activations.sigmoid(logits)
            return self._compiled_shape_loss(tf.cast(truth, logits.dtype), predicted)
        if self.config.loss == "iou":
            return metrics.iou_and_cross_entropy(truth, logits, weights, entropy_weight=0.0)
        if self.config.loss == "both":
            return metrics.iou_and_cross_entropy(truth, logits, weights, self.config.entropy_weight)
        return metrics.balanced_cross_entropy(truth, logits, weights, self.config.balance)

    def _regularize(self) -> None:
        """Section 8.2's L2 penalty, on all kernels outside the energy."""
        networks = [self.encoder, self.estimator]
        networks += [self.features] if self.config.num_steps else []
        for weight in (weight for network in networks for weight in network.weights):
            if weight.name == "kernel" and weight.regularizer is None:
                weight.regularizer = keras.regularizers.L2(self.config.weight_decay)


def _variant(config: ModelConfig) -> str:
    kind = (
        "baseline" if config.estimator == "baseline" else "ige" if config.num_steps else "no-loop"
    )
    kind += "-columns" if config.is_lean else ""
    return f"{kind}/{config.encoder}/{config.resolution}"
