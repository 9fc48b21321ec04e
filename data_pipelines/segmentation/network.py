"""SAM 2.1 for single pictures, as a frozen Keras model."""

import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from data_pipelines.segmentation.decoder import Decoder
from data_pipelines.segmentation.encoder import Encoder, Features
from data_pipelines.segmentation.layers import Published

_PROMPTS = tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None], tf.int32)


class Sam(keras.Model):
    """Each half is traced once for a size of picture, whatever the prompts are.

    Args:
        read: Returns the published array of a name.
    """

    def __init__(self, read: Callable[[str], np.ndarray]) -> None:
        super().__init__(dtype="float32")
        self.encoder, self.decoder = Encoder(Published(read)), Decoder(Published(read))
        self.encode = tf.function(self.encoder, autograph=False)
        self._traced = functools.cache(
            tf.function(self.decoder, autograph=False).get_concrete_function
        )

    def decode(
        self, features: Features, points: np.ndarray, labels: np.ndarray
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """See `Decoder`."""
        traced = self._traced(
            Features(*(tf.TensorSpec(each.shape) for each in features)), *_PROMPTS
        )
        return traced(features, tf.constant(points, tf.float32), tf.constant(labels, tf.int32))
