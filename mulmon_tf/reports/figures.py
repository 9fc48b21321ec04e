"""Pictures of what MulMON has found."""

from collections.abc import Sequence

import numpy as np

from data_pipelines import sheets
from data_pipelines.scenes.scene import Scene
from mulmon_tf.evaluation import Outcome
from mulmon_tf.observer import Prediction

_MOST_COLUMNS = 12


def uncertainty_colors(variance: np.ndarray) -> np.ndarray:
    """Colours a variance on a log scale, from black at 10⁻⁵ to yellow at 10⁻¹."""
    return sheets.color_values(np.log10(variance + 1e-9), -5, -1)


def panels(prediction: Prediction) -> dict[str, np.ndarray]:
    """The picture, and the segmentation and uncertainty if it has them, in colour, by name."""
    by_name = {"prediction": prediction.image}
    if prediction.masks.shape[-3] > 1:
        by_name["segmentation"] = sheets.color_labels(prediction.segmentation)
    if prediction.uncertainty is not None:
        by_name["uncertainty"] = uncertainty_colors(prediction.uncertainty)
    return by_name


def components(prediction: Prediction) -> dict[str, np.ndarray]:
    """A row for each slot, from a prediction of several views."""
    slots = prediction.components.swapaxes(0, 1)
    return {f"slot {slot}": pictures for slot, pictures in enumerate(slots)}


def sheet_views(scene: Scene, observed: Sequence[int]) -> list[int]:
    """As many views as fit a sheet: observed ones, then novel ones."""
    novel = [view for view in range(len(scene)) if view not in observed]
    novel = novel[: max(_MOST_COLUMNS // 2, _MOST_COLUMNS - len(observed))]
    return [*observed[: _MOST_COLUMNS - len(novel)], *novel]


def scene_sheet(outcome: Outcome, title: str = "", side: int = 128) -> np.ndarray:
    """A column for each view: input, prediction, segmentation, uncertainty and every slot."""
    views, prediction = sheet_views(outcome.scene, outcome.observed), outcome.prediction
    rows = {"input": outcome.scene.images, **panels(prediction), **components(prediction)}
    columns = [f"{'seen' if v in outcome.observed else 'novel'} {outcome.number(v)}" for v in views]
    return sheets.sheet({name: row[views] for name, row in rows.items()}, columns, title, side)
