"""What the harness asks of a model."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import tensorflow as tf

from run_harness import config as configs, internals
from run_harness.errors import require
from run_harness.storage.origin import Origin
from run_harness.training.adam import Adam

Tensors = Mapping[str, tf.Tensor]

_INNER_LOSS = (
    "A layer inside the inner loop calls add_loss or has an activity regularizer, which cannot "
    "reach the loss from there. Use a weight regularizer, or override compute_loss."
)


class TrainableModel(keras.Model):
    """A Keras model with an objective of its own, which the harness or `fit` minimises.

    Both run `loss_terms` as the forward pass, and give its result to `compute_loss`.
    A subclass makes its layers under `self.precision_scope()`, and is built once constructed.

    Args:
        config: The model's section of a config.
        precision: "bfloat16" computes the large layers in 16 bits; weights stay in 32.
    """

    config_class: ClassVar[type]
    origin: Origin

    def __init__(self, config: Any, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config = config
        self.precision = precision
        self._mean_loss = keras.metrics.Mean(name="loss")
        self._has_metrics = False

    def loss_terms(
        self, batch: Tensors, noise: Tensors, training: bool = True
    ) -> dict[str, tf.Tensor]:
        """Returns the objective as "loss". Other scalars, means over the batch, are logged."""
        raise NotImplementedError

    def compute_loss(
        self,
        x: Any = None,
        y: None = None,
        y_pred: Tensors | None = None,
        sample_weight: None = None,
        training: bool = True,
    ) -> tf.Tensor:
        """Returns what is minimised: the objective, the regularizers, and what `add_loss` added.

        Args:
            x: A batch, which holds its own targets.
            y: Must be None, as must `sample_weight`.
            y_pred: What `loss_terms` returned for the batch. By default it is computed.
            training: Whether batch norm uses the batch's statistics.
        """
        require(y is None and sample_weight is None, "A batch holds its targets. Give only x.")
        if y_pred is None:
            with internals.forward_pass(self):
                y_pred = self.loss_terms(x, self._batch_noise(x, 0), training)
        added, graph = self.losses, tf.compat.v1.get_default_graph()
        require(all(getattr(each, "graph", graph) is graph for each in added), _INNER_LOSS)
        loss = y_pred["loss"]
        return tf.add_n([loss, *(tf.reduce_sum(tf.cast(each, loss.dtype)) for each in added)])

    def forward(
        self, batch: Tensors, noise: Tensors, training: bool = True
    ) -> dict[str, tf.Tensor]:
        """Returns `loss_terms`, with the result of `compute_loss` as "loss"."""
        self._require_call_unchanged()
        with internals.forward_pass(self):
            terms = self.loss_terms(batch, noise, training)
            loss = internals.compute_loss(self, batch, terms, training)
        return {**terms, "loss": loss, "loss/added": loss - terms["loss"]}

    def _require_call_unchanged(self) -> None:
        """Refuses a subclass whose `call`, with any `add_loss` in it, training would pass over."""
        kinds = (vars(kind) for kind in type(self).__mro__)
        newest = next(each for each in kinds if "call" in each or "loss_terms" in each)
        require(
            "loss_terms" in newest,
            f"{type(self).__name__} overrides call, but training runs loss_terms, which keeps "
            "every inner step. Override that too, or compute_loss in place of call.",
        )

    def targets_and_predictions(self, batch: Tensors, terms: Tensors) -> tuple[Any, Any]:
        """The `y_true` and `y_pred` of the metrics that `compile` was given."""
        raise NotImplementedError

    def use_loss(self, loss: Any) -> None:
        """Takes the `loss` that `compile` was given, which may be None."""
        require(
            loss is None,
            f"{type(self).__name__}'s objective is no loss on one output. Leave out loss=, and "
            "override compute_loss or use regularizers to add to it.",
        )

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        *arguments: Any,
        **options: Any,
    ) -> None:
        require(
            loss_weights is None and not weighted_metrics,
            "There is one output, unweighted. Leave out loss_weights and weighted_metrics.",
        )
        require(
            not (tf.distribute.has_strategy() and (loss or metrics)),
            "Under a distribution strategy, override compute_loss in place of loss= or metrics=.",
        )
        self.use_loss(loss)
        super().compile(optimizer, loss, None, metrics or None, None, *arguments, **options)
        self._has_metrics = bool(metrics)

    def require_no_compiled_training(self) -> None:
        """Refuses what `compile` set up for `fit`, and what the harness would therefore ignore."""
        optimizer = getattr(self, "optimizer", None)
        require(
            not self._has_metrics and (optimizer is None or isinstance(optimizer, Adam)),
            "train makes its own optimizer and metrics, from its settings. Compile the model with "
            "optimizer=None and no metrics, or use fit.",
        )

    def copy_networks(self, other: "TrainableModel") -> None:
        """Takes the weights of a model of a base class. Layers that only this one has stay."""
        for name, network in networks_of(other).items():
            getattr(self, name).set_weights(network.get_weights())

    def noise_shapes(self, shapes: Mapping[str, tf.TensorShape]) -> dict[str, list[int]]:
        """The standard-normal draws that `loss_terms` takes for one example with these shapes."""
        return {}

    def rate_factors(self) -> tuple[float, ...]:
        """For each trainable weight, the harness's factor on the learning rate."""
        return (1.0,) * len(self.trainable_weights)

    def draw_noise(self, example: Tensors, key: tf.Tensor) -> dict[str, tf.Tensor]:
        """Draws the noise of one example, from a key of two integers."""
        shapes = self.noise_shapes({name: value.shape for name, value in example.items()})
        return {
            name: tf.random.stateless_normal(shape, tf.random.fold_in(key, number))
            for number, (name, shape) in enumerate(shapes.items())
        }

    @contextlib.contextmanager
    def precision_scope(self) -> Iterator[None]:
        """Gives the layers made inside it this model's precision."""
        previous = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.precision.replace("bfloat16", "mixed_bfloat16"))
        try:
            yield
        finally:
            keras.config.set_dtype_policy(previous)

    def recomputed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Makes a function of tensors run again for its gradients, and keep nothing until then.

        Unlike `tf.recompute_grad`, it lets the function use a tape of its own.
        """
        weights = self.trainable_weights

        def run(tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
            values = list(zip(weights, tensors, strict=False))
            with keras.StatelessScope(values, collect_losses=True) as scope:
                outputs = list(function(*tensors[len(weights) :]))
            require(not scope.losses, _INNER_LOSS)
            return outputs

        @tf.custom_gradient
        def forward(*tensors: tf.Tensor) -> Any:
            def backward(*upstream: tf.Tensor) -> Any:
                with tf.GradientTape() as tape:
                    tape.watch(tensors)
                    again = run(tensors)
                return tape.gradient(again, tensors, list(upstream), unconnected_gradients="zero")

            return run(tensors), backward

        return functools.partial(forward, *map(tf.convert_to_tensor, weights))

    def fit(self, *arguments: Any, **options: Any) -> Any:
        with internals.without_memory_optimizer():
            return super().fit(*arguments, **options)

    def train_step(self, data: Tensors) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            terms = self.forward(data, self._batch_noise(data, self.optimizer.iterations))
            # Keras adds up the replicas' gradients.
            replicas = tf.distribute.get_strategy().num_replicas_in_sync
            loss = self.optimizer.scale_loss(terms["loss"] / replicas)
        weights = self.trainable_weights
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        self.optimizer.apply(gradients, weights)
        return self._logs(data, terms)

    def test_step(self, data: Tensors) -> dict[str, tf.Tensor]:
        return self._logs(data, self.forward(data, self._batch_noise(data, 0), training=False))

    def _logs(self, batch: Tensors, terms: Tensors) -> dict[str, tf.Tensor]:
        self._mean_loss.update_state(terms["loss"], sample_weight=_size(batch))
        pair = self.targets_and_predictions(batch, terms) if self._has_metrics else (None, None)
        return self.compute_metrics(batch, *pair)

    def _batch_noise(self, batch: Tensors, step: Any) -> dict[str, tf.Tensor]:
        require(
            isinstance(batch, Mapping),
            "A batch is one dict with its targets in it, and not (x, y). Take batches from "
            "data_pipelines.SceneExamples or ShapeExamples.",
        )
        shapes = self.noise_shapes({name: value.shape[1:] for name, value in batch.items()})
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        return {
            name: tf.random.stateless_normal(
                [_size(batch), *shape], [tf.cast(step, tf.int32), number + len(shapes) * replica]
            )
            for number, (name, shape) in enumerate(shapes.items())
        }

    def get_config(self) -> dict[str, Any]:
        config = dataclasses.asdict(self.config)
        origin = {"origin": dataclasses.asdict(self.origin)} if hasattr(self, "origin") else {}
        return {"config": config, "precision": self.precision, "name": self.name, **origin}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        arguments = {**config, "config": configs.from_dict(cls.config_class, config["config"])}
        origin = arguments.pop("origin", None)
        model = cls(**arguments)
        if origin:
            model.origin = Origin(**origin)
        return model


def networks_of(model: keras.Model) -> dict[str, keras.layers.Layer]:
    """The layers that are a model's own attributes, by name."""
    attributes = vars(model).items()
    return {name: each for name, each in attributes if isinstance(each, keras.layers.Layer)}


def _size(batch: Tensors) -> tf.Tensor:
    return tf.shape(next(iter(batch.values())))[0]
