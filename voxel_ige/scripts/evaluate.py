"""Scores a model by category and by inner step, and prints the result as JSON.

  voxel-ige evaluate --data=DIR [--run=DIR] [--resolution=N] [--split=test] [--out=DIR]

A table like the supplement's Table 6 goes to the standard error, and into --out.
"""

import contextlib
import sys

from run_harness import cli, files


def define(flags: cli.Flags) -> None:
    cli.define(flags, "run", str, "The run folder. Defaults to the model in the package.")
    cli.define(flags, "data", str, "A dataset of shapes.", required=True)
    cli.define(flags, "split", str, "train, validation or test.", "test")
    cli.define(flags, "resolution", int, "Score after resampling to this.")
    cli.define(flags, "max_shapes", int, "Score only the first shapes; 0 is all.", 0)
    cli.define(flags, "max_views", int, "Score only the first views of each; 0 is all.", 0)
    cli.define(flags, "out", str, "A new folder for the table and each view's scores.")


def run(flags: cli.Flags) -> None:
    from data_pipelines.records.shapes import ShapeRecords
    from voxel_ige.evaluation import evaluate, table
    from voxel_ige.runs import load

    source = ShapeRecords(flags.data, flags.split, flags.max_shapes or None)
    with files.new_folder(flags.out) if flags.out else contextlib.nullcontext() as out:
        summary = evaluate(load(flags.run), source, flags.resolution, flags.max_views, out)
    rows = table(summary)
    for name, *cells in [list(rows[0]), *(row.values() for row in rows)]:
        print(f"{name:<14}" + "".join(f"{cell:>8}" for cell in cells), file=sys.stderr)
    cli.print_json(summary)
