"""DINOv2's small vision transformer (Oquab et al., 2023), as a frozen Keras model."""

from collections.abc import Mapping

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf
from jaxtyping import Float

from data_pipelines import downloads
from data_pipelines.images import pytorch_bicubic
from data_pipelines.segmentation.layers import attend
from run_harness.errors import UserError
from voxel_ige.configs import DINOV2_SIZE
from voxel_ige.networks.encoders.resnet import IMAGENET_DEVIATION, IMAGENET_MEAN

MODEL = "facebook/dinov2-small"
TAPS = (5, 9, 12)  # The blocks whose outputs are the features, counted from 1.

_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_PATCH, _WIDTH, _HEADS = 14, 384, 6
_SIDE = DINOV2_SIZE // _PATCH
_EPSILON = 1e-6

SHAPE = (_SIDE, _SIDE, len(TAPS) * _WIDTH)

Arrays = Mapping[str, np.ndarray]


class Block(keras.layers.Layer):
    """Self-attention and a perceptron. The tokens stay in 32 bits, since a few grow very large."""

    def __init__(self) -> None:
        super().__init__(autocast=False)
        self.norms = [_norm(), _norm()]
        self.projection, self.mixing = _dense(_WIDTH, 3 * _WIDTH), _dense(_WIDTH, _WIDTH)
        self.hidden, self.last = _dense(_WIDTH, 4 * _WIDTH, "gelu"), _dense(4 * _WIDTH, _WIDTH)
        self.built = True

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        queries, keys, values = tf.split(self.projection(self.norms[0](tokens)), 3, -1)
        attended = attend(queries, keys, values, _HEADS)
        tokens += tf.cast(self.mixing(attended), tokens.dtype)
        return tokens + tf.cast(self.last(self.hidden(self.norms[1](tokens))), tokens.dtype)

    def read(self, arrays: Arrays, prefix: str) -> None:
        """Takes the published weights. Each layer scale is folded into the layer before it."""

        def pair(name: str) -> list[np.ndarray]:
            return [arrays[f"{prefix}.{name}.{part}"].T for part in ("weight", "bias")]

        first, second = (arrays[f"{prefix}.layer_scale{number}.lambda1"] for number in (1, 2))
        inputs = [pair(f"attention.attention.{name}") for name in ("query", "key", "value")]
        self.projection.set_weights(
            [np.concatenate(each, -1) for each in zip(*inputs, strict=True)]
        )
        self.mixing.set_weights([first * each for each in pair("attention.output.dense")])
        self.hidden.set_weights(pair("mlp.fc1"))
        self.last.set_weights([second * each for each in pair("mlp.fc2")])
        for number, norm in enumerate(self.norms, 1):
            norm.set_weights(pair(f"norm{number}"))


class Dinov2(keras.Model):
    """Turns pictures in 0..1 into the layer-normalised patch tokens of the blocks in `TAPS`."""

    def __init__(self) -> None:
        super().__init__(autocast=False)
        self.patches = _dense(3 * _PATCH**2, _WIDTH)
        self.positions = self.add_weight((1 + _SIDE**2, _WIDTH), "zeros", autocast=False)
        self.blocks = [Block() for _ in range(max(TAPS))]
        self.norm = _norm()
        self.built, self.trainable = True, False

    def call(
        self, pictures: Float[tf.Tensor, "batch 224 224 3"]
    ) -> Float[tf.Tensor, "batch 16 16 1152"]:
        patches = tf.nn.space_to_depth((pictures - IMAGENET_MEAN) / IMAGENET_DEVIATION, _PATCH)
        tokens = self.patches(tf.reshape(patches, [-1, _SIDE**2, 3 * _PATCH**2]))
        tokens = tf.pad(tf.cast(tokens, tf.float32), [[0, 0], [1, 0], [0, 0]]) + self.positions
        taps = []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in TAPS:
                taps.append(self.norm(tokens[:, 1:]))
        return tf.reshape(tf.concat(taps, -1), [-1, *SHAPE])

    def read(self, arrays: Arrays) -> None:
        """Takes the published weights. The class token is folded into its position's embedding."""
        kernel = arrays["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        bias = arrays["embeddings.patch_embeddings.projection.bias"]
        self.patches.set_weights([kernel.reshape(-1, _WIDTH), bias])
        first, others = np.split(arrays["embeddings.position_embeddings"][0], [1])
        resampling = pytorch_bicubic(round(len(others) ** 0.5), _SIDE)
        others = np.kron(resampling, resampling) @ others
        self.positions.assign(np.r_[first + arrays["embeddings.cls_token"][0], others])
        for number, block in enumerate(self.blocks):
            block.read(arrays, f"encoder.layer.{number}")
        self.norm.set_weights([arrays["layernorm.weight"], arrays["layernorm.bias"]])


def load() -> Dinov2:
    """Returns the network with its published weights, which are downloaded once."""
    try:
        path = downloads.weights(MODEL, _REVISION, megabytes=88)
    except downloads.Unavailable as error:
        raise UserError(f"{error} --model=photo-small needs none.") from error
    network = Dinov2()
    network.read(safetensors.numpy.load_file(path))
    return network


def _dense(inputs: int, outputs: int, activation: str | None = None) -> keras.layers.Dense:
    layer = keras.layers.Dense(outputs, activation, kernel_initializer="zeros")
    layer.build((None, inputs))
    return layer


def _norm() -> keras.layers.LayerNormalization:
    layer = keras.layers.LayerNormalization(epsilon=_EPSILON, dtype="float32")
    layer.build((None, None, _WIDTH))
    return layer
