"""Trains a model, or resumes the one in --run.

  mulmon train --preset=P --data=DIR --run=DIR [--steps=N | --minutes=M] [--variant=V ...]

Flags change the preset's settings. Watch with: tensorboard --logdir=RUN
"""

from mulmon_tf import runs
from mulmon_tf.configs import PRESETS, Config
from run_harness import cli

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    cli.define(flags, "preset", str, f"One of {', '.join(PRESETS)}. A new run defaults to quick.")
    cli.define(flags, "data", str, "A dataset, or any other source of scenes.", required=True)
    cli.define(flags, "run", str, "The run folder.", required=True)
    cli.define(flags, "init_from", str, "A run, or 'pretrained', whose model to start from.")
    cli.define_settings(flags, Config)


def run(flags: cli.Flags) -> None:
    settings = cli.given_settings(flags, Config)
    config = runs.resolve(flags.run, flags.preset, flags.init_from, **settings)
    cli.import_tensorflow(onednn=config.model.variant != "gqn")  # The rest convolve slots together.

    from mulmon_tf.training import train

    train(flags.data, flags.run, flags.preset, flags.init_from, **settings)
