"""Table 6 of the IGE-Net supplement: mean IoU at 256³, by category and training resolution."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from data_pipelines.shapes.shape import CATEGORIES

MEAN = "mean"
RESOLUTIONS = (32, 64, 128, 256)

# In %, on ShapeNet. Each encoder has its model's name, and then a row for each of `RESOLUTIONS`
# with the `CATEGORIES` and their mean.
_PUBLISHED = {
    "mobilenet-v2": (
        "IGE-MN",
        (29.6, 25.5, 58.0, 57.8, 54.9, 37.4, 55.5, 32.3, 27.6, 41.1, 61.6, 33.6, 41.5, 42.8),
        (44.8, 32.8, 66.7, 68.8, 66.3, 46.3, 63.9, 44.2, 35.9, 48.7, 69.1, 44.0, 52.1, 52.6),
        (52.9, 35.4, 69.0, 72.8, 69.7, 49.2, 66.5, 51.0, 39.5, 51.2, 71.5, 47.8, 56.0, 56.3),
        (54.4, 34.6, 69.4, 73.3, 68.5, 48.1, 65.8, 50.1, 37.8, 51.0, 71.2, 48.2, 55.4, 56.0),
    ),
    "inception-v4": (
        "IGE-I4",
        (30.5, 26.1, 59.5, 57.9, 55.0, 38.7, 56.0, 32.1, 29.2, 41.7, 63.6, 34.8, 41.6, 43.6),
        (47.8, 37.1, 68.6, 70.9, 66.6, 50.1, 66.7, 47.4, 38.7, 52.2, 71.4, 46.5, 54.6, 55.3),
        (57.5, 41.2, 71.9, 74.0, 73.3, 53.7, 70.0, 54.6, 42.4, 54.9, 74.4, 52.7, 59.2, 60.0),
        (57.3, 38.4, 70.2, 75.2, 70.0, 51.3, 68.2, 51.9, 39.6, 51.2, 73.3, 50.5, 57.1, 58.0),
    ),
}


def published(encoder: str) -> tuple[str, dict[int, dict[str, float]]]:
    """The paper's model with this encoder, or else IGE-MN: its name, and its IoUs in %."""
    name, *rows = _PUBLISHED.get(encoder) or next(iter(_PUBLISHED.values()))
    columns = (dict(zip((*CATEGORIES, MEAN), row, strict=True)) for row in rows)
    return name, dict(zip(RESOLUTIONS, columns, strict=True))


class Table:
    """Our scores beside the paper's, all in %.

    Args:
        summaries: Of `evaluation.evaluate_iou`, by training resolution.
        encoder: Chooses the paper's model.
    """

    def __init__(self, summaries: Mapping[int, Mapping[str, Any]], encoder: str) -> None:
        self.paper_model, self.paper = published(encoder)
        self.scored_at = next(iter(summaries.values()))["resolution"]
        self.ours: dict[int, dict[str, float]] = {}
        self.initial: dict[int, float] = {}
        for size, summary in summaries.items():
            ious = {**summary["iou_by_category"], MEAN: summary["iou"]}
            self.ours[size] = {name: 100 * iou for name, iou in ious.items()}
            self.initial[size] = 100 * summary["iou_by_step"][0]

    def rows(self) -> list[dict[str, Any]]:
        """One for each category, then their mean, then what the inner loop adds to that."""
        rows = [
            {
                "category": name,
                **{f"ours_{n}": round(column[name], 1) for n, column in self.ours.items()},
                **{f"paper_{n}": self.paper[n].get(name) for n in self.ours},
            }
            for name in next(iter(self.ours.values()))
        ]
        gains = {f"ours_{n}": round(self.ours[n][MEAN] - self.initial[n], 1) for n in self.ours}
        return [*rows, {**dict.fromkeys(rows[0]), "category": "inner loop's gain", **gains}]

    def __str__(self) -> str:
        rows = [["trained at", *[f"{size}³" for size in self.ours] * 2]]
        rows += [["" if cell is None else cell for cell in row.values()] for row in self.rows()]
        first = max(len(row[0]) for row in rows)
        return "\n".join(
            [
                f"Mean IoU in %. Left: this ladder, on your test shapes at {self.scored_at}³.",
                f"Right: the paper's {self.paper_model}, on ShapeNet at 256³.",
                *(f"{name:<{first}}" + "".join(f"{c:>7}" for c in cells) for name, *cells in rows),
            ]
        )

    def plot(self, path: Path) -> None:
        """Draws the mean by resolution, and each category at the finest."""
        sizes, finest = list(self.ours), max(self.ours)
        names = [name for name in self.ours[finest] if name != MEAN]
        labels = "ours, on the test shapes", f"the paper's {self.paper_model}, on ShapeNet"
        with matplotlib.rc_context({"text.parse_math": False}):
            figure = Figure(figsize=(10, 3.8), layout="constrained")
            left, right = figure.subplots(1, 2, width_ratios=(2, 3))
            places = [f"{size}³" for size in sizes]
            for number, columns in enumerate((self.ours, self.paper)):
                style = {"color": f"C{number}", "label": labels[number]}
                left.plot(places, [columns[size][MEAN] for size in sizes], "o-", **style)
                heights = [columns[finest].get(name, 0) for name in names]
                middles = [place + 0.4 * number - 0.2 for place in range(len(names))]
                right.bar(middles, heights, 0.4, color=style["color"])
            left.plot(places, list(self.initial.values()), "C0:", label="ours, initial estimate")
            left.set(xlabel="trained at", ylabel="mean IoU (%)")
            left.legend(frameon=False, fontsize=8)
            right.set_xticks(range(len(names)), names, rotation=40, ha="right")
            right.set(title=f"trained at {finest}³", ylabel="IoU (%)")
            figure.savefig(path, dpi=110)
