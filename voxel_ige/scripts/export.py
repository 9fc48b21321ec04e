"""Writes a SavedModel, as the next numbered version in --out.

voxel-ige export --out=DIR [--model=NAME | --run=DIR]
"""

from run_harness import cli
from voxel_ige.scripts import common


def define(flags: cli.Flags) -> None:
    common.define_model(flags)
    cli.define(flags, "out", str, "A new folder, or one with earlier versions.", required=True)


def run(flags: cli.Flags) -> None:
    from voxel_ige.serving import export

    cli.announce(export(common.model(flags), flags.out))
