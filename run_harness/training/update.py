"""One training step: gradients of each micro-batch on each device, then one update."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from run_harness.config import TrainingConfig
from run_harness.errors import require
from run_harness.internals import without_memory_optimizer
from run_harness.training.trainable import Tensors, TrainableModel, networks_of

# Turns a dataset of (step, ordinal) into one of examples. An example's ordinal counts those before
# it since step 0, so the two numbers are all that its contents may depend on.
Examples = Callable[[tf.data.Dataset], tf.data.Dataset]


class _Share(NamedTuple):
    """What some examples add to the means over a step's batch."""

    gradients: tf.Tensor  # Flat.
    statistics: tf.Tensor  # Flat: the changes to the weights that are not trained.
    scalars: dict[str, tf.Tensor]


class Updater:
    """Takes the steps of a model from `first_step` on. Make it inside `strategy.scope()`.

    Any division of the batch among micro-batches, devices and machines gives the same update,
    batch normalisation aside.

    Attributes:
        is_whole: False once an update has failed half way.
    """

    def __init__(
        self,
        model: TrainableModel,
        examples: Examples,
        config: TrainingConfig,
        strategy: tf.distribute.Strategy,
        first_step: int = 0,
    ) -> None:
        self._model, self._config, self._strategy = model, config, strategy
        replicas = strategy.num_replicas_in_sync
        on_device = max(config.batch_size // replicas, 1)
        self._micro_size = min(config.micro_batch_size or on_device, on_device)
        self._rounds, rest = divmod(config.batch_size, replicas * self._micro_size)
        require(
            not rest,
            f"--batch_size={config.batch_size} must be a multiple of {replicas} device(s) times "
            f"--micro_batch_size={self._micro_size}.",
        )
        self._trained = model.trainable_weights
        self._statistics = model.non_trainable_weights
        self._compiled = tf.function(self._differentiate, jit_compile=True, autograph=False)
        self._step = first_step
        batches = functools.partial(self._batches, examples, first_step)
        self.is_whole = True
        self._last: tuple[list[Any], tf.Tensor] | None = None  # A batch, and the weights before it.
        self._iterator = iter(strategy.distribute_datasets_from_function(batches))

    def next_batch(self) -> list[Any]:
        """Waits for the micro-batches of the next step."""
        return [next(self._iterator) for _ in range(self._rounds)]

    def step(self, batch: list[Any], rate: float) -> tuple[dict[str, float], bool]:
        """Returns the batch's scalars, and whether they were finite and the update was made."""
        total, scalars, is_finite = self._measure(batch)
        self._step, self._gradients = self._step + 1, total.gradients
        if is_finite:
            limit = self._config.clip_norm or math.inf
            scale = tf.constant(min(1.0, limit / (scalars["gradient_norm"] + 1e-6)))
            self._model.optimizer.learning_rate = rate
            self.is_whole = False
            self._last = batch, self._apply(total.gradients, total.statistics, scale)
            self.is_whole = True
        return scalars, is_finite

    def distributions(self) -> dict[str, tf.Tensor]:
        """The weights of each of the model's networks, and their gradients in the last step."""
        pieces = _unflatten(self._gradients, self._trained)
        gradients = dict(zip(map(id, self._trained), pieces, strict=True))
        values = {}
        for name, network in networks_of(self._model).items():
            if weights := network.trainable_weights:
                values[f"weights/{name}"] = _flatten([each.value for each in weights])
                values[f"gradients/{name}"] = _flatten([gradients[id(each)] for each in weights])
        return values

    def undo_if_ruinous(self) -> bool:
        """Takes back the last update if its own batch is no longer finite, and says whether."""
        if self._last is None or self._measure(self._last[0])[2]:
            return False
        weights = self._trained + self._statistics
        for weight, value in zip(weights, _unflatten(self._last[1], weights), strict=True):
            weight.assign(value)
        return True

    def _measure(self, batch: list[Any]) -> tuple[_Share, dict[str, float], bool]:
        """The sum of a batch's shares, its scalars, and whether all is finite."""
        xla = self._config.xla and self._step >= self._config.xla_from_step
        with without_memory_optimizer():
            total = self._share(batch[0], xla)
            for micro_batch in batch[1:]:
                total = tf.nest.map_structure(tf.add, total, self._share(micro_batch, xla))
        scalars = {name: float(value) for name, value in total.scalars.items()}
        scalars["gradient_norm"] = norm = float(tf.norm(total.gradients))
        checked = norm + scalars["loss"] + float(tf.reduce_sum(total.statistics))
        return total, scalars, math.isfinite(checked)

    def _batches(
        self, examples: Examples, first_step: int, context: tf.distribute.InputContext
    ) -> tf.data.Dataset:
        """This machine's places in each step's batch, with their noise."""
        size = self._config.batch_size
        mine = size // context.num_input_pipelines
        start = mine * context.input_pipeline_id

        @tf.autograph.experimental.do_not_convert
        def locate(count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            step = count // mine
            return step, step * size + start + count % mine

        @tf.autograph.experimental.do_not_convert
        def with_noise(place: tuple[tf.Tensor, tf.Tensor], example: Tensors) -> Any:
            key = tf.stack([tf.constant(self._config.seed, tf.int64), place[1]])
            return example, self._model.draw_noise(example, key)

        places = tf.data.Dataset.counter(first_step * mine).map(locate)
        pairs = tf.data.Dataset.zip(places, examples(places)).map(with_noise)
        return pairs.batch(self._micro_size, drop_remainder=True).prefetch(2)

    @tf.function(autograph=False)
    def _share(self, micro_batch: Any, xla: bool) -> _Share:
        def on_device(batch: Tensors, noise: Tensors) -> _Share:
            # Weights are read here, so that XLA keeps no copy of them for each turn of a loop.
            values = [tf.identity(weight.value) for weight in self._trained + self._statistics]
            return (self._compiled if xla else self._differentiate)(values, batch, noise)

        shares = self._strategy.run(on_device, micro_batch)
        return tf.nest.map_structure(lambda each: self._strategy.reduce("SUM", each, None), shares)

    def _differentiate(self, values: list[tf.Tensor], batch: Tensors, noise: Tensors) -> _Share:
        """Has no side effect, so a step that is not finite leaves nothing behind."""
        weights, trained = self._trained + self._statistics, values[: len(self._trained)]
        batch = {**batch, "batch_size": tf.fill([self._micro_size], self._config.batch_size)}
        mapping = list(zip(weights, values, strict=True))
        with tf.GradientTape() as tape, keras.StatelessScope(mapping, collect_losses=True) as scope:
            tape.watch(trained)
            terms = self._model.forward(batch, noise)
        scalars = {name: value for name, value in terms.items() if value.shape.rank == 0}
        gradients = tape.gradient(scalars["loss"], trained, unconnected_gradients="zero")
        statistics = [
            scope.get_current_value(weight) - old for weight, old in mapping[len(self._trained) :]
        ]
        share = _Share(_flatten(gradients), _flatten(statistics), scalars)
        part = self._micro_size / self._config.batch_size
        return tf.nest.map_structure(lambda value: value * part, share)

    @tf.function(autograph=False)
    def _apply(self, gradients: tf.Tensor, statistics: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        """Returns the weights as they were, flat."""
        before = _flatten([weight.value for weight in self._trained + self._statistics])

        def on_device() -> None:
            # Keras sums gradients over the replicas, which all hold the whole of them already.
            share = gradients * (scale / self._strategy.num_replicas_in_sync)
            self._model.optimizer.apply(_unflatten(share, self._trained), self._trained)

        self._strategy.run(on_device)
        changes = _unflatten(statistics, self._statistics)
        for weight, change in zip(self._statistics, changes, strict=True):
            weight.value.assign_add(change)
        return before


def _flatten(tensors: list[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.zeros([0]), *[tf.reshape(tensor, [-1]) for tensor in tensors]], 0)


def _unflatten(flat: tf.Tensor, weights: list[keras.Variable]) -> list[tf.Tensor]:
    if not weights:
        return []
    pieces = tf.split(flat, [math.prod(weight.shape) for weight in weights])
    return [tf.reshape(piece, weight.shape) for piece, weight in zip(pieces, weights, strict=True)]
