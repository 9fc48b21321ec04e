"""Generates photos of a table, extracts its objects, and writes a page to look at.

scene-objects demo --out=DIR
"""

import tempfile
from pathlib import Path

import scene_objects
from run_harness import cli
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new folder for the results.", required=True)


def check(flags: cli.Flags) -> None:
    files.require_vacant(flags.out)


def run(flags: cli.Flags) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scene_objects.generate_table(folder)
        scene_objects.extract_files(Path(folder, "capture"), flags.out)
    cli.announce(flags.out, "index.html")
