"""Loads an encoder's ImageNet weights, from their publisher or from a file."""

from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy

from run_harness.errors import UserError, reading, require
from voxel_ige.encoders import mobilenet

TIMM_MODELS = {
    "mobilenet-v2": "timm/mobilenetv2_100.ra_in1k",
    "inception-v4": "timm/inception_v4.tf_in1k",
    "resnet-18": "timm/resnet18.a1_in1k",
}
_REVISIONS = {
    "mobilenet-v2": "5afa12513b048c79b9147a5d210e9bdc50035481",
    "inception-v4": "ad5d294cda312745a9afa433e45d9ccd956a1548",
    "resnet-18": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}

_TIMM_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def load(encoder: keras.Model, name: str, source: str | None) -> None:
    """Sets the weights of the encoder called `name`.

    Args:
        encoder: From `encoders.build`.
        name: One of `configs.ENCODERS`.
        source: "imagenet", "none" to keep random weights, or a file: timm's `.safetensors`, or
            for MobileNetV2 also Keras's "no_top" `.h5`. None is "imagenet" if the encoder has
            such weights.
    """
    if source == "none" or (name == "small" and source is None):
        return
    require(
        name != "small", "The small encoder has no ImageNet weights. Leave out --encoder_weights."
    )
    if source in (None, "imagenet"):
        try:
            _read(encoder, name, fetch(name))
        except Exception as error:  # The hub's client fails with many types.
            raise UserError(
                f"The ImageNet weights of {name} could not be fetched "
                f"({str(error)[:160].strip()!r}). Give --encoder_weights=FILE, or "
                "--encoder_weights=none for random ones."
            ) from error
        return
    require(
        Path(source or "").is_file(), f"--encoder_weights={source} is not imagenet, none or a file."
    )
    with reading(source, f"the weights of {name}"):
        _read(encoder, name, str(source))


def fetch(name: str) -> str:
    """Returns the path of timm's file for an encoder, which is downloaded once."""
    import huggingface_hub

    return huggingface_hub.hf_hub_download(
        TIMM_MODELS[name], "model.safetensors", revision=_REVISIONS[name]
    )


def _read(encoder: keras.Model, name: str, source: str) -> None:
    if name == "mobilenet-v2" and not source.lower().endswith(".safetensors"):
        published = mobilenet.tapped(mobilenet.application(source))
        for layer in encoder.get_layer("trunk").layers:
            layer.set_weights(
                published.get_layer(layer.name).get_weights() if layer.weights else []
            )
        return
    arrays = safetensors.numpy.load_file(source)
    if name == "mobilenet-v2":
        mobilenet.load_timm(encoder.get_layer("trunk"), arrays)
        return
    for key, variable in timm_names(encoder):
        array = arrays[key].astype(np.float32)
        variable.assign(array.transpose(2, 3, 1, 0) if array.ndim == 4 else array)


def timm_names(encoder: keras.Model) -> Iterator[tuple[str, keras.Variable]]:
    """Yields each variable, after its name in timm's file."""
    for layer in encoder.layers:
        for variable in layer.weights:
            yield f"{layer.name}.{_TIMM_NAMES[variable.name]}", variable
