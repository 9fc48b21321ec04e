"""Runs the shipped IGE-MN on packaged pictures, and writes a page to look at.

voxel-ige demo --out=DIR
"""

from pathlib import Path

import voxel_ige
from run_harness import cli
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new folder for the results.", required=True)


def check(flags: cli.Flags) -> None:
    files.require_vacant(flags.out)


def run(flags: cli.Flags) -> None:
    from voxel_ige.runs import MODELS, load

    model = load(MODELS["ige-mn"].folder)
    voxel_ige.reconstruct_files(model, [Path(__file__).parents[1] / "samples"], flags.out)
    cli.announce(flags.out, "index.html")
