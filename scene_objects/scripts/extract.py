"""Turns photos of objects on a table into one closed, coloured mesh for each.

  scene-objects extract CAPTURE --out=DIR

CAPTURE is a folder of photos, a video, a nerfstudio or instant-ngp folder, a COLMAP model, a BOP
scene or a TUM sequence. Everything is written in its own frame and unit.
"""

import scene_objects
from run_harness import cli
from run_harness.storage import files
from scene_objects.config import Settings


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new folder for the results.", required=True)
    cli.define_settings(flags, Settings)


def check(flags: cli.Flags, capture: str) -> None:
    files.require_vacant(flags.out)
    files.require_present(capture)
    Settings(**cli.given_settings(flags, Settings))


def run(flags: cli.Flags, capture: str) -> None:
    scene_objects.extract_files(capture, flags.out, Settings(**cli.given_settings(flags, Settings)))
    cli.announce(flags.out, "index.html")
