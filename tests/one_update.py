"""One update of each real model. As a script it shares the batch among the machines in TF_CONFIG,
or else between two devices, which must exist from the start.

Usage: python one_update.py SCENES SHAPES OUT.npz
"""

import os
import sys

import keras
import numpy as np
import tensorflow as tf

import mulmon_tf
import voxel_ige
from data_pipelines import SceneExamples, ShapeExamples, ShapeRecords, open_scenes
from run_harness.config import TrainingConfig
from run_harness.training import devices
from run_harness.training.update import Updater

RELEASED = mulmon_tf.ModelConfig(
    "released", 2, 4, 2, image_size=32, viewpoint_encoding="authors", viewpoint_size=3
)
IGE = voxel_ige.ModelConfig("small", resolution=8, width=0.06, num_steps=1, freeze_batch_norm=True)


def update(kind, model_config, examples, strategy, micro_batch_size):
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = kind(model_config)
        model.optimizer = keras.optimizers.SGD()  # Adam would hide a wrong scale.
        model.optimizer.build(model.trainable_weights)
        config = TrainingConfig(batch_size=4, micro_batch_size=micro_batch_size, clip_norm=0.01)
        updater = Updater(model, examples, config, strategy, first_step=3)
    before = np.concatenate([each.ravel() for each in model.get_weights()])
    scalars, _ = updater.step(updater.next_batch(), 100.0)
    change = np.concatenate([each.ravel() for each in model.get_weights()]) - before
    return {f"{kind.__name__} scalars": list(scalars.values()), f"{kind.__name__} change": change}


def updates(scenes, shapes, *division):
    views = SceneExamples(open_scenes(scenes), "authors", 32, 3, (1, 2))
    pictures = ShapeExamples(ShapeRecords(shapes), 8)
    return {
        **update(mulmon_tf.MulMON, RELEASED, views, *division),
        **update(voxel_ige.IGENet, IGE, pictures, *division),
    }


if __name__ == "__main__":
    if "TF_CONFIG" in os.environ:
        strategy = devices.strategy()
    else:
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        strategy = devices.mirrored("CPU:0", "CPU:1")
    np.savez(sys.argv[3], **updates(sys.argv[1], sys.argv[2], strategy, 1))
