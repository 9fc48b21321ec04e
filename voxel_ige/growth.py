"""Starts a model from one of another resolution, so that it begins as that one, resampled."""

import dataclasses
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from run_harness.errors import require
from run_harness.storage import files
from voxel_ige.model import IGENet
from voxel_ige.networks.estimator import Estimator

# What the weights' shapes depend on, the resolution aside.
_ARCHITECTURE = ("encoder", "estimator", "width", "pool_depth", "dinov2")


def start_from(model: IGENet, parent: IGENet, images: np.ndarray) -> None:
    """Gives a new model its parent's weights, doubling or halving as often as it takes.

    Args:
        model: Has random weights, which its new layers keep where they can.
        parent: Of the same architecture, at any resolution.
        images: Some training pictures, on which the new layers are fitted to the parent's.
    """
    old = {name: getattr(parent.config, name) for name in _ARCHITECTURE}
    new = {name: getattr(model.config, name) for name in _ARCHITECTURE}
    changes = files.differences(old, new)
    if bool(parent.config.num_steps) != bool(model.config.num_steps):
        changes.append("only one of them has an inner loop")
    if bool(parent.config.camera_weight) != bool(model.config.camera_weight):
        changes.append("only one of them estimates the camera")
    if parent.config.feature_blocks > model.config.feature_blocks:
        changes.append(f"it has --feature_blocks={parent.config.feature_blocks}")
    require(not changes, f"The run in --init_from has another architecture: {'; '.join(changes)}.")
    resolution = model.config.resolution
    if model.config.is_lean:
        _deepen(parent, model)
        return
    if resolution == parent.config.resolution:
        model.set_weights(parent.get_weights())
        return
    grows = resolution > parent.config.resolution
    neighbour = resolution // 2 if grows else resolution * 2
    if neighbour != parent.config.resolution:
        between = IGENet(dataclasses.replace(model.config, resolution=neighbour))
        start_from(between, parent, images)
        parent = between
    _copy([parent.encoder, parent.estimator.seed], [model.encoder, model.estimator.seed])
    if model.config.camera_weight:
        _copy([parent.camera_head], [model.camera_head])
    _copy(parent.estimator.doublings, model.estimator.doublings)
    if grows:
        _grow_estimator(parent.estimator, model.estimator, parent.encoder(images)[0])
    else:
        _shrink_estimator(parent, model.estimator, images)
    if model.config.num_steps:
        _resize_energy(parent, model, grows)


def _copy(sources: Sequence[keras.layers.Layer], targets: Sequence[keras.layers.Layer]) -> None:
    for source, target in zip(sources, targets, strict=False):
        target.set_weights(source.get_weights())


def _deepen(parent: IGENet, child: IGENet) -> None:
    """The lean networks' weights serve any resolution, and further blocks change nothing yet."""
    added = {
        id(weight)
        for level in child.features.levels
        for block in level.blocks[parent.config.feature_blocks :]
        for weight in block.weights
    }
    inherited = [weight for weight in child.weights if id(weight) not in added]
    for weight, value in zip(inherited, parent.get_weights(), strict=True):
        weight.assign(value)


def _grow_estimator(parent: Estimator, child: Estimator, maps: tf.Tensor) -> None:
    """The parent's head becomes two hidden channels, ±logit, which the new head interpolates."""
    unit, signs = child.doublings[-1], np.array([1, -1], np.float32)
    kernel = unit.linear.kernel.numpy()
    kernel[:, :, :, :2] = parent.head.kernel.numpy() * signs[:, None]
    unit.linear.kernel.assign(kernel)

    # Batch norm gets these channels' statistics, and a scale and offset that undo them.
    cells = parent.cells(maps)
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


def _shrink_estimator(parent: IGENet, child: Estimator, images: np.ndarray) -> None:
    """The new head is the mix of the last hidden layer's channels that best gives the logits.

    Those are the parent's last estimate, since the child's inner loop starts silent. A coarse cell
    is full if any of its eight is, and cells near the surface count the most.
    """
    images = images[: max(2**22 // parent.config.resolution**3, 2)]
    last = parent.estimator.doublings[-1].linear
    channels = last(child.cells(parent.encoder(images)[0])).numpy()
    channels = channels.reshape(-1, channels.shape[-1])
    logits = tf.nn.max_pool3d(parent(images)[..., None], 2, 2, "VALID").numpy().reshape(-1, 1)
    weights = 1 / (1 + np.abs(logits))
    inputs = np.column_stack([channels, np.ones(len(channels))])
    mix = np.linalg.lstsq(weights * inputs, weights * logits)[0]
    mix[-1] -= np.quantile(inputs @ mix, np.mean(logits <= 0))  # As many cells are full as before.
    child.head.set_weights([np.einsum("ijkcn,co->ijkon", last.kernel.numpy(), mix[:-1]), mix[-1]])


def _resize_energy(parent: IGENet, child: IGENet, grows: bool) -> None:
    """A kernel's depth slices are halved, or added in pairs.

    A new, finest level starts silent. Without its finest level an energy would wear the shape away,
    so in a shrunk model all levels do.
    """
    _copy([parent.inner_loop, *parent.features.levels], [child.inner_loop, *child.features.levels])
    for level in child.energy.levels:
        level.last.kernel.assign(level.last.kernel * min(1, 1e-3 / child.config.energy_init_scale))
    for old, new in zip(parent.energy.levels, child.energy.levels, strict=False):
        _copy([old.from_features], [new.from_features])
        slices = old.from_grid.kernel.numpy()
        if grows:
            _copy([old.last], [new.last])
            new.from_grid.kernel.assign(np.repeat(slices, 2, axis=2) / 2)
        else:
            new.from_grid.kernel.assign(slices[:, :, ::2] + slices[:, :, 1::2])
