"""Fits the logistic regression that decides whether two groups of points are one object.

  python benchmarks/clustering_weights.py TABLES

TABLES is a folder that `tables.py` has filled. On each table, the groups that truly belong together
are merged in the order of the present weights, and every candidate pair on the way is an example.
A pair with fewer than 30 patches in its smaller group counts for less. The log loss is from
six-fold cross-validation over the tables. The printed weights go into `instances/clustering.py`.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn import linear_model, metrics, model_selection

from data_pipelines import images, open_capture
from run_harness import cli
from scene_objects.calibration import scene as scenes
from scene_objects.calibration.photos import crop, farthest
from scene_objects.config import Settings
from scene_objects.instances import clustering, tracking
from scene_objects.instances.cues import CueReader, Cues
from scene_objects.instances.prompts import Prompter, Proposals
from scene_objects.instances.surface import Surface

_CONFIG = clustering.ClusteringConfig()
_FITTED = Cues._fields.index("carried")  # The cues before it are fitted.


def examples_of(table: Path) -> np.ndarray:
    """Runs the stages before clustering on a table, and returns its `examples`."""
    scene = scenes.measure(scenes.calibrate(open_capture(table / "capture"), Settings()))
    photos, surface = scene.photos, Surface.of(scene)
    views = farthest(photos.cameras.position, tracking.TrackingConfig().proposal_views).tolist()
    prompters = [Prompter(photos, surface, view) for view in views]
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
    """Rows of a pair's cues, and then 1 if it is one object. `votes` is [point, true object]."""
    patches, rows = clustering.fragments(surface, proposals), dict[tuple[int, ...], np.ndarray]()
    reader = CueReader(patches, proposals, has_support)
    while True:
        a, b, cues = reader.candidates(_CONFIG.fewest_patches / 2)
        totals = np.zeros((len(patches.groups), votes.shape[1]))
        np.add.at(totals, patches.groups[patches.of_point], votes)
        truth = (1 + totals[:, 1:].argmax(1)) * (totals[:, 1:].max(1) > 0.25 * totals.sum(1))
        is_one = (truth[a] == truth[b]) & (truth[a] > 0)
        # A pair is a new example only once one of its groups has grown by a good part.
        keys = np.c_[a, b, 3 * cues.smaller_size, 3 * cues.larger_size].astype(int)
        for pair in np.flatnonzero(truth[a] * truth[b]):
            rows.setdefault(tuple(keys[pair]), np.r_[np.array(cues)[:, pair], is_one[pair]])
        if not is_one.any():
            return np.reshape(list(rows.values()), (-1, len(cues) + 1))
        best = np.where(is_one, np.dot(_CONFIG.weights, cues), -np.inf).argmax()
        patches.merge(a[best], into=b[best])


def fit(by_table: Sequence[np.ndarray]) -> dict[str, float]:
    rows = np.concatenate(by_table)
    tables = np.repeat(np.arange(len(by_table)), [len(each) for each in by_table])
    features, labels = rows[:, :_FITTED], rows[:, -1]
    weights = {"sample_weight": np.minimum(np.exp(Cues(*rows.T[:-1]).smaller_size) / 30, 1)}
    model, folds = (
        linear_model.LogisticRegression(C=10, max_iter=500),
        model_selection.GroupKFold(6),
    )
    held_out = model_selection.cross_val_predict(
        model, features, labels, groups=tables, cv=folds, params=weights, method="predict_proba"
    )
    model.fit(features, labels, **weights)
    return {
        **dict(zip(Cues._fields, model.coef_[0].round(2).tolist(), strict=False)),
        "bias": round(float(model.intercept_[0]), 2),
        "pairs": len(rows),
        "log_loss": metrics.log_loss(labels, held_out, **weights),
    }


def define(flags: cli.Flags) -> None:
    """It has no flags."""


def run(flags: cli.Flags, tables: str) -> None:
    folders = sorted(path.parent for path in Path(tables).glob("*/truth"))
    cli.print_json(fit([examples_of(folder) for folder in folders]))


if __name__ == "__main__":
    sys.exit(cli.script("clustering_weights"))
