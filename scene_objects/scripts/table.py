"""Generates a capture of objects on a table, in DIR/capture, and its truth, in DIR/truth.

scene-objects table --out=DIR [--objects=N --views=V --arc=DEGREES --gap=METRES --plain --seed=S]
"""

import scene_objects
from run_harness import cli
from scene_objects.config import TableSettings

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new folder.", required=True)
    cli.define_settings(flags, TableSettings)


def run(flags: cli.Flags) -> None:
    scene_objects.generate_table(
        flags.out, TableSettings(**cli.given_settings(flags, TableSettings))
    )
    cli.announce(flags.out, "capture")
