"""Loads an encoder's ImageNet weights, from their publisher or from a file."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy

from run_harness.errors import UserError, reading, require
from voxel_ige.encoders import mobilenet

TIMM_MODELS = {"inception-v4": "timm/inception_v4.tf_in1k", "resnet-18": "timm/resnet18.a1_in1k"}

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
        source: "imagenet", "none" to keep random weights, or a file: Keras's "no_top" `.h5` for
            MobileNetV2, and timm's `.safetensors` for the others. None is "imagenet" if the
            encoder has such weights.
    """
    if source == "none" or (name == "small" and source is None):
        return
    require(
        name != "small", "The small encoder has no ImageNet weights. Leave out --encoder_weights."
    )
    if source in (None, "imagenet"):
        try:
            with contextlib.redirect_stdout(sys.stderr):
                _fetch(encoder, name)
        except Exception as error:  # Keras raises a bare Exception when a download fails.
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


def _fetch(encoder: keras.Model, name: str) -> None:
    if name not in TIMM_MODELS:
        _read(encoder, name, "imagenet")
        return
    import huggingface_hub

    _read(encoder, name, huggingface_hub.hf_hub_download(TIMM_MODELS[name], "model.safetensors"))


def _read(encoder: keras.Model, name: str, source: str) -> None:
    if name not in TIMM_MODELS:
        encoder.set_weights(mobilenet.tapped(mobilenet.application(source)).get_weights())
        return
    arrays = safetensors.numpy.load_file(source)
    for key, variable in timm_names(encoder):
        array = arrays[key].astype(np.float32)
        variable.assign(array.transpose(2, 3, 1, 0) if array.ndim == 4 else array)


def timm_names(encoder: keras.Model) -> Iterator[tuple[str, keras.Variable]]:
    """Yields each variable, after its name in timm's file."""
    for layer in encoder.layers:
        for variable in layer.weights:
            yield f"{layer.name}.{_TIMM_NAMES[variable.name]}", variable
