"""Stacks of dense layers."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


def scaled_glorot(scale: float) -> keras.Initializer:
    """Glorot's uniform initializer, times a scale."""
    return keras.initializers.VarianceScaling(scale**2, "fan_avg", "uniform")


class Perceptron(keras.layers.Layer):
    """Dense layers on the last axis, with an activation after all but the last.

    Args:
        widths: The output size of each layer. With none, the input passes through.
        activation: Of the hidden layers.
        output_scale: Of the last layer's first kernel, against Glorot's.
    """

    def __init__(
        self,
        widths: Sequence[int],
        activation: str = "relu",
        output_scale: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        start = scaled_glorot(output_scale)
        self.dense = [
            *[keras.layers.Dense(width, activation, **kwargs) for width in widths[:-1]],
            *[keras.layers.Dense(n, kernel_initializer=start, **kwargs) for n in widths[-1:]],
        ]

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(inputs, [-1, inputs.shape[-1]])
        for layer in self.dense:
            rows = layer(rows)
        return tf.reshape(rows, [-1, *inputs.shape[1:-1], rows.shape[-1]])
