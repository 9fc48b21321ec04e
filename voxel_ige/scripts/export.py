"""Writes a SavedModel, as the next numbered version in --out.

voxel-ige export --out=DIR [--run=DIR]
"""

from run_harness import cli


def define(flags: cli.Flags) -> None:
    cli.define(flags, "run", str, "The run folder. Defaults to the model in the package.")
    cli.define(flags, "out", str, "A new folder, or one with earlier versions.", required=True)


def run(flags: cli.Flags) -> None:
    from voxel_ige.runs import load
    from voxel_ige.serving import export

    cli.announce(export(load(flags.run), flags.out))
