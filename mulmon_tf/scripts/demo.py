"""Runs the shipped model on a packaged scene, and writes a page to look at.

mulmon demo --out=DIR
"""

from pathlib import Path

import data_pipelines
import mulmon_tf
from mulmon_tf.scripts import common
from run_harness import cli
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    common.define_observer(flags)
    cli.define(flags, "out", str, "A new folder for the results.", required=True)


def check(flags: cli.Flags) -> None:
    files.require_vacant(flags.out)
    common.check_observer(flags)


def run(flags: cli.Flags) -> None:
    from mulmon_tf.reports import originals

    source = data_pipelines.open_scenes(Path(__file__).parents[1] / "samples" / "tabletop")
    scene = source.read(0)
    pictures = originals.of_source(source, 0, scene)
    mulmon_tf.infer(common.observer(flags), scene, flags.out, views=range(5), pictures=pictures)
    cli.announce(flags.out, "index.html")
