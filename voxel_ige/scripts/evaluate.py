"""Scores a model, and prints the result as JSON.

  voxel-ige evaluate --data=DIR [--model=NAME | --run=DIR] [--split=test] [--out=DIR]

On a dataset it scores by category and by inner step, and a table like the supplement's Table 6 goes
to the standard error, and into --out. On a folder of pictures, each beside a mesh of the same name,
it scores the meshes that `reconstruct` makes.
"""

import contextlib
import logging
import sys
from pathlib import Path
from typing import Any

import data_pipelines
from run_harness import cli
from run_harness.errors import require
from run_harness.storage import files
from voxel_ige.runs import RUNS

_LOG = logging.getLogger(__name__)


def define(flags: cli.Flags) -> None:
    RUNS.define_choice(flags)
    cli.define(flags, "data", str, "A dataset of shapes, or pictures and meshes.", required=True)
    cli.define(flags, "split", str, "train, validation or test.", "test")
    cli.define(flags, "resolution", int, "Score after resampling to this.")
    cli.define(flags, "max_shapes", int, "Score only the first shapes; 0 is all.", 0)
    cli.define(flags, "max_views", int, "Score only the first views of each; 0 is all.", 0)
    cli.define(flags, "up", str, "Of meshes beside pictures, which are taken from +x.", "z")
    cli.define(flags, "out", str, "A new folder for the table and each view's scores.")


def check(flags: cli.Flags) -> None:
    files.require_vacant(flags.out)
    files.require_present(flags.data)
    RUNS.chosen(flags)


def run(flags: cli.Flags) -> None:
    from voxel_ige.photo import mesh_evaluation

    pairs = mesh_evaluation.find_pairs(flags.data)[: flags.max_shapes or None]
    with files.new_folder(flags.out) if flags.out else contextlib.nullcontext() as out:
        if pairs:
            summary = mesh_evaluation.evaluate_photos(RUNS.load_choice(flags), pairs, flags.up, out)
        else:
            summary = _on_dataset(flags, out)
    cli.print_json(summary)


def _on_dataset(flags: cli.Flags, out: Path | None) -> dict[str, Any]:
    from data_pipelines.records import manifest
    from voxel_ige.evaluation import evaluate, table

    split = flags.split
    if not flags["split"].present and manifest.is_dataset(Path(flags.data)):
        counts = manifest.read(Path(flags.data), "shapes")["counts"]
        split = next((name for name in ("test", "validation", "train") if counts[name]), split)
    if split == "train" != flags.split:
        run, shapes = RUNS.chosen(flags), data_pipelines.ShapeRecords(flags.data, split)
        require(
            not run.was_trained_on(shapes.description()),
            f"{run.path} was trained on the shapes of {flags.data}, which has no others. Give "
            "other data, or --split=train to score the training shapes.",
        )
    if split != flags.split:
        _LOG.warning("%s has no test split, so its %s shapes are scored.", flags.data, split)
    source = data_pipelines.ShapeRecords(flags.data, split, flags.max_shapes or None)
    summary = evaluate(RUNS.load_choice(flags), source, flags.resolution, flags.max_views, out)
    rows = table(summary)
    for name, *cells in [list(rows[0]), *(row.values() for row in rows)]:
        print(f"{name:<14}" + "".join(f"{cell:>8}" for cell in cells), file=sys.stderr)
    return {**summary, "split": split}
