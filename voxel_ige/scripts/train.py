"""Trains a model, or resumes the one in --run.

  voxel-ige train --preset=P --data=DIR --run=DIR [--steps=N | --minutes=M] [--resolution=N ...]

Flags change the preset's settings. Watch with: tensorboard --logdir=RUN
"""

from run_harness import cli
from voxel_ige.configs import PRESETS, Config


def define(flags: cli.Flags) -> None:
    cli.define(flags, "preset", str, f"One of {', '.join(PRESETS)}. A new run defaults to quick.")
    cli.define(flags, "data", str, "A dataset of shapes.", required=True)
    cli.define(flags, "run", str, "The run folder.", required=True)
    cli.define(flags, "init_from", str, "A run, or 'pretrained', to start from or grow.")
    cli.define(flags, "encoder_weights", str, "imagenet (if the encoder has any), none, or a file.")
    cli.define_settings(flags, Config)


def run(flags: cli.Flags) -> None:
    from voxel_ige.training import train

    settings = cli.given_settings(flags, Config)
    train(flags.data, flags.run, flags.preset, flags.init_from, flags.encoder_weights, **settings)
