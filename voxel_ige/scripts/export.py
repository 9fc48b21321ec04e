"""Writes a SavedModel, as the next numbered version in --out.

voxel-ige export --out=DIR [--model=NAME | --run=DIR]
"""

import voxel_ige
from run_harness import cli
from voxel_ige.runs import RUNS


def define(flags: cli.Flags) -> None:
    RUNS.define_choice(flags)
    cli.define(flags, "out", str, "A new folder, or one with earlier versions.", required=True)


def check(flags: cli.Flags) -> None:
    RUNS.chosen(flags)


def run(flags: cli.Flags) -> None:
    cli.announce(voxel_ige.export(RUNS.load_choice(flags), flags.out))
