"""Starts a model from one of a lower resolution, so that it begins as that one, upsampled."""

import dataclasses

import keras
import numpy as np
import tensorflow as tf

from run_harness import files
from run_harness.errors import require
from voxel_ige.estimator import Estimator
from voxel_ige.model import IGENet

# What the weights' shapes depend on, the resolution aside.
_ARCHITECTURE = ("encoder", "estimator", "width", "pool_depth")


def start_from(model: IGENet, parent: IGENet, images: np.ndarray) -> None:
    """Gives a new model its parent's weights, doubling the resolution as often as it takes.

    Args:
        model: Has random weights, which its new layers keep where they can.
        parent: Of the same architecture, at the same resolution or a lower one.
        images: Some training pictures, to set the new batch norm's statistics.
    """
    old, new = (
        {name: getattr(each.config, name) for name in _ARCHITECTURE} for each in (parent, model)
    )
    changes = files.differences(old, new)
    if bool(parent.config.num_steps) != bool(model.config.num_steps):
        changes.append("only one of them has an inner loop")
    require(not changes, f"The run in --init_from has another architecture: {'; '.join(changes)}.")
    resolution = parent.config.resolution
    require(
        resolution <= model.config.resolution,
        f"--init_from is at {resolution}³, and a model cannot shrink. Raise --resolution.",
    )
    if resolution == model.config.resolution:
        model.set_weights(parent.get_weights())
        return
    if 2 * resolution < model.config.resolution:
        between = IGENet(dataclasses.replace(model.config, resolution=model.config.resolution // 2))
        start_from(between, parent, images)
        parent = between
    _copy(parent.encoder, model.encoder)
    _grow_estimator(parent.estimator, model.estimator, parent.encoder(images)[0])
    if model.config.num_steps:
        _grow_energy(parent, model)


def _copy(source: keras.layers.Layer, target: keras.layers.Layer) -> None:
    target.set_weights(source.get_weights())


def _grow_estimator(parent: Estimator, child: Estimator, maps: tf.Tensor) -> None:
    """The parent's head becomes two hidden channels, ±logit, which the new head interpolates."""
    _copy(parent.seed, child.seed)
    for old, new in zip(parent.doublings, child.doublings, strict=False):
        _copy(old, new)
    unit, signs = child.doublings[-1], np.array([1, -1], np.float32)
    kernel = unit.linear.kernel.numpy()
    kernel[:, :, :, :2] = parent.head.kernel.numpy() * signs[:, None]
    unit.linear.kernel.assign(kernel)

    # Batch norm gets these channels' statistics, and a scale and offset that undo them.
    cells = parent.seed(maps)
    for doubling in parent.doublings:
        cells = doubling(cells)
    mean, variance = (
        each.numpy()
        for each in tf.nn.moments(tf.cast(unit.linear(cells), tf.float32), [0, 1, 2, 3])
    )
    gamma, beta = np.ones_like(mean), np.zeros_like(mean)
    gamma[:2] = np.sqrt(variance[:2] + unit.norm.epsilon)
    beta[:2] = mean[:2] + signs * parent.head.bias.numpy()
    unit.norm.set_weights([gamma, beta, mean, variance])

    line = np.array([0.25, 0.75, 0.75, 0.25])
    head = np.zeros(child.head.kernel.shape, np.float32)
    head[:, :, :, 0, :2] = np.einsum("i,j,k,c->ijkc", line, line, line, signs)
    child.head.set_weights([head, np.zeros(1, np.float32)])


def _grow_energy(parent: IGENet, child: IGENet) -> None:
    """Each depth slice of a kernel is split in halves. The new, finest level starts out silent."""
    _copy(parent.inner_loop, child.inner_loop)
    for old, new in zip(parent.features.levels, child.features.levels, strict=False):
        _copy(old, new)
    for old, new in zip(parent.energy.levels, child.energy.levels, strict=False):
        _copy(old.from_features, new.from_features)
        _copy(old.last, new.last)
        new.from_grid.kernel.assign(np.repeat(old.from_grid.kernel.numpy(), 2, axis=2) / 2)
    last = child.energy.levels[-1].last.kernel
    last.assign(last * min(1.0, 0.01 / child.config.energy_init_scale))
