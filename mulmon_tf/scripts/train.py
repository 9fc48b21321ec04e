"""Trains a model, or resumes the one in --run.

  mulmon train --preset=P --data=DIR --run=DIR [--steps=N | --minutes=M] [--variant=V ...]

Flags change the preset's settings. Watch with: tensorboard --logdir=RUN
"""

from mulmon_tf import runs
from mulmon_tf.configs import Config
from run_harness import cli
from run_harness.storage import files

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    runs.RUNS.define_training(flags, "Any source of scenes. Repeat it to mix several.", list)


def run(flags: cli.Flags) -> None:
    settings = cli.given_settings(flags, Config)
    config = runs.resolve(flags.run, flags.preset, flags.init_from, **settings)
    files.require_present(*flags.data)
    cli.import_tensorflow(onednn=not config.model.record.convolves_singly)

    from mulmon_tf.training import run_training

    run_training(flags.data, flags.run, flags.preset, flags.init_from, **settings)
