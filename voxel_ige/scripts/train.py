"""Trains a model, or resumes the one in --run.

  voxel-ige train --preset=P --data=DIR --run=DIR [--steps=N | --minutes=M] [--resolution=N ...]

Flags change the preset's settings. Watch with: tensorboard --logdir=RUN
"""

from run_harness import cli
from run_harness.storage import files
from voxel_ige import runs
from voxel_ige.configs import ENDLESS, Config

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    runs.RUNS.define_training(flags, "A dataset of shapes, or endless for generated photos.")
    cli.define(flags, "encoder_weights", str, "imagenet (if the encoder has any), none, or a file.")


def run(flags: cli.Flags) -> None:
    settings = cli.given_settings(flags, Config)
    config = runs.resolve(flags.run, flags.preset, flags.init_from, **settings)
    files.require_present(None if flags.data == ENDLESS else flags.data)
    cli.import_tensorflow(onednn=not config.training.has_batches_of_one)

    from voxel_ige.training import run_training

    run_training(
        flags.data, flags.run, flags.preset, flags.init_from, flags.encoder_weights, **settings
    )
