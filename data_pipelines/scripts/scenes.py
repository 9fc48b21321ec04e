"""Renders a dataset of multi-object scenes for MulMON.

  data-pipelines scenes --preset=cle-mv --out=DIR [--train=N --size=64 --seed=S ...]

Flags change the preset's settings. If the build is stopped, the same command resumes it.
"""

import dataclasses

import data_pipelines
from data_pipelines.generators.settings import SCENE_PRESETS, SceneSettings
from data_pipelines.records.builder import Job
from run_harness import cli
from run_harness.errors import choose


def define(flags: cli.Flags) -> None:
    cli.define(flags, "preset", str, f"One of {', '.join(SCENE_PRESETS)}.", "cle-mv")
    cli.define(flags, "out", str, "The dataset folder to make.", required=True)
    cli.define_settings(flags, SceneSettings)
    cli.define_settings(flags, Job)


def check(flags: cli.Flags) -> tuple[SceneSettings, Job]:
    preset = choose("preset", flags.preset, SCENE_PRESETS)
    settings = dataclasses.replace(preset, **cli.given_settings(flags, SceneSettings))
    return settings, Job(**cli.given_settings(flags, Job))


def run(flags: cli.Flags) -> None:
    data_pipelines.generate_scenes(flags.out, *check(flags))
