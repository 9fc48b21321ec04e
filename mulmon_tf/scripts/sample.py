"""Draws random scenes from a model's prior.

mulmon sample --out=DIR [--run=DIR] [--count=8]
"""

import mulmon_tf
from mulmon_tf.scripts import common
from run_harness import cli
from run_harness.errors import require
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    common.define_observer(flags)
    cli.define(flags, "out", str, "A new folder for the results.", required=True)
    cli.define(flags, "count", int, "Scenes to draw.", 8)


def check(flags: cli.Flags) -> None:
    require(1 <= flags.count <= 400, "--count must be in 1..400.")
    files.require_vacant(flags.out)
    common.check_observer(flags)


def run(flags: cli.Flags) -> None:
    mulmon_tf.sample(common.observer(flags), flags.out, flags.count)
    cli.announce(flags.out, "samples.png")
