"""Keras's MobileNetV2, with the taps of the supplement's figure 7."""

import keras

from data_pipelines.shape import IMAGE_SIZE

TAPS = (
    "block_16_project_BN",
    "block_12_add",
    "block_5_add",
    "block_2_add",
    "expanded_conv_project_BN",
)


def application(weights: str | None = None) -> keras.Model:
    """The whole network, with random weights, or with "imagenet" or a file's."""
    shape = (IMAGE_SIZE, IMAGE_SIZE, 3)
    return keras.applications.MobileNetV2(shape, include_top=False, weights=weights)


def tapped(network: keras.Model) -> keras.Model:
    """The part of the network up to its taps. It takes pictures in -1..1."""
    return keras.Model(network.input, [network.get_layer(tap).output for tap in TAPS], name="trunk")


def mobilenet_v2() -> keras.Model:
    pictures = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 3))
    return keras.Model(pictures, tapped(application())(keras.layers.Rescaling(2, -1)(pictures)))
