"""Runs a study over models, datasets and seeds, and writes its table and figure."""

import collections
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_pipelines.scenes.scene import SceneSource
from mulmon_tf.observer import Observer
from mulmon_tf.scene_model import SceneModel
from mulmon_tf.studies import SETTINGS, plots, traversal, trials
from mulmon_tf.studies.trials import Row, Trial
from run_harness.errors import choose, require
from run_harness.storage import files

_NEEDS = {
    "finds_objects": ("disentanglement", "slots", "information-gain", "traversal"),
    "relates_views": ("information-gain", "next-view"),
}


def study(
    name: str,
    models: Mapping[str, SceneModel],
    datasets: Mapping[str, SceneSource],
    out: files.PathLike,
    seeds: Sequence[int] = (0, 1, 2),
    observed: int = 5,
) -> list[Row]:
    """Writes `NAME.csv` and `NAME.png`, and returns the table.

    Args:
        name: One of `SETTINGS`.
        models: By label.
        datasets: By label.
        out: A new folder.
        seeds: Each decides the views and the noise of one pass over the scenes.
        observed: Views to observe, where the study does not vary that.
    """
    own = choose("study", name, SETTINGS)
    require(models and datasets and seeds, "A study needs a model, a dataset and a seed.")
    require(min(seeds) >= 0, "Each of --seeds must be 0 or more.")
    for label, each in models.items():
        lacks = [
            what for what, names in _NEEDS.items() if name in names and not getattr(each, what)
        ]
        require(not lacks, f"The study {name} does not apply to {each.title}. Leave out {label}.")
    keys = list(dict.fromkeys(["model", "data", *own]))
    matrices: dict[str, tuple[np.ndarray, list[str]]] = {}
    by_seed = collections.defaultdict(list)
    with files.new_folder(out) as folder:
        passes = list(itertools.product(models, datasets, seeds))
        for model, data, seed in tqdm(passes, unit="pass"):
            trial = Trial(
                Observer(models[model], seed=seed, smooth=False), datasets[data], observed
            )
            values = collections.defaultdict(list)
            for row in _rows(name, trial, f"{model} on {data}", folder, matrices):
                row = {"model": model, "data": data, **row}
                for score in (key for key in row if key not in keys and row[key] is not None):
                    values[(*(row[key] for key in keys), score)].append(row[score])
            for place, scores in values.items():
                by_seed[place].append(float(np.mean(scores)))
        table = [
            _summary(dict(zip([*keys, "score"], place, strict=True)), means, models)
            for place, means in by_seed.items()
        ]
        files.write_csv(folder / f"{name}.csv", table)
        title = "\n".join(str(model.origin) for model in models.values())
        series = [key for key in keys if key != own[0]]
        plots.draw_scores(folder / f"{name}.png", table, own[0], series, title)
        if matrices:
            plots.draw_importance(folder / "importance.png", matrices)
    return table


def _rows(
    name: str,
    trial: Trial,
    label: str,
    folder: Path,
    matrices: dict[str, tuple[np.ndarray, list[str]]],
) -> Iterable[Row]:
    if name == "traversal":
        return traversal.traverse(trial, folder / f"sheet-{len(list(folder.iterdir()))}.png")
    if name == "disentanglement":
        result, factors = trials.disentanglement(trial)
        matrices.setdefault(label, (result.importance, factors))
        return [trials.as_row(result)]
    measure: Callable[[Trial], Iterable[Row]] = getattr(trials, name.replace("-", "_"))
    return measure(trial)


def _summary(place: Row, means: Sequence[float], models: Mapping[str, SceneModel]) -> Row:
    error = float(np.std(means, ddof=1) / len(means) ** 0.5) if len(means) > 1 else None
    origin = models[place["model"]].origin
    statistics = {"mean": float(np.mean(means)), "standard_error": error, "seeds": len(means)}
    return {**place, **statistics, "variant": origin.variant, "step": origin.step}
