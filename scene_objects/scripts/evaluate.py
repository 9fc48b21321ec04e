"""Scores a result's masks and meshes against the truth, and prints the scores as JSON.

scene-objects evaluate RESULT --truth=DIR
"""

import scene_objects
from run_harness import cli


def define(flags: cli.Flags) -> None:
    cli.define(flags, "truth", str, "A folder with masks/, objects/ and truth.json.", required=True)
    cli.define(flags, "millimetres", float, "The F-score's tolerance.", 5.0)


def run(flags: cli.Flags, result: str) -> None:
    cli.print_json(scene_objects.evaluate(result, flags.truth, flags.millimetres))
