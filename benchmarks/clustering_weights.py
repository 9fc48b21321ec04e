"""Fits the two logistic regressions that decide whether two groups of points are one object.

  python benchmarks/clustering_weights.py TABLES

TABLES is a folder that `tables.py` has filled. On each table, the groups that truly belong together
are merged in the order of the present weights, and every candidate pair on the way is an example.
A pair counts for less if one of its groups is under a fifth of its true object. The log loss is
from six-fold cross-validation over the tables. The printed weights go into `instances/merging.py`.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn import linear_model, metrics, model_selection

from data_pipelines import images, open_capture
from run_harness import cli
from scene_objects.calibration import scene as scenes
from scene_objects.calibration.photos import crop
from scene_objects.config import Settings
from scene_objects.instances import clustering, tracking
from scene_objects.instances.cues import Cues
from scene_objects.instances.merging import Merger
from scene_objects.instances.pair_prompts import PromptCues
from scene_objects.instances.prompts import Prompter, Proposals
from scene_objects.instances.surface import Surface

_COLUMNS = (*Cues._fields, *PromptCues._fields, "is_one", "weight")


def examples_of(table: Path) -> np.ndarray:
    """Runs the stages before clustering on a table, and returns its `examples`."""
    scene = scenes.measure(scenes.calibrate(open_capture(table / "capture"), Settings()))
    photos, surface = scene.photos, Surface.of(scene)
    prompters = [Prompter(photos, surface, view) for view in tracking.proposal_views(photos)]
    proposals = [each.proposals for each in prompters]
    is_real = ~tracking.in_the_open(surface, prompters, proposals)
    paths = (table / "truth/masks" / f"{Path(name).stem}.png" for name in photos.names)
    masks = np.array([images.read_labels(path) for path in paths], int)
    masks = crop(masks, np.tile([0, 0, *masks.shape[:0:-1]], (len(masks), 1)), photos.size)
    votes = surface.votes(masks, masks.max() + 1)[is_real]
    return examples(*tracking.restricted(surface, proposals, is_real), scene.has_support, votes)


def examples(
    surface: Surface, proposals: Sequence[Proposals], has_support: bool, votes: np.ndarray
) -> np.ndarray:
    """A row of `_COLUMNS` for each pair. `votes` is [point, true object]."""
    patches, rows = clustering.fragments(surface, proposals), dict[tuple[int, ...], np.ndarray]()
    merger = Merger(patches, proposals, has_support)
    while True:
        a, b, cues, answers, log_odds = merger.pairs(asks_at_once=True)
        totals = np.zeros((len(patches.groups), votes.shape[1]))
        np.add.at(totals, patches.groups[patches.of_point], votes)
        most = totals[:, 1:].max(1)
        truth = (1 + totals[:, 1:].argmax(1)) * (most > 0.25 * totals.sum(1))
        weights = np.minimum(5 * most / votes.sum(0)[truth], 1)
        is_one = (truth[a] == truth[b]) & (truth[a] > 0)
        table = np.c_[np.transpose(cues), answers.T, is_one, np.minimum(weights[a], weights[b])]
        # A pair is a new example only once one of its groups has grown by a good part.
        keys = np.c_[a, b, 3 * np.log(np.bincount(patches.groups)[np.c_[a, b]])].astype(int)
        for pair in np.flatnonzero(truth[a] * truth[b]):
            rows.setdefault(tuple(keys[pair]), table[pair])
        if not is_one.any():
            return np.reshape(list(rows.values()), (-1, len(_COLUMNS)))
        best = np.where(is_one, log_odds, -np.inf).argmax()
        patches.merge(a[best], into=b[best])


def fit(by_table: Sequence[np.ndarray], names: Sequence[str]) -> dict[str, float]:
    """The weights of some cues, from the pairs that have them all."""
    rows = np.concatenate(by_table)
    tables = np.repeat(np.arange(len(by_table)), [len(each) for each in by_table])
    features = rows[:, [_COLUMNS.index(name) for name in names]]
    is_known = np.isfinite(features).all(1)
    features, tables, (labels, own) = features[is_known], tables[is_known], rows[is_known, -2:].T
    model, weights = linear_model.LogisticRegression(C=10, max_iter=1000), {"sample_weight": own}
    folds = model_selection.GroupKFold(6)
    held_out = model_selection.cross_val_predict(
        model, features, labels, groups=tables, cv=folds, params=weights, method="predict_proba"
    )
    model.fit(features, labels, **weights)
    return {
        **dict(zip(names, model.coef_[0].round(2).tolist(), strict=True)),
        "bias": round(float(model.intercept_[0]), 2),
        "pairs": len(labels),
        "log_loss": metrics.log_loss(labels, held_out, **weights),
    }


def define(flags: cli.Flags) -> None:
    """It has no flags."""


def run(flags: cli.Flags, tables: str) -> None:
    folders = sorted(path.parent for path in Path(tables).glob("*/truth"))
    by_table = [examples_of(folder) for folder in folders]
    second = fit(by_table, Cues._fields + PromptCues._fields)
    cli.print_json({"first": fit(by_table, Cues._fields), "second": second})


if __name__ == "__main__":
    sys.exit(cli.script("clustering_weights"))
