"""Measures how well MulMON's uncertainty ranks its real error in novel views.

  python benchmarks/uncertainty.py DATASET [--model=clevr] [--observed=3] [--max_scenes=50]

It prints Spearman's correlation with the squared error over the pixels of a view, over those on
objects, and over the novel views of a scene. Each is a mean over the test scenes.
"""

import sys

import numpy as np
from scipy import stats

import data_pipelines
from data_pipelines import images
from mulmon_tf.scripts import common
from run_harness import cli


def define(flags: cli.Flags) -> None:
    common.define_observer(flags)
    cli.define(flags, "observed", int, "How many random views to observe.", 3)
    cli.define(flags, "max_scenes", int, "Use only the first scenes.", 50)


def run(flags: cli.Flags, dataset: str) -> None:
    from mulmon_tf import evaluation

    scenes, rows = data_pipelines.open_scenes(dataset, "test", flags.max_scenes), []
    for outcome in evaluation.outcomes(common.observer(flags), scenes, flags.observed, True):
        scene, prediction, novel = outcome.scene, outcome.prediction, outcome.views("novel")
        errors = np.square(images.to_floats(scene.images) - prediction.image).sum(-1)[novel]
        variances, on_objects = prediction.uncertainty[novel], scene.masks[novel] > 0
        views = list(zip(variances, errors, on_objects, strict=True))
        rows.append(
            [
                np.mean([_rank_correlation(v, e) for v, e, _ in views]),
                np.mean([_rank_correlation(v[on], e[on]) for v, e, on in views]),
                _rank_correlation(variances.mean((1, 2)), errors.mean((1, 2))),
            ]
        )
    names = "pixels", "pixels_on_objects", "views"
    cli.print_json(dict(zip(names, np.nanmean(rows, 0).tolist(), strict=True)))


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return stats.spearmanr(first.ravel(), second.ravel()).statistic


if __name__ == "__main__":
    sys.exit(cli.script("uncertainty"))
