"""Compares one update of each model on one device and on two, which must exist from the start.

Usage: python two_devices.py SCENES SHAPES
"""

import sys

import keras
import numpy as np
import tensorflow as tf

import mulmon_tf
import voxel_ige
from data_pipelines import SceneExamples, ShapeExamples, ShapeRecords, open_scenes
from run_harness import devices
from run_harness.config import TrainingConfig
from run_harness.update import Updater

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


def update(create, examples, strategy, micro_batch_size):
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = create()
        model.optimizer = keras.optimizers.SGD()  # Adam would hide a wrong scale.
        model.optimizer.build(model.trainable_weights)
        config = TrainingConfig(batch_size=4, micro_batch_size=micro_batch_size, clip_norm=0.01)
        updater = Updater(model, examples, config, strategy, first_step=3)
    before = np.concatenate([each.ravel() for each in model.get_weights()])
    scalars, _ = updater.step(updater.next_batch(), 100.0)
    return scalars, np.concatenate([each.ravel() for each in model.get_weights()]) - before


released = mulmon_tf.ModelConfig(
    "released", 2, 4, 2, image_size=32, viewpoint_encoding="authors", viewpoint_size=3
)
ige = voxel_ige.ModelConfig("small", resolution=8, width=0.06, num_steps=1, freeze_batch_norm=True)
for case in (
    (
        lambda: mulmon_tf.MulMON(released),
        SceneExamples(open_scenes(sys.argv[1]), "authors", 32, 3, (1, 2)),
    ),
    (lambda: voxel_ige.IGENet(ige), ShapeExamples(ShapeRecords(sys.argv[2]), 8)),
):
    scalars, change = update(*case, tf.distribute.get_strategy(), 0)
    shared_scalars, shared_change = update(*case, devices.mirrored("CPU:0", "CPU:1"), 1)
    np.testing.assert_allclose(np.linalg.norm(change), 1, rtol=1e-2)
    np.testing.assert_allclose(list(shared_scalars.values()), list(scalars.values()), rtol=1e-3)
    assert np.linalg.norm(shared_change - change) < 2e-3
