"""Frozen Keras layers that are made from weights with PyTorch's names and layouts."""

import dataclasses
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Published:
    """The weights under one dotted name. `weights / "name"` are those of a layer inside it."""

    read: Callable[[str], np.ndarray]
    prefix: str = ""

    def __truediv__(self, name: str | int) -> "Published":
        return Published(self.read, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self.read(self.prefix + name)


class Frozen(keras.layers.Layer):
    """A layer that has all its weights once it is made, and computes in float32."""

    def __init__(self) -> None:
        super().__init__(dtype="float32", trainable=False)
        self.built = True

    def hold(self, values: np.ndarray) -> keras.Variable:
        return keras.Variable(np.ascontiguousarray(values), dtype="float32", trainable=False)


class Linear(Frozen):
    """A linear layer or a 1×1 convolution on the last axis, as one product of matrices."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray) -> None:
        super().__init__()
        self.kernel, self.bias = self.hold(weight.reshape(len(weight), -1).T), self.hold(bias)

    @classmethod
    def of(cls, weights: Published) -> "Linear":
        return cls(weights["weight"], weights["bias"])

    def call(self, x: tf.Tensor) -> tf.Tensor:
        rows = tf.nn.bias_add(tf.reshape(x, [-1, x.shape[-1]]) @ self.kernel.value, self.bias.value)
        if x.shape.rank == 2:
            return rows
        return tf.reshape(rows, [*tf.unstack(tf.shape(x))[:-1], rows.shape[-1]])


class Normalization(Frozen):
    """Layer normalisation on the last axis."""

    def __init__(self, weights: Published, epsilon: float = 1e-6) -> None:
        super().__init__()
        self.gain, self.bias = self.hold(weights["weight"]), self.hold(weights["bias"])
        self._epsilon = epsilon

    def call(self, x: tf.Tensor) -> tf.Tensor:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        x *= tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + self._epsilon)
        return x * self.gain + self.bias


def gelu(x: tf.Tensor) -> tf.Tensor:
    """GELU in its tanh form, which is within 0.0005 of the exact one and quicker."""
    return tf.nn.gelu(x, approximate=True)


def attend(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, num_heads: int) -> tf.Tensor:
    """Multi-head attention between [batch, tokens, channels] tensors, whose batches broadcast."""
    width = queries.shape[-1]

    def by_head(x: tf.Tensor) -> tf.Tensor:
        heads = tf.reshape(x, [tf.shape(x)[0], -1, num_heads, width // num_heads])
        return tf.transpose(heads, [0, 2, 1, 3])

    scaled = by_head(queries) * (width // num_heads) ** -0.5
    mixed = tf.nn.softmax(tf.matmul(scaled, by_head(keys), transpose_b=True)) @ by_head(values)
    return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, tf.shape(queries)[1], width])
