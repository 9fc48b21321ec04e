"""Pictures of what MulMON has found."""

import numpy as np

from data_pipelines import sheets
from mulmon_tf.evaluation import Outcome
from mulmon_tf.online import Prediction

_MOST_COLUMNS = 12


def uncertainty_colors(variance: np.ndarray) -> np.ndarray:
    """Colours a variance on a log scale, from black at 10⁻⁵ to yellow at 10⁻¹."""
    return sheets.color_values(np.log10(variance + 1e-9), -5, -1)


def panels(prediction: Prediction) -> dict[str, np.ndarray]:
    """The picture, segmentation and (if predicted) uncertainty, in colour, by name."""
    found = {"prediction": prediction.image, "segmentation": sheets.color_labels(prediction.segmentation)}
    if prediction.uncertainty is not None:
        found["uncertainty"] = uncertainty_colors(prediction.uncertainty)
    return found


def components(prediction: Prediction) -> dict[str, np.ndarray]:
    """A row for each slot, from a prediction of several views."""
    slots = prediction.components.swapaxes(0, 1)
    return {f"slot {slot}": pictures for slot, pictures in enumerate(slots)}


def scene_sheet(outcome: Outcome, title: str = "", side: int = 128) -> np.ndarray:
    """A column for each view: input, prediction, segmentation, uncertainty and every slot."""
    observed, novel = outcome.views("observed"), outcome.views("novel")
    novel = novel[: max(_MOST_COLUMNS // 2, _MOST_COLUMNS - len(observed))]
    views = observed[: _MOST_COLUMNS - len(novel)] + novel
    rows = {"input": outcome.scene.images, **panels(outcome.prediction), **components(outcome.prediction)}
    columns = [f"{'novel' if view in novel else 'seen'} {view}" for view in views]
    return sheets.sheet({name: row[views] for name, row in rows.items()}, columns, title, side)
