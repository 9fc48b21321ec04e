"""A small model on the real harness, for tests that need real processes and signals.

Usage: python toy_job.py RUN [--pause_saving=STEP] [--disk_bytes=N] [training flags]
"""

import dataclasses
import resource
import signal
import sys
import time
from pathlib import Path

import keras
import tensorflow as tf

from run_harness import cli
from run_harness.config import TrainingConfig, with_settings
from run_harness.storage.run_folder import RunFolder
from run_harness.training import devices, loop
from run_harness.training.monitor import Summary
from run_harness.training.trainable import TrainableModel


@dataclasses.dataclass(frozen=True)
class Toy:
    poisoned: tuple[int, ...] = ()
    normalize: bool = True


@dataclasses.dataclass(frozen=True)
class Config:
    model: Toy = dataclasses.field(default_factory=Toy)
    data: Toy = dataclasses.field(default_factory=Toy)
    training: TrainingConfig = dataclasses.field(
        default_factory=lambda: TrainingConfig(
            steps=6, learning_rate=0.01, schedule="constant", clip_norm=0.5
        )
    )


class ToyModel(TrainableModel):
    pause_saving = None

    def __init__(self, config, precision="float32"):
        super().__init__(config, precision)
        self.norm, self.dense = (
            keras.layers.BatchNormalization(momentum=0.5),
            keras.layers.Dense(2000),
        )
        self.dense(self.norm(tf.zeros([1, 8])))
        self.built = True

    def noise_shapes(self, shapes):
        return {"jitter": [8]}

    def loss_terms(self, batch, noise, training=True):
        inputs = self.norm(batch["x"] + noise["jitter"], training=self.config.normalize)
        return {
            "loss": tf.reduce_mean(
                tf.reduce_sum(tf.square(self.dense(inputs) - batch["x"][:, :1]), 1)
            )
        }

    def save_weights(self, path):
        super().save_weights(path)
        if self.optimizer.iterations.numpy() == self.pause_saving:
            Path(path).write_bytes(Path(path).read_bytes()[:999])
            print("half written", flush=True)
            time.sleep(120)


def train(run, strategy=None, **settings):
    config = with_settings(Config(), **settings)

    def example(step, ordinal):
        poisoned = tf.reduce_any(step == tf.constant(config.data.poisoned, tf.int64))
        return {"x": tf.random.stateless_normal([8], [ordinal, 7]) / tf.cast(~poisoned, tf.float32)}

    task = loop.Task(
        config,
        {"records": 1},
        lambda precision: ToyModel(config.model, precision),
        lambda model: None,
        lambda places: places.map(example),
        lambda model: Summary({"score": 1.0}, {}),
    )
    return loop.train(RunFolder(Path(run), "toy"), task, strategy or devices.strategy())


def weights(run):
    model = ToyModel(Toy())
    return RunFolder(Path(run), "toy").restore(model), model.get_weights()


def define(flags):
    cli.define(flags, "pause_saving", int, "Stops half way through writing this checkpoint.")
    cli.define(flags, "disk_bytes", int, "No file may grow past this.")
    cli.define(flags, "normalize", bool, "Uses the batch's statistics.", True)
    cli.define_settings(flags, TrainingConfig)


def run(flags, folder):
    ToyModel.pause_saving = flags.pause_saving
    if flags.disk_bytes:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (flags.disk_bytes, flags.disk_bytes))
    train(folder, normalize=flags.normalize, **cli.given_settings(flags, TrainingConfig))


if __name__ == "__main__":
    sys.exit(cli.script("toy"))
