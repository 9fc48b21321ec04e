"""Trains the learned energy that completes shapes, or resumes the run in --run.

scene-objects train --run=DIR [--steps=N | --minutes=M] [--meshes=FOLDER] [--init_from=completion]
"""

from run_harness import cli
from scene_objects.completion.configs import Config


def define(flags: cli.Flags) -> None:
    cli.define(flags, "run", str, "The run folder.", required=True)
    cli.define(flags, "init_from", str, "A run, or completion for the shipped one, to start from.")
    cli.define_settings(flags, Config)


def run(flags: cli.Flags) -> None:
    from scene_objects.completion.training import train

    train(flags.run, flags.init_from, **cli.given_settings(flags, Config))
