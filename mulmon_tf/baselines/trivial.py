"""Guesses that need no model, to set beside a model's scores."""

from collections.abc import Sequence

import numpy as np

from data_pipelines import images
from data_pipelines.scenes.scene import Scene
from mulmon_tf import metrics

# The metrics that each guess can be scored by.
METRICS = {"all_background": ("miou", "fg_ari"), "flat_color": ("rmse",), "mean_view": ("rmse",)}


def scores(
    scene: Scene, observed: Sequence[int], views: Sequence[int]
) -> dict[str, dict[str, float | None]]:
    """Scores each guess on some views; None for what the data cannot score.

    `all_background` puts every pixel in one slot. `flat_color` is the mean colour of the observed
    views, and `mean_view` their mean picture.
    """
    by_guess: dict[str, dict[str, float | None]] = {n: dict.fromkeys(METRICS[n]) for n in METRICS}
    if not views:
        return by_guess
    pictures = images.to_floats(scene.images[list(views)])
    mean = images.to_floats(scene.images[list(observed)]).mean(0)
    for name, guess in {"flat_color": mean.mean((0, 1)), "mean_view": mean}.items():
        by_guess[name]["rmse"] = metrics.rmse(pictures, np.broadcast_to(guess, pictures.shape))
    if scene.masks is not None:
        truth = scene.masks[list(views)]
        blank = np.zeros_like(truth)
        by_guess["all_background"].update(
            miou=metrics.miou(metrics.ious(truth, blank)),
            fg_ari=metrics.foreground_ari(truth, blank),
        )
    return by_guess


def rmse_to_beat(scene: Scene, observed: Sequence[int]) -> float:
    """The error on the observed views at which a model has explained nothing of them.

    It is that of their mean picture. Views that hardly differ are their own mean picture, so it is
    at least half that of their mean colour; and for a single view, all of it.
    """
    guesses = scores(scene, observed, observed)
    flat, mean = (guesses[name]["rmse"] or 0.0 for name in ("flat_color", "mean_view"))
    return flat if len(set(observed)) == 1 else max(mean, flat / 2)
