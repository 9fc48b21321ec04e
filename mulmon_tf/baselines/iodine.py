"""IODINE (Greff et al., 2019): MulMON's decoder and refiner, on one picture at a time."""

from typing import Any

import keras
import tensorflow as tf

from mulmon_tf.model import MulMON


@keras.saving.register_keras_serializable("mulmon_tf")
class IODINE(MulMON):
    """Finds the objects in the newest picture alone. It takes no notice of viewpoints."""

    def observe(self, belief: tf.Tensor, *view: Any, **options: Any) -> tf.Tensor:
        prior = self.initial_belief(tf.shape(belief)[0], belief.shape[1])
        return super().observe(prior, *view, **options)
