"""Figures of a study's table: one panel for each score, with standard errors over seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mulmon_tf.studies.trials import Row

_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def draw_scores(
    path: Path, rows: Sequence[Row], across: str, series: Sequence[str], title: str
) -> None:
    """Draws lines against the setting `across`, or bars if that holds names.

    Args:
        path: A picture file.
        rows: Each has settings, `score`, `mean` and `standard_error`.
        across: The setting on the horizontal axis.
        series: The settings that tell the lines apart.
        title: Above the panels.
    """
    scores, places = (list(dict.fromkeys(row[key] for row in rows)) for key in ("score", across))
    varied = [key for key in series if len({row[key] for row in rows}) > 1] or ["model"]
    labels = [", ".join(f"{key.replace('_', ' ')}: {row[key]}" for key in varied) for row in rows]
    names = list(dict.fromkeys(labels))
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(max(3.2 * len(scores), 7), 3.8), layout="constrained")
        plots = figure.subplots(1, len(scores), squeeze=False)[0]
        for score, plot in zip(scores, plots, strict=True):
            for number, name in enumerate(names):
                line = [
                    r
                    for r, label in zip(rows, labels, strict=True)
                    if (r["score"], label) == (score, name)
                ]
                x, y = [row[across] for row in line], [row["mean"] for row in line]
                style = {
                    "yerr": [row["standard_error"] or 0 for row in line],
                    "color": f"C{number}",
                }
                if isinstance(places[0], str):
                    shift = 0.8 * ((number + 0.5) / len(names) - 0.5)
                    middles = [places.index(each) + shift for each in x]
                    plot.bar(middles, y, 0.8 / len(names), **style)
                    plot.set_xticks(range(len(places)), places, rotation=20)
                else:
                    plot.errorbar(x, y, marker="o", markersize=3, **style)
                    plot.set_xticks(places)
            plot.set(xlabel=across, title=score.replace("_", " "))
        figure.legend(
            handles=[Patch(color=f"C{number}", label=name) for number, name in enumerate(names)],
            loc="outside lower center",
            ncols=min(len(names), len(scores), 4),
        )
        figure.suptitle(title, fontsize=9)
        figure.savefig(path, dpi=110)


def draw_importance(path: Path, matrices: Mapping[str, tuple[np.ndarray, list[str]]]) -> None:
    """Draws each [code, factor] importance matrix, given with its factors' names, by title."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.5 * len(matrices), 6), layout="constrained")
        plots = figure.subplots(1, len(matrices), squeeze=False)[0]
        for plot, (title, (importance, factors)) in zip(plots, matrices.items(), strict=True):
            shown = plot.imshow(importance, "Blues", vmin=0, vmax=1, aspect="auto")
            figure.colorbar(shown, label="importance")
            plot.set_xticks(range(len(factors)), factors, rotation=45)
            plot.set(ylabel="latent dimension", yticks=range(len(importance)))
            plot.set_title(title, fontsize=9)
        figure.savefig(path, dpi=110)
