"""Writes a SavedModel, as the next numbered version in --out.

mulmon export --out=DIR [--run=DIR]
"""

import mulmon_tf
from mulmon_tf.scripts import common
from run_harness import cli


def define(flags: cli.Flags) -> None:
    common.define_observer(flags)
    cli.define(flags, "out", str, "A new folder, or one with earlier versions.", required=True)


def check(flags: cli.Flags) -> None:
    common.check_observer(flags)


def run(flags: cli.Flags) -> None:
    cli.announce(mulmon_tf.export(common.observer(flags), flags.out))
