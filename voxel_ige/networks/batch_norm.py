"""Batch norm as one operation."""

import keras
import tensorflow as tf


class BatchNormalization(keras.layers.BatchNormalization):
    """Keras's own is some fifty operations with its gradient, which are slow to trace and to run.

    The name must stay: a checkpoint's paths are made of it.
    """

    def call(self, inputs: tf.Tensor, training: bool = False, mask: None = None) -> tf.Tensor:
        is_plain = self.scale and self.center and self.axis in (-1, inputs.shape.rank - 1)
        if not (training and self.trainable and is_plain) or self.variable_dtype != "float32":
            return super().call(inputs, training)
        # In bfloat16, oneDNN is a hundred times slower on fewer than 16 channels.
        maps = tf.cast(inputs, self.compute_dtype if inputs.shape[-1] >= 16 else "float32")
        if inputs.shape.rank != 4:
            maps = tf.reshape(maps, [-1, 1, 1, inputs.shape[-1]])
        maps, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(
            maps, self.gamma, self.beta, epsilon=self.epsilon
        )
        count = inputs.shape[:-1].num_elements() or tf.cast(
            tf.size(maps) // mean.shape[0], "float32"
        )
        for moving, value, share in (
            (self.moving_mean, mean, 1),
            (self.moving_variance, unbiased, 1 - 1 / count),
        ):
            moving.assign(moving * self.momentum + value * (share * (1 - self.momentum)))
        maps = tf.cast(maps, self.compute_dtype)
        return maps if inputs.shape.rank == 4 else tf.reshape(maps, [-1, *inputs.shape[1:]])


def fuse(layer: keras.layers.Layer, momentum: float) -> None:
    """Converts a layer if it is one of Keras's batch norms, whoever made it."""
    if isinstance(layer, keras.layers.BatchNormalization):
        layer.momentum = momentum
    if type(layer) is keras.layers.BatchNormalization:
        layer.__class__ = BatchNormalization
