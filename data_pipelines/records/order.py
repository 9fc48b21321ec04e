"""The order of training data, as a function of the seed and an example's ordinal."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf


def key(seed: int, stream: int, counter: tf.Tensor) -> tf.Tensor:
    """The key of a stateless draw. Each kind of draw has a `stream` of its own, below 256."""
    return tf.stack([tf.constant(256 * seed + stream, tf.int64), counter])


def shuffled_index(seed: int, ordinal: tf.Tensor, count: int) -> tf.Tensor:
    """Which of `count` records an example comes from. Each pass takes every record once."""
    epoch_key = tf.random.stateless_uniform([2], key(seed, 0, ordinal // count), 0, 2**31, tf.int64)
    return tf.random.experimental.index_shuffle(ordinal % count, epoch_key, np.int64(count - 1))


def in_parallel(places: tf.data.Dataset, example: Callable[..., object]) -> tf.data.Dataset:
    """Maps (step, ordinal) through graph operations, on as many cores as that needs."""
    function = tf.autograph.experimental.do_not_convert(example)
    return places.map(function, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


def from_python(
    load: Callable[[int, int], Mapping[str, np.ndarray]],
) -> Callable[[tf.Tensor, tf.Tensor], dict[str, tf.Tensor]]:
    """Wraps a reader of data that is not in TFRecords. Its arrays must keep their shapes."""
    first = load(0, 0)

    def load_arrays(*numbers: np.int64) -> list[np.ndarray]:
        example = load(*map(int, numbers))
        return [example[name] for name in first]

    def load_tensors(*numbers: tf.Tensor) -> dict[str, tf.Tensor]:
        kinds = [array.dtype for array in first.values()]
        tensors = tf.numpy_function(load_arrays, numbers, kinds, stateful=False)
        return {
            name: tf.ensure_shape(tensor, array.shape)
            for (name, array), tensor in zip(first.items(), tensors, strict=True)
        }

    return load_tensors


def batches(examples: Callable[[tf.data.Dataset], tf.data.Dataset], size: int) -> tf.data.Dataset:
    """The endless batches that training on one machine would take from `examples`."""
    places = tf.data.Dataset.counter().map(lambda ordinal: (ordinal // size, ordinal))
    return examples(places).batch(size, drop_remainder=True).prefetch(2)
