"""Estimates the camera of a picture, so that its shape can be stood upright."""

import keras
import tensorflow as tf

from voxel_ige.configs import ModelConfig

# Of the elevation, the field of view and the roll, in degrees.
_USUAL = (28.0, 42.0, 0.0)
_SPREADS = (20.0, 15.0, 5.0)
_WEIGHTS = (1.0, 0.15, 0.1)


class CameraHead(keras.layers.Layer):
    """Turns a coarse map into [batch, 3]: elevation, field of view and roll, in degrees."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.narrow = keras.layers.Dense(config.channels(48), "relu")
        self.hidden = keras.layers.Dense(config.channels(128), "relu")
        self.angles = keras.layers.Dense(3, kernel_initializer="zeros")

    def call(self, maps: tf.Tensor) -> tf.Tensor:
        narrow = self.narrow(maps)
        flat = tf.reshape(narrow, [-1, narrow.shape[1:].num_elements()])
        return tf.cast(self.angles(self.hidden(flat)), self.variable_dtype) * _SPREADS + _USUAL


def loss(estimated: tf.Tensor, true: tf.Tensor) -> tf.Tensor:
    """The mean absolute error, in which the elevation counts the most."""
    return tf.reduce_mean(tf.reduce_sum(tf.abs(estimated - true) / _SPREADS * _WEIGHTS, -1))
