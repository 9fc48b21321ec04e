"""Image encoders. Each takes [batch, 128, 128, 3] in 0..1, and gives maps of side 4 to 64."""

import keras

from voxel_ige.configs import ModelConfig
from voxel_ige.encoders import inception, mobilenet, resnet


def build(config: ModelConfig) -> keras.Model:
    """Makes the config's encoder, with random weights."""
    makers = {
        "mobilenet-v2": mobilenet.mobilenet_v2,
        "inception-v4": inception.inception_v4,
        "resnet-18": resnet.resnet_18,
        "small": lambda: resnet.small(config.channels),
    }
    encoder = makers[config.encoder]()
    if config.frozen_stages:
        # MobileNetV2's layers are in a model of their own.
        trunk = encoder.layers[-1] if isinstance(encoder.layers[-1], keras.Model) else encoder
        for layer in keras.Model(trunk.input, trunk.outputs[-config.frozen_stages]).layers:
            layer.trainable = False
    return encoder
