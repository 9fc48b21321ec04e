"""Image encoders, each as one record that needs no TensorFlow."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

from run_harness.registry import Reference, Registry, resolved

if TYPE_CHECKING:
    import keras


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A network that takes [batch, 128, 128, 3] in 0..1, and gives five maps of side 4 to 64.

    Attributes:
        name: For --encoder.
        network: Makes it, as a functional `keras.Model`.
        has_width: Whether that takes `ModelConfig.channels`, so that --width applies.
        imagenet: The Hugging Face repository and revision of its weights, if it has any.
        read_weights: Takes the network, and the path of those weights or of a user's.
    """

    name: str
    network: Reference
    has_width: bool = False
    imagenet: tuple[str, str] | None = None
    read_weights: Reference = "voxel_ige.networks.encoders.weights:read_timm"


ENCODERS = Registry(
    "--encoder",
    "voxel_ige.encoders",
    Encoder(
        "mobilenet-v2",
        "voxel_ige.networks.encoders.mobilenet:mobilenet_v2",
        imagenet=("timm/mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481"),
        read_weights="voxel_ige.networks.encoders.mobilenet:read_weights",
    ),
    Encoder(
        "inception-v4",
        "voxel_ige.networks.encoders.inception:inception_v4",
        imagenet=("timm/inception_v4.tf_in1k", "ad5d294cda312745a9afa433e45d9ccd956a1548"),
    ),
    Encoder(
        "resnet-18",
        "voxel_ige.networks.encoders.resnet:resnet_18",
        imagenet=("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    ),
    Encoder("small", "voxel_ige.networks.encoders.resnet:small", has_width=True),
)
register_encoder = ENCODERS.register


def build(name: str, channels: Callable[[float], int], frozen_stages: int = 0) -> "keras.Model":
    """Makes an encoder with random weights, given `ModelConfig.channels`."""
    import keras

    record = ENCODERS.choose(name)
    make = resolved(record.network)
    encoder = make(channels) if record.has_width else make()
    if frozen_stages:
        # MobileNetV2's layers are in a model of their own.
        trunk = encoder.layers[-1] if isinstance(encoder.layers[-1], keras.Model) else encoder
        for layer in keras.Model(trunk.input, trunk.outputs[-frozen_stages]).layers:
            layer.trainable = False
    return encoder
