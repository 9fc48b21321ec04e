"""Loads an encoder's ImageNet weights, from their publisher or from a file."""

from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy

from data_pipelines import downloads
from run_harness.errors import UserError, reading, require
from run_harness.internals import layers_within
from run_harness.registry import resolved
from voxel_ige.networks.encoders import ENCODERS

_REGULARIZED_RMS = 0.012
_LEAST_VARIANCE = 10  # In units of batch norm's epsilon.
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
        name: One of `ENCODERS`.
        source: "imagenet", "none" to keep random weights, or a file: timm's `.safetensors`, or
            for MobileNetV2 also Keras's "no_top" `.h5`. None is "imagenet" if the encoder has
            such weights.
    """
    record = ENCODERS.choose(name)
    if source == "none" or not (source or record.imagenet):
        return
    require(
        record.imagenet, f"The {name} encoder has no ImageNet weights. Leave out --encoder_weights."
    )
    if source in (None, "imagenet"):
        try:
            source = fetch(name)
        except downloads.Unavailable as error:
            raise UserError(
                f"{error} Or give --encoder_weights=FILE, or --encoder_weights=none for random "
                "ones."
            ) from error
    require(
        Path(source or "").is_file(), f"--encoder_weights={source} is not imagenet, none or a file."
    )
    with reading(source, f"the weights of {name}"):
        resolved(record.read_weights)(encoder, str(source))


def shrink_kernels(encoder: keras.Model) -> None:
    """Scales down each kernel that a batch norm follows, and leaves the encoder's outputs alone.

    The size of such a kernel is arbitrary, but the L2 penalty's gradient grows with it and the
    shape loss's falls. At the size in ImageNet files, the penalty would outweigh the loss.
    """
    layers = layers_within(encoder)
    kinds = (keras.layers.Conv2D, keras.layers.DepthwiseConv2D)
    producers = {id(layer.output): layer for layer in layers if isinstance(layer, kinds)}
    for norm in layers:
        if not isinstance(norm, keras.layers.BatchNormalization) or not norm.scale:
            continue
        convolution, variance = producers.get(id(norm.input)), norm.moving_variance.numpy()
        if convolution is None or convolution.activation is not keras.activations.linear:
            continue
        wanted = _REGULARIZED_RMS / np.sqrt(np.mean(convolution.kernel.numpy() ** 2))
        least = np.sqrt(_LEAST_VARIANCE * norm.epsilon / np.median(variance))
        factor = min(max(wanted, least), 1.0)
        convolution.set_weights([factor * weight for weight in convolution.get_weights()])
        norm.moving_mean.assign(factor * norm.moving_mean.numpy())
        norm.moving_variance.assign(factor**2 * variance)
        gain = np.sqrt((variance + norm.epsilon / factor**2) / (variance + norm.epsilon))
        norm.gamma.assign(gain * norm.gamma.numpy())


def fetch(name: str) -> str:
    """Returns the path of timm's file for an encoder, which is downloaded once."""
    repository, revision = ENCODERS.choose(name).imagenet or ("", "")
    return downloads.weights(repository, revision)


def read_timm(encoder: keras.Model, source: str) -> None:
    """For an encoder whose layers have the names that timm gives them."""
    arrays = safetensors.numpy.load_file(source)
    for key, variable in timm_names(encoder):
        array = arrays[key].astype(np.float32)
        variable.assign(array.transpose(2, 3, 1, 0) if array.ndim == 4 else array)


def timm_names(encoder: keras.Model) -> Iterator[tuple[str, keras.Variable]]:
    """Yields each variable, after its name in timm's file."""
    for layer in encoder.layers:
        for variable in layer.weights:
            yield f"{layer.name}.{_TIMM_NAMES[variable.name]}", variable
