"""Keras's MobileNetV2, with the taps of the supplement's figure 7."""

from collections.abc import Iterator, Mapping

import keras
import numpy as np
import safetensors.numpy

from data_pipelines.shapes.shape import IMAGE_SIZE
from voxel_ige.networks.encoders.resnet import IMAGENET_DEVIATION, IMAGENET_MEAN

TAPS = (
    "block_16_project_BN",
    "block_12_add",
    "block_5_add",
    "block_2_add",
    "expanded_conv_project_BN",
)
_TIMM_EPSILON = 1e-5
# Batch norm hides a kernel's size from all but the optimizer. At twice the size of a new layer's,
# a kernel learns at half the rate.
_LEAST_KERNEL_SIZE = 0.12


def application(weights: str | None = None) -> keras.Model:
    """The whole network, with random weights, or with "imagenet" or a file's."""
    shape = (IMAGE_SIZE, IMAGE_SIZE, 3)
    return keras.applications.MobileNetV2(shape, include_top=False, weights=weights)


def tapped(network: keras.Model) -> keras.Model:
    """The part of the network up to its taps. It takes pictures in -1..1."""
    return keras.Model(network.input, [network.get_layer(tap).output for tap in TAPS], name="trunk")


def mobilenet_v2() -> keras.Model:
    pictures, trunk = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 3)), tapped(application())
    for layer in trunk.layers:
        # In bfloat16, the gradients of these four layers would take a quarter of a step on a CPU.
        if isinstance(layer, keras.layers.DepthwiseConv2D) and layer.strides != (1, 1):
            layer.dtype_policy = layer.variable_dtype
    return keras.Model(pictures, trunk(keras.layers.Rescaling(2, -1)(pictures)))


def read_weights(encoder: keras.Model, source: str) -> None:
    """From timm's `.safetensors`, or Keras's own "no_top" file."""
    trunk = encoder.get_layer("trunk")
    if source.lower().endswith(".safetensors"):
        load_timm(trunk, safetensors.numpy.load_file(source))
    else:
        trunk.set_weights(tapped(application(source)).get_weights())


def load_timm(network: keras.Model, arrays: Mapping[str, np.ndarray]) -> None:
    """Gives a `tapped` network the weights of timm's `mobilenetv2_100`.

    The two differ in their input's scale and in batch norm's epsilon, and both differences are
    folded into the weights. What remains is that Keras pads a stride of 2 on one side only.
    """
    convolutions = [layer for layer in network.layers if len(layer.weights) == 1]
    norms = [layer for layer in network.layers if len(layer.weights) == 4]
    for convolution, norm, (kernel_name, norm_name) in zip(
        convolutions, norms, _timm_names(), strict=True
    ):
        kernel = arrays[f"{kernel_name}.weight"].astype(np.float64)
        gamma, beta, mean, variance = (
            arrays[f"{norm_name}.{name}"].astype(np.float64)
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        is_depthwise = isinstance(convolution, keras.layers.DepthwiseConv2D)
        kernel = kernel.transpose((2, 3, 0, 1) if is_depthwise else (2, 3, 1, 0))
        if convolution is convolutions[0]:  # timm's input is (x / 2 + 1 / 2 - mean) / deviation.
            mean -= np.einsum("hwio,i->o", kernel, (0.5 - IMAGENET_MEAN) / IMAGENET_DEVIATION)
            kernel = kernel / (2 * IMAGENET_DEVIATION[:, None])
        # A dead channel is a constant, and must stay one when batch statistics take over.
        is_dead = variance < _TIMM_EPSILON
        gamma = np.where(is_dead, 0, gamma / np.sqrt(variance + _TIMM_EPSILON))
        # At a variance of 1 or more, a channel no longer feels Keras's larger epsilon.
        scale = 1 / np.sqrt(np.where(is_dead, 1, variance))
        kernel = kernel * (scale[:, None] if is_depthwise else scale)
        deviation = max(_LEAST_KERNEL_SIZE / kernel.std(), 1)
        convolution.set_weights([kernel * deviation])
        scale, variance = scale * deviation, np.full_like(variance, deviation**2)
        gamma *= np.sqrt(variance + norm.epsilon) / scale
        norm.set_weights([gamma, beta, mean * scale, variance])


def _timm_names() -> Iterator[tuple[str, str]]:
    """Each convolution and its batch norm, in order."""
    yield "conv_stem", "bn1"
    for stage, blocks in enumerate((1, 2, 3, 4, 3, 3, 1)):
        kernels = ("conv_pw", "conv_dw", "conv_pwl") if stage else ("conv_dw", "conv_pw")
        for block in range(blocks):
            for number, kernel in enumerate(kernels, 1):
                yield f"blocks.{stage}.{block}.{kernel}", f"blocks.{stage}.{block}.bn{number}"
