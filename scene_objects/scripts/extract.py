"""Turns photos of objects on a table into one closed, textured mesh for each.

  scene-objects extract CAPTURE --out=DIR [--marker_size=METRES | --unit=m|cm|mm]

CAPTURE is a folder of photos, a video, a nerfstudio or instant-ngp folder, a COLMAP model, a BOP
scene or a TUM sequence. Cameras that you give keep their frame and unit; otherwise the result is
upright and on the origin. DIR/assets has each object alone, for Blender and for simulators.
"""

import scene_objects
from run_harness import cli
from run_harness.storage import files
from scene_objects.config import Settings
from scene_objects.export.options import AssetSettings


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new folder for the results.", required=True)
    cli.define_settings(flags, Settings)
    cli.define_settings(flags, AssetSettings)


def check(flags: cli.Flags, capture: str) -> None:
    files.require_vacant(flags.out)
    files.require_present(capture)
    _settings(flags)


def _settings(flags: cli.Flags) -> tuple[Settings, AssetSettings]:
    settings = Settings(**cli.given_settings(flags, Settings))
    return settings, AssetSettings(**cli.given_settings(flags, AssetSettings))


def run(flags: cli.Flags, capture: str) -> None:
    scene_objects.extract_files(capture, flags.out, *_settings(flags))
    cli.announce(flags.out, "index.html")
