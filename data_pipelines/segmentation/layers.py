"""A transformer's layers in NumPy, over weights that are named and laid out as PyTorch's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Layer:
    """The weights under one dotted name. `layer / "name"` is a layer inside it."""

    arrays: Mapping[str, np.ndarray]
    prefix: str = ""

    def __truediv__(self, name: str | int) -> "Layer":
        return Layer(self.arrays, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[self.prefix + name]


def dense(layer: Layer, x: np.ndarray) -> np.ndarray:
    """A linear layer or a 1×1 convolution, on the last axis."""
    kernel = layer["weight"].reshape(-1, x.shape[-1])
    y = x.reshape(-1, x.shape[-1]) @ kernel.T
    y += layer["bias"]
    return y.reshape(*x.shape[:-1], len(kernel))


def normalize(layer: Layer, x: np.ndarray, epsilon: float = 1e-6) -> np.ndarray:
    """Layer normalisation, on the last axis."""
    width = x.shape[-1]
    y = x - np.einsum("...c->...", x)[..., None] / width
    y *= (np.einsum("...c,...c->...", y, y)[..., None] / width + epsilon) ** -0.5
    y *= layer["weight"]
    y += layer["bias"]
    return y


def gelu(x: np.ndarray) -> np.ndarray:
    """GELU in its tanh form, which is within 0.0005 of the exact one and far quicker."""
    y = x * x
    y *= 0.0356774
    y += 0.7978846
    y *= x
    np.tanh(y, out=y)
    y += 1
    y *= x
    y *= 0.5
    return y


def attend(queries: np.ndarray, keys: np.ndarray, values: np.ndarray, num_heads: int) -> np.ndarray:
    """Multi-head attention between [..., tokens, channels] arrays, whose batches broadcast."""
    queries, keys, values = (
        x.reshape(*x.shape[:-1], num_heads, -1).swapaxes(-2, -3) for x in (queries, keys, values)
    )
    # [..., heads, keys, queries]: NumPy reduces across rows quicker than along short ones.
    weights = keys @ (queries * queries.shape[-1] ** -0.5).swapaxes(-1, -2)
    weights -= weights.max(-2, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(-2, keepdims=True)
    mixed = (weights.swapaxes(-1, -2) @ values).swapaxes(-2, -3)
    return mixed.reshape(*mixed.shape[:-2], -1)
