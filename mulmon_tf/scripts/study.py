"""Redoes an experiment of the appendix, and writes a CSV file and a figure.

  mulmon study NAME --data=DIR --out=DIR [--run=DIR] [--seeds=0,1,2]

NAME is disentanglement, generalization, observations, slots, information-gain, traversal or
next-view. Repeat --run or --data to compare several.
"""

from collections.abc import Sequence
from pathlib import Path

import mulmon_tf
from mulmon_tf.runs import RUNS
from mulmon_tf.scripts import common
from mulmon_tf.studies import SETTINGS
from run_harness import cli
from run_harness.errors import choose
from run_harness.storage import files

USES_TENSORFLOW = False  # `run` imports it.


def define(flags: cli.Flags) -> None:
    cli.define(flags, "run", list, "A run folder, or a shipped model by name.", "pretrained")
    cli.define(flags, "data", list, "A source of scenes.", required=True)
    cli.define(flags, "out", str, "A new folder for the results.", required=True)
    cli.define(flags, "split", str, "train, validation or test.", "test")
    cli.define(flags, "seeds", cli.list_of(int), "One pass over the scenes for each.", "0,1,2")
    cli.define(flags, "observed", int, "Views to observe, where the study does not vary that.", 5)
    cli.define(flags, "max_scenes", int, "Use only the first scenes; 0 is all.", 0)


def check(flags: cli.Flags, name: str) -> None:
    choose("study", name, SETTINGS)
    files.require_vacant(flags.out)
    files.require_present(*flags.data)
    for each in flags.run:
        RUNS.folder(each).description()


def run(flags: cli.Flags, name: str) -> None:
    cli.import_tensorflow(serial=True)  # Each scene has a thread.
    runs = [RUNS.folder(each) for each in flags.run]
    datasets = {
        label: common.scored_split(flags, path, runs)[1]
        for label, path in _labelled(flags.data).items()
    }
    models = {label: mulmon_tf.load(path) for label, path in _labelled(flags.run).items()}
    mulmon_tf.study(name, models, datasets, flags.out, flags.seeds, flags.observed)
    cli.announce(flags.out, f"{name}.png")


def _labelled(paths: Sequence[str]) -> dict[str, str]:
    """Calls each path by its last part, unless two would be called the same."""
    names = [Path(path).resolve().name for path in paths]
    return dict(zip(names if len(set(names)) == len(names) else paths, paths, strict=True))
