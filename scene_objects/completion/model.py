"""IGE-Net's method on a world grid: an initial estimate, and descent on a learned energy."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from jaxtyping import Float
from keras import ops

from run_harness.storage.origin import Origin
from run_harness.training.trainable import Tensors, TrainableModel
from scene_objects.completion.configs import ModelConfig
from scene_objects.completion.features import CHANNELS, SIDE
from voxel_ige.inner_loop import InnerLoop

Features = Float[tf.Tensor, "batch x y z channel"]
Distances = Float[tf.Tensor, "batch x y z"]

_ENERGY_WIDTH = 16
_STEP_DISCOUNT = 0.5  # Each estimate's loss weighs this much of the next one's.
_QUANTILE = 0.58  # The median would leave holes in a wall whose place is uncertain.


class CompletionModel(TrainableModel):
    """Maps `features.features` to the object's truncated signed distances.

    The networks work on blocks of 2³ cells, which costs far less than single cells.
    """

    config_class = ModelConfig

    def __init__(self, config: ModelConfig, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(config, precision, **kwargs)
        self.origin = Origin("Completion", "u-net")
        with self.precision_scope():
            self.encoder = _u_net(config.width)
        self.energy = _energy()
        self.inner_loop = InnerLoop(config.num_steps, rate=0.1)
        self.built = True

    def estimates(self, features: Features) -> list[Distances]:
        """The initial estimate, and that after each inner step."""
        blocks = _to_blocks(features)
        correction, condition = (tf.cast(each, tf.float32) for each in self.encoder(blocks))
        initial = blocks[..., ::CHANNELS] + correction
        steps = self.inner_loop.descend(
            lambda distances: tf.reduce_sum(self.energy([distances, condition])), initial
        )
        return [_from_blocks(each)[..., 0] for each in steps]

    def call(self, features: Features) -> Distances:
        return self.estimates(features)[-1]

    def loss_terms(
        self, batch: Tensors, noise: Tensors, training: bool = True
    ) -> dict[str, tf.Tensor]:
        """The quantile loss of each estimate. Beyond the truncation, only the sign matters."""
        true, errors = batch["distances"], []
        for estimate in self.estimates(batch["features"]):
            is_beyond = (tf.abs(true) >= 1) & (estimate * true >= 1)
            misses = tf.where(is_beyond, 0.0, estimate - true)
            costs = tf.sqrt(misses**2 + 1e-4) + (1 - 2 * _QUANTILE) * misses
            errors.append(tf.reduce_mean(costs * (1.5 - tf.abs(true))))
        weights = _STEP_DISCOUNT ** np.arange(len(errors), dtype=np.float32)[::-1]
        loss = tf.tensordot(tf.stack(errors), weights / weights.sum(), 1)
        return {"loss": 10 * loss, "error/initial": errors[0], "error/final": errors[-1]}

    def complete(self, features: np.ndarray) -> np.ndarray:
        """The distances of one grid, averaged with those of its half-turned copy."""
        both = self._compiled(np.stack([features, features[::-1, ::-1]])).numpy()
        return np.clip((both[0] + both[1, ::-1, ::-1]) / 2, -1, 1)

    @functools.cached_property
    def _compiled(self) -> Any:
        return tf.function(self.call, autograph=False)


def _to_blocks(cells: Any) -> Any:
    """Space to depth: halves each side, and gives a block the channels of its eight cells."""
    half, channels = cells.shape[1] // 2, cells.shape[-1]
    split = ops.reshape(cells, [-1, half, 2, half, 2, half, 2 * channels])
    return ops.reshape(ops.transpose(split, [0, 1, 3, 5, 2, 4, 6]), [-1, *[half] * 3, 8 * channels])


def _from_blocks(blocks: Any) -> Any:
    half, channels = blocks.shape[1], blocks.shape[-1] // 8
    split = ops.reshape(blocks, [-1, *[half] * 3, 2, 2, 2 * channels])
    return ops.reshape(ops.transpose(split, [0, 1, 4, 2, 5, 3, 6]), [-1, *[2 * half] * 3, channels])


def _convolve(grid: Any, filters: int, activation: str | None = None) -> Any:
    """A 3×3×3 convolution, computed as a 2D one. On some CPUs `Conv3D` trains 30 times slower."""
    side, channels = grid.shape[1], grid.shape[-1]
    padded = ops.pad(grid, [(0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])
    slabs = ops.concatenate([padded[:, x : x + side] for x in range(3)], -1)
    convolution = keras.layers.Conv2D(filters, 3, padding="same", activation=activation)
    planes = convolution(ops.reshape(slabs, [-1, side, side, 3 * channels]))
    return ops.reshape(planes, [-1, side, side, side, filters])


def _dense(grid: Any, units: int, initializer: str = "glorot_uniform") -> Any:
    flat = ops.reshape(grid, [-1, grid.shape[-1]])
    outputs = keras.layers.Dense(units, kernel_initializer=initializer)(flat)
    return ops.reshape(outputs, [-1, *grid.shape[1:4], units])


def _u_net(width: int) -> keras.Model:
    """Returns a correction to the carved hull, and the features that the energy depends on."""

    def residual(x: Any) -> Any:
        return x + _dense(_convolve(x, x.shape[-1], "relu"), x.shape[-1], "zeros")

    blocks = keras.Input((*[SIDE // 2] * 3, 8 * CHANNELS))
    fine = residual(_dense(blocks, width))
    middle = residual(_dense(_to_blocks(fine), 2 * width))
    coarse = residual(residual(residual(_dense(_to_blocks(middle), 3 * width))))
    middle = residual(middle + _from_blocks(_dense(coarse, 16 * width)))
    fine = residual(fine + _from_blocks(_dense(middle, 8 * width)))
    return keras.Model(blocks, [_dense(fine, 8, "zeros"), _dense(fine, _ENERGY_WIDTH)])


def _energy() -> keras.Model:
    """Each block's energy, from the distances in the 3³ blocks round it and its own features."""
    distances = keras.Input((*[SIDE // 2] * 3, 8))
    condition = keras.Input((*[SIDE // 2] * 3, _ENERGY_WIDTH))
    hidden = ops.relu(_convolve(distances, _ENERGY_WIDTH) + condition)
    return keras.Model([distances, condition], ops.square(hidden) / 2)
