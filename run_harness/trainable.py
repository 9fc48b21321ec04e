"""What the harness asks of a model."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import tensorflow as tf

from run_harness import config as configs
from run_harness.internals import without_memory_optimizer
from run_harness.origin import Origin

Tensors = Mapping[str, tf.Tensor]


class TrainableModel(keras.Model):
    """A Keras model that states its losses, and leaves the update to the harness or to `fit`.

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

    def losses(self, batch: Tensors, noise: Tensors, training: bool = True) -> dict[str, tf.Tensor]:
        """Returns scalars, each a mean over the batch. The one named "loss" is minimised."""
        raise NotImplementedError

    def noise_shapes(self, shapes: Mapping[str, tf.TensorShape]) -> dict[str, list[int]]:
        """The standard-normal draws that `losses` takes for one example with these shapes."""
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
            with keras.StatelessScope(list(zip(weights, tensors, strict=False))):
                return list(function(*tensors[len(weights) :]))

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
        with without_memory_optimizer():
            return super().fit(*arguments, **options)

    def train_step(self, data: Tensors) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = self._keras_loss(data, self.optimizer.iterations, training=True)
            # Keras adds up the replicas' gradients.
            replicas = tf.distribute.get_strategy().num_replicas_in_sync
            loss = self.optimizer.scale_loss(loss / replicas)
        weights = self.trainable_weights
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        self.optimizer.apply(gradients, weights)
        return {"loss": self._mean_loss.result()}

    def test_step(self, data: Tensors) -> dict[str, tf.Tensor]:
        self._keras_loss(data, 0, training=False)
        return {"loss": self._mean_loss.result()}

    def _keras_loss(self, batch: Tensors, step: Any, training: bool) -> tf.Tensor:
        size = tf.shape(next(iter(batch.values())))[0]
        shapes = self.noise_shapes({name: value.shape[1:] for name, value in batch.items()})
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        noise = {
            name: tf.random.stateless_normal(
                [size, *shape], [tf.cast(step, tf.int32), number + len(shapes) * replica]
            )
            for number, (name, shape) in enumerate(shapes.items())
        }
        loss = self.losses(batch, noise, training)["loss"]
        self._mean_loss.update_state(loss, sample_weight=size)
        return loss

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
