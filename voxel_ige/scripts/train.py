"""Trains a model, or resumes the one in --run.

  voxel-ige train --preset=P --data=DIR --run=DIR [--steps=N | --minutes=M] [--resolution=N ...]

Flags change the preset's settings. Watch with: tensorboard --logdir=RUN
"""

from run_harness import cli
from voxel_ige import runs
from voxel_ige.configs import PRESETS, Config

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    cli.define(flags, "preset", str, f"One of {', '.join(PRESETS)}. A new run defaults to quick.")
    cli.define(
        flags, "data", str, "A dataset of shapes, or endless for generated photos.", required=True
    )
    cli.define(flags, "run", str, "The run folder.", required=True)
    cli.define(
        flags,
        "init_from",
        str,
        "A run or a shipped model's name, to start from, at any --resolution.",
    )
    cli.define(flags, "encoder_weights", str, "imagenet (if the encoder has any), none, or a file.")
    cli.define_settings(flags, Config)


def run(flags: cli.Flags) -> None:
    settings = cli.given_settings(flags, Config)
    config = runs.resolve(flags.run, flags.preset, flags.init_from, **settings)
    training = config.training
    one_at_a_time = 1 in (training.batch_size, training.micro_batch_size)
    cli.import_tensorflow(onednn=not one_at_a_time and config.model.resolution < 256)

    from voxel_ige.training import train

    train(flags.data, flags.run, flags.preset, flags.init_from, flags.encoder_weights, **settings)
