"""Generates photos of a table, extracts its objects, and writes a page to look at.

scene-objects demo --out=DIR
"""

import tempfile
from pathlib import Path

from run_harness import cli, files


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new folder for the results.", required=True)


def run(flags: cli.Flags) -> None:
    from scene_objects.outputs import extract_files
    from scene_objects.tables import generate_table

    files.require_vacant(flags.out)
    with tempfile.TemporaryDirectory() as folder:
        generate_table(folder)
        extract_files(Path(folder, "capture"), flags.out)
    cli.announce(flags.out, "index.html")
