"""What each study measures, for one model, one dataset and one seed."""

import concurrent.futures
import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from data_pipelines.scenes.scene import Scene, SceneSource
from mulmon_tf import evaluation, metrics
from mulmon_tf.observer import Observer
from mulmon_tf.studies.dci import LEAST_EXAMPLES, Dci, dci
from run_harness.errors import require

# Settings such as "views", and scores, by name. Rows with equal settings are averaged.
Row = dict[str, Any]

_HELD_OUT = 2
_MOST_VIEWS = 10
_THREADS = min(os.cpu_count() or 1, 8)
_SLOT_COUNTS = range(2, 12)
_FACTORS = ("shape", "color", "material", "size", "x", "y", "rotation")


@dataclasses.dataclass(frozen=True)
class Trial:
    """A model before any view, with its seed; some scenes; and how many views to observe."""

    blank: Observer
    source: SceneSource
    observed: int

    def changed(self, **settings: Any) -> "Trial":
        """The same trial with another K, L or α_IG."""
        blank = Observer(self.blank.model, seed=self.blank.seed, smooth=False, **settings)
        return dataclasses.replace(self, blank=blank)

    def shuffled_scenes(self) -> Iterator[Scene]:
        """Each scene with its views in a random order, of which the last two are never observed."""
        for index in range(len(self.source)):
            scene = self.source.read(index, size=self.blank.config.image_size)
            count = min(len(scene), _MOST_VIEWS)
            scene = scene.views(evaluation.choose_views(scene, count, [self.blank.seed, index]))
            require(len(scene) > _HELD_OUT, f"This study needs 3 views or more of {scene.name}.")
            yield scene

    def rows(self, measure: Callable[[Observer, Scene], Iterator[Row]]) -> Iterator[Row]:
        """Measures a few of `shuffled_scenes` at once, each with its own observer, in order."""
        scenes = enumerate(self.shuffled_scenes())

        def measured(index: int, scene: Scene) -> list[Row]:
            return list(measure(self.blank.for_scene(index), scene))

        with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
            while some := list(itertools.islice(scenes, 4 * _THREADS)):
                for rows in pool.map(measured, *zip(*some, strict=True)):
                    yield from rows


def _uncertainty(observer: Observer, scene: Scene) -> float:
    return float(observer.mean_uncertainty(observer.viewpoints_of(scene)[-_HELD_OUT:]).mean())


def _measure(observer: Observer, scene: Scene, observed: Sequence[int]) -> Row:
    """Scores the observed views, and the held-out ones as novel."""
    row: Row = {}
    if observer.model.relates_views:
        row["novel_uncertainty"] = _uncertainty(observer, scene)
        scene = scene.views([*observed, *range(len(scene) - _HELD_OUT, len(scene))])
        outcome = evaluation.predict_views(observer, scene, list(range(len(observed))))
    else:  # All that it knows is the newest view.
        outcome = evaluation.predict_views(observer, scene.views(observed[-1:]), [0])
    scores = outcome.scores(matched=False)
    return row | {f"{g}_{name}": scores[g][name] for g in scores for name in ("rmse", "miou")}


def _arrivals(observer: Observer, scene: Scene, choose_best: bool = False) -> Iterator[list[int]]:
    """Observes one view after another, and gives the views so far."""
    left, vectors = list(range(len(scene) - _HELD_OUT)), observer.viewpoints_of(scene)
    seen: list[int] = []
    while left:
        place = observer.rank_viewpoints(vectors[left])[0] if choose_best and seen else 0
        seen.append(view := left.pop(place))
        observer.observe(scene.images[view], vectors[view])
        yield seen


def observations(trial: Trial, choose_best: bool = False) -> Iterator[Row]:
    """Figures 5 and 6. With `choose_best`, each view after the first is the most uncertain."""

    def measure(observer: Observer, scene: Scene) -> Iterator[Row]:
        for seen in _arrivals(observer, scene, choose_best):
            yield {"views": len(seen), **_measure(observer, scene, seen)}

    return trial.rows(measure)


