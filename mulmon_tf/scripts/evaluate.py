"""Scores a model on observed and novel views, and prints the result as JSON.

  mulmon evaluate --data=DIR [--run=DIR] [--observed=5 | --views=0,3] [--split=test] [--out=DIR]

Under "baselines" are the scores of guesses that need no model.
"""

import contextlib

import mulmon_tf
from mulmon_tf.runs import RUNS
from mulmon_tf.scripts import common
from run_harness import cli
from run_harness.errors import require
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    common.define_observer(flags)
    cli.define(flags, "data", str, "A dataset, or any other source of scenes.", required=True)
    cli.define(flags, "split", str, "train, validation or test.", "test")
    cli.define(flags, "observed", int, "How many views to observe, drawn by --seed.", 5)
    cli.define(flags, "views", cli.list_of(int), "Which views to observe instead, from 0.")
    cli.define(flags, "max_scenes", int, "Score only the first scenes; 0 is all.", 0)
    cli.define(flags, "max_views", int, "Use only so many views of each scene; 0 is all.", 0)
    cli.define(flags, "normalize", bool, "Find each capture's origin, scale and up axis.", False)
    cli.define(flags, "out", str, "A new folder for each scene's scores, pictures and masks.")


def check(flags: cli.Flags) -> None:
    require(
        not (flags.views and flags["observed"].present), "Give --observed or --views, not both."
    )
    files.require_vacant(flags.out)
    files.require_present(flags.data)
    common.check_observer(flags)


def run(flags: cli.Flags) -> None:
    split, source = common.scored_split(flags, flags.data, [RUNS.chosen(flags)], flags.max_views)
    observer, observed = common.observer(flags), flags.views or flags.observed
    if not (observer.model.relates_views or flags.views or flags["observed"].present):
        observed = min(observed, len(source.read(0)))
    with files.new_folder(flags.out) if flags.out else contextlib.nullcontext() as out:
        about = {"split": split}
        summary = mulmon_tf.evaluate(observer, source, observed, out, flags.normalize, about)
    cli.print_json(summary)
