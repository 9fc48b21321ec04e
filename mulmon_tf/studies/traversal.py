"""Moves one object's latent along each dimension in turn."""

from pathlib import Path

import numpy as np

from data_pipelines import images, sheets
from mulmon_tf import evaluation
from mulmon_tf.studies.trials import Row, Trial

_OFFSETS = (-2, -1, 0, 1, 2)
_VIEWS = 3


def traverse(trial: Trial, path: Path) -> list[Row]:
    """Draws the first scene's largest object, and returns how far each dimension changes it."""
    outcome = next(evaluation.outcomes(trial.blank, trial.source, trial.observed))
    observer, areas = outcome.observer, outcome.prediction.masks.sum((0, 2, 3))
    slot = int(np.argsort(areas)[-2])  # The largest is the background.
    vectors, rows, changes = observer.viewpoints_of(outcome.scene)[:_VIEWS], {}, []
    for dimension in range(observer.config.latent_size):
        pictures = []
        for offset in _OFFSETS:
            moved = observer.copy()
            moved.mean[slot, dimension] += offset
            pictures.append(moved.predict(vectors, uncertainty=False).image)
        rows[f"dimension {dimension}"] = [
            picture for view in np.swapaxes(pictures, 0, 1) for picture in view
        ]
        changes.append(
            {"dimension": dimension, "change_in_picture": float(np.std(pictures, 0).mean())}
        )
    columns = [f"view {view}: {offset:+}" for view in range(len(vectors)) for offset in _OFFSETS]
    title = f"Slot {slot}. {observer.model.origin}"
    images.write(path, sheets.sheet(rows, columns, title, side=80))
    return changes
