"""The order of training data, as a function of the seed and an example's ordinal."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf


def shuffled_index(seed: int, ordinal: int, count: int) -> int:
    """Which of `count` records an example comes from. Each pass takes every record once."""
    epoch, place = divmod(ordinal, count)
    return int(_permutation(seed, epoch, count)[place])


@functools.lru_cache(maxsize=4)
def _permutation(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def load_examples(
    places: tf.data.Dataset, load: Callable[[int, int], Mapping[str, np.ndarray]]
) -> tf.data.Dataset:
    """Maps (step, ordinal) through a reader, whose arrays must always have the same shapes."""
    first = load(0, 0)

    def load_arrays(step: np.int64, ordinal: np.int64) -> list[np.ndarray]:
        example = load(int(step), int(ordinal))
        return [example[name] for name in first]

    @tf.autograph.experimental.do_not_convert
    def load_tensors(step: tf.Tensor, ordinal: tf.Tensor) -> dict[str, tf.Tensor]:
        kinds = [array.dtype for array in first.values()]
        tensors = tf.numpy_function(load_arrays, [step, ordinal], kinds, stateful=False)
        return {
            name: tf.ensure_shape(tensor, array.shape)
            for (name, array), tensor in zip(first.items(), tensors, strict=True)
        }

    return places.map(load_tensors, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


def batches(examples: Callable[[tf.data.Dataset], tf.data.Dataset], size: int) -> tf.data.Dataset:
    """The endless batches that training on one machine would take from `examples`."""
    places = tf.data.Dataset.counter().map(lambda ordinal: (ordinal // size, ordinal))
    return examples(places).batch(size, drop_remainder=True).prefetch(2)
