"""Residual encoders. ResNet-18's layers have timm's names, and pad as PyTorch does."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers

from data_pipelines.shapes.shape import IMAGE_SIZE

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])


def _convolve(maps: Any, filters: int, kernel: int, stride: int, name: str, norm_name: str) -> Any:
    if stride > 1 and kernel > 1:  # TensorFlow's "same" would pad one side more than the other.
        maps = layers.ZeroPadding2D(kernel // 2)(maps)
    padding = "same" if stride == 1 else "valid"
    maps = layers.Conv2D(filters, kernel, stride, padding, use_bias=False, name=name)(maps)
    return layers.BatchNormalization(epsilon=1e-5, name=norm_name)(maps)


def _block(maps: Any, filters: int, stride: int, name: str) -> Any:
    branch = layers.ReLU()(_convolve(maps, filters, 3, stride, f"{name}.conv1", f"{name}.bn1"))
    branch = _convolve(branch, filters, 3, 1, f"{name}.conv2", f"{name}.bn2")
    if stride > 1:
        maps = _convolve(maps, filters, 1, stride, f"{name}.downsample.0", f"{name}.downsample.1")
    return layers.ReLU()(maps + branch)


def resnet_18() -> keras.Model:
    """He et al. 2016."""
    pictures = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 3))
    scale, offset = 1 / IMAGENET_DEVIATION, -IMAGENET_MEAN / IMAGENET_DEVIATION
    maps = layers.Rescaling(scale.tolist(), offset.tolist())(pictures)
    taps = [layers.ReLU()(_convolve(maps, 64, 7, 2, "conv1", "bn1"))]
    maps = layers.MaxPool2D(3, 2)(layers.ZeroPadding2D(1)(taps[0]))
    for stage, filters in enumerate((64, 128, 256, 512), 1):
        maps = _block(maps, filters, 1 if stage == 1 else 2, f"layer{stage}.0")
        taps.append(maps := _block(maps, filters, 1, f"layer{stage}.1"))
    return keras.Model(pictures, taps[::-1])


def small(channels: Callable[[int], int]) -> keras.Model:
    """Our own, for training from nothing on a CPU: most of its work is on the coarse maps."""
    pictures = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 3))
    maps, taps = layers.Rescaling(-2, 2)(pictures), []  # White is 0, like the padding.
    for stage, (published, blocks) in enumerate(((16, 0), (32, 0), (64, 1), (128, 1), (192, 2))):
        filters = channels(published)
        maps = layers.Conv2D(filters, 4 if stage < 2 else 3, 2, "same", use_bias=False)(maps)
        maps = layers.ReLU()(layers.BatchNormalization()(maps))
        for block in range(blocks):
            maps = _block(maps, filters, 1, f"stage{stage}.{block}")
        taps.append(maps)
    return keras.Model(pictures, taps[::-1])