def slots(trial: Trial) -> Iterator[Row]:
    """Figure 7."""

    def measure(observer: Observer, scene: Scene) -> Iterator[Row]:
        seen = range(min(trial.observed, len(scene) - _HELD_OUT))
        observer.observe_scene(scene.views(seen))
        yield {"slots": observer.config.num_slots, **_measure(observer, scene, seen)}

    for count in _SLOT_COUNTS:
        yield from trial.changed(num_slots=count).rows(measure)


def information_gain(trial: Trial) -> Iterator[Row]:
    """Figure 9."""

    def measure(observer: Observer, scene: Scene) -> Iterator[Row]:
        before = 0.0
        for seen in _arrivals(observer, scene):
            now = _uncertainty(observer, scene)
            yield {
                "information_gain": observer.config.information_gain,
                "views": len(seen),
                "novel_uncertainty": now,
                "fall_in_uncertainty": before - now if len(seen) > 1 else None,
            }
            before = now

    for gain in (0.1, 1.0, 10.0, 100.0):
        yield from trial.changed(information_gain=gain).rows(measure)


def next_view(trial: Trial) -> Iterator[Row]:
    """Choosing the most uncertain view next, against choosing at random."""
    for choice in ("random", "most uncertain"):
        for row in observations(trial, choose_best=choice != "random"):
            yield {
                "choice": choice,
                **{k: v for k, v in row.items() if not k.startswith("observed")},
            }


def generalization(trial: Trial) -> Iterator[Row]:
    """Table 6. Its DCI is left out where there are no factors, or too few objects."""
    codes, objects = [], []
    for outcome in evaluation.outcomes(trial.blank, trial.source, trial.observed):
        scores = outcome.scores()
        yield {
            "observed_miou": scores["observed"]["miou"],
            **{f"novel_{n}": scores["novel"][n] for n in ("rmse", "miou")},
        }
        for code, factors in _matched(outcome):
            codes.append(code)
            objects.append(factors)
    if len(codes) >= LEAST_EXAMPLES:
        yield as_row(dci(np.array(codes), _factor_table(objects)[1], trial.blank.seed))


def disentanglement(trial: Trial) -> tuple[Dci, list[str]]:
    """Table 5. Also returns the names of the factors, which are those that vary."""
    outcomes = evaluation.outcomes(trial.blank, trial.source, trial.observed)
    pairs = [pair for outcome in outcomes for pair in _matched(outcome)]
    require(pairs, "This study needs scenes with masks and object factors, as generated ones have.")
    names, table = _factor_table([factors for _, factors in pairs])
    return dci(np.array([code for code, _ in pairs]), table, trial.blank.seed), names


def as_row(result: Dci) -> Row:
    return {name: value for name, value in vars(result).items() if name != "importance"}


def _matched(outcome: evaluation.Outcome) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    """The latent and the factors of each object that has a slot, matched by their masks."""
    scene = outcome.scene
    if scene.masks is not None and scene.objects and outcome.segmented:
        views = slice(None if outcome.observer.model.relates_views else -1, None)
        table = metrics.ious(scene.masks[views], outcome.prediction.segmentation[views])
        for number, slot in enumerate(metrics.match(table)):
            if number and slot >= 0 and np.nansum(table[:, number, slot]):
                yield outcome.observer.mean[slot], scene.objects[number - 1]


def _factor_table(objects: Sequence[dict[str, Any]]) -> tuple[list[str], np.ndarray]:
    """A name becomes its place in the alphabet among that factor's names."""
    columns = {name: np.array([each[name] for each in objects]) for name in _FACTORS}
    columns = {
        name: np.unique(column, return_inverse=True)[1] if column.dtype.kind == "U" else column
        for name, column in columns.items()
        if len(set(column)) > 1
    }
    return list(columns), np.column_stack(list(columns.values()))
