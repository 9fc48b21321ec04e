"""What another package would write, to add a variant of MulMON and an encoder of IGE-Net."""

import keras
import tensorflow as tf

import mulmon_tf
import voxel_ige
from mulmon_tf.parts.beliefs import SharedPrior
from mulmon_tf.parts.interfaces import Decoded, Refined
from mulmon_tf.parts.published.broadcast_decoder import softmax_over_slots


class LinearDecoder(keras.layers.Layer):
    def __init__(self, config):
        super().__init__()
        self.side, self.coarse = config.image_size, config.size["coarse"]
        self.dense = keras.layers.Dense(4 * self.coarse**2)

    def call(self, latents, viewpoint):
        code = tf.concat([latents, tf.repeat(viewpoint[:, None], latents.shape[1], 1)], -1)
        maps = tf.reshape(
            self.dense(code), [-1, latents.shape[1], 4, self.coarse, 1, self.coarse, 1]
        )
        maps += tf.zeros([self.side // self.coarse, 1, self.side // self.coarse])
        maps = tf.reshape(maps, [-1, latents.shape[1], 4, self.side, self.side])
        colors, logits = tf.split(maps, [3, 1], 2)
        return Decoded(tf.sigmoid(colors), logits, softmax_over_slots(logits))


def descend(evidence, memory):
    return Refined(evidence.belief - 0.1 * tf.tanh(evidence.belief_gradient), None)


def networks(config):
    return SharedPrior(config.latent_size, learned=True), LinearDecoder(config), descend


def pooling():
    pictures = keras.Input((128, 128, 3))
    maps = [keras.layers.AveragePooling2D(2**level)(pictures) for level in range(5, 0, -1)]
    return keras.Model(pictures, [keras.layers.Dense(4)(each) for each in maps])


VARIANT = mulmon_tf.Variant("toy", networks, title="Toy", sizes={"coarse": 4})
ENCODER = voxel_ige.Encoder("pooling", "toy_plugin:pooling")
