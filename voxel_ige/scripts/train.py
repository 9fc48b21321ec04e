"""Trains a model, or resumes the one in --run.

  voxel-ige train --preset=P --data=DIR --run=DIR [--steps=N | --minutes=M] [--resolution=N ...]

Flags change the preset's settings. Watch with: tensorboard --logdir=RUN
"""

from run_harness import cli, files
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
    training = config.training
    one_at_a_time = 1 in (training.batch_size, training.micro_batch_size)
    cli.import_tensorflow(onednn=not one_at_a_time and config.model.resolution < 256)

    from voxel_ige.training import run_training

    run_training(
        flags.data, flags.run, flags.preset, flags.init_from, flags.encoder_weights, **settings
    )
