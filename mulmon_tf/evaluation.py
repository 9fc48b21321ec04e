"""Scores a model on held-out scenes, from the views that it observed and from novel ones."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from data_pipelines import images
from data_pipelines.scenes.scene import Scene, SceneSource
from mulmon_tf import metrics
from mulmon_tf.baselines import trivial
from mulmon_tf.observer import Observer, Prediction
from run_harness.errors import require
from run_harness.storage import files

GROUPS = ("observed", "novel")
METRICS = ("miou", "miou_one_to_one", "miou_tracked", "fg_ari", "rmse", "rmse_per_channel")

Scores = dict[str, dict[str, float | None]]


@dataclasses.dataclass(frozen=True)
class Outcome:
    """One scene, the belief after its `observed` views, and the prediction of all its views.

    Attributes:
        numbers: What the views are called, if they were taken from a larger scene.
        segmented: Whether the model finds objects.
    """

    scene: Scene
    observed: list[int]
    observer: Observer
    prediction: Prediction
    numbers: Sequence[int] = ()
    segmented: bool = True

    def number(self, view: int) -> int:
        return self.numbers[view] if self.numbers else view

    def views(self, group: str) -> list[int]:
        """The views of one of `GROUPS`."""
        novel = [view for view in range(len(self.scene)) if view not in self.observed]
        return self.observed if group == "observed" else novel

    def scores(self, matched: bool = True) -> Scores:
        """Each of `METRICS` for each of `GROUPS`; None for what the data cannot score.

        Unless `matched`, the slow ones are None too: the ARI, and the mIoUs that match slots.
        """
        truth, slots = self.scene.masks, self.prediction.segmentation
        scores: Scores = {group: dict.fromkeys(METRICS) for group in GROUPS}
        table = metrics.ious(truth, slots) if truth is not None and self.segmented else None
        for group in GROUPS:
            if not (views := self.views(group)):
                continue
            pictures = images.to_floats(self.scene.images[views])
            error = metrics.rmse(pictures, self.prediction.image[views])
            scores[group].update(rmse=error, rmse_per_channel=error / 3**0.5)
            if table is not None:
                scores[group].update(miou=metrics.miou(table[views]))
            if truth is not None and table is not None and matched:
                scores[group].update(
                    miou_one_to_one=metrics.one_to_one_miou(table[views]),
                    miou_tracked=metrics.matched_miou(table[views], metrics.match(table)),
                    fg_ari=metrics.foreground_ari(truth[views], slots[views]),
                )
        return scores

    def baselines(self) -> dict[str, Scores]:
        """The scores of each trivial guess, on the same views."""
        by_group = {g: trivial.scores(self.scene, self.observed, self.views(g)) for g in GROUPS}
        return {guess: {g: by_group[g][guess] for g in GROUPS} for guess in trivial.METRICS}


def choose_views(scene: Scene, observed: int | Sequence[int], key: Sequence[int]) -> list[int]:
    """Checks a list of views, or draws so many. With the same key, a longer draw extends one."""
    if isinstance(observed, int):
        require(
            1 <= observed <= len(scene),
            f"--observed={observed} must be in 1..{len(scene)}, the views of {scene.name}.",
        )
        return np.random.default_rng(key).permutation(len(scene))[:observed].tolist()
    require(
        len(observed) and all(0 <= view < len(scene) for view in observed),
        f"--views={','.join(map(str, observed))}: {scene.name} has views 0 to {len(scene) - 1}.",
    )
    return list(observed)


def predict_scene(
    blank: Observer, scene: Scene, observed: list[int], uncertainty: bool = False
) -> Outcome:
    """Shows some views to a copy of `blank`, and predicts all of them.

    A model that does not relate views reconstructs each observed one alone, and the rest are left
    out. Its belief is that of the last.
    """
    if blank.model.relates_views:
        observer = blank.copy().observe_scene(scene.views(observed))
        return predict_views(observer, scene, observed, uncertainty)
    alone = [blank.copy().observe_scene(scene.views([view])) for view in observed]
    prediction = Prediction.stacked([each.predict([0], uncertainty) for each in alone])
    return Outcome(scene.views(observed), list(range(len(alone))), alone[-1], prediction, observed)


def predict_views(
    observer: Observer, scene: Scene, observed: list[int], uncertainty: bool = False
) -> Outcome:
    """Predicts all views of a scene from a belief that has had the `observed` ones."""
    prediction = observer.predict(observer.viewpoints_of(scene), uncertainty)
    return Outcome(scene, observed, observer, prediction, segmented=observer.model.finds_objects)


def outcomes(
    blank: Observer,
    source: SceneSource,
    observed: int | Sequence[int],
    uncertainty: bool = False,
    normalize: bool = False,
) -> Iterator[Outcome]:
    """Runs `predict_scene` on each scene of a source."""
    for index in range(len(source)):
        scene = source.read(index, size=blank.config.image_size)
        scene = scene.normalized() if normalize else scene
        views = choose_views(scene, observed, [blank.seed, index])
        yield predict_scene(blank.for_scene(index), scene, views, uncertainty)


def average(all_scores: Iterable[Scores], names: Sequence[str] = METRICS) -> Scores:
    """The mean of each score over the scenes that have it."""
    listed = list(all_scores)

    def mean(group: str, name: str) -> float | None:
        values = [value for each in listed if (value := each[group][name]) is not None]
        return float(np.mean(values)) if values else None

    return {group: {name: mean(group, name) for name in names} for group in GROUPS}


def evaluate(
    observer: Observer,
    source: SceneSource,
    observed: int | Sequence[int] = 5,
    out: files.PathLike | None = None,
    normalize: bool = False,
    about: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Scores every scene of a source.

    >>> scenes = data_pipelines.open_scenes("data/cle-mv", "test", max_scenes=2)
    >>> mulmon_tf.evaluate(mulmon_tf.Observer(mulmon_tf.load()), scenes, 3)["novel"]["miou"] > 0.5
    True

    Args:
        observer: The model, with its test-time settings and seed, before any view.
        source: The scenes.
        observed: How many random views to observe, or which.
        out: An empty folder for `summary.json`, `scores.csv`, and each scene's predictions.
        normalize: Applies `Scene.normalized` to each scene.
        about: More entries for the summary, such as the split.
    """
    origin, rows, all_scores, guesses = observer.model.origin, [], [], []
    results, unfamiliar = outcomes(observer, source, observed, normalize=normalize), False
    for index, outcome in enumerate(tqdm(results, total=len(source), unit="scene")):
        if not unfamiliar and outcome.scene.cameras is not None:
            differences = outcome.scene.cameras.outside(dict(origin.camera_ranges))
            origin.warn_unfamiliar(outcome.scene.name, differences)
            unfamiliar = bool(differences)
        all_scores.append(scores := outcome.scores())
        guesses.append(outcome.baselines())
        if out:
            flat = {f"{group}_{name}": scores[group][name] for group in GROUPS for name in METRICS}
            views = " ".join(str(outcome.number(view)) for view in outcome.observed)
            row = {"index": index, "scene": outcome.scene.name, "observed_views": views}
            rows.append({**row, **flat, **origin.as_dict()})
            _keep(Path(out, "predictions", f"{index:05}"), outcome)
    summary = {
        **origin.as_dict(),
        **(about or {}),
        "scenes": len(source),
        "normalized": normalize,
        "observed_views": observed,
        "seed": observer.seed,
        "smooth": observer.smooths,
        **{
            name: getattr(observer.config, name)
            for name in ("num_slots", "num_steps", "information_gain")
        },
        **average(all_scores),
        "baselines": {
            guess: average((each[guess] for each in guesses), names)
            for guess, names in trivial.METRICS.items()
        },
    }
    if out:
        files.write_csv(Path(out, "scores.csv"), rows)
        files.write_json(Path(out, "summary.json"), summary)
    return summary


def _keep(folder: Path, outcome: Outcome) -> None:
    folder.mkdir(parents=True)
    for view, image in enumerate(outcome.prediction.image):
        images.write(folder / f"view_{outcome.number(view):02}.png", image)
        if outcome.segmented:
            slots = outcome.prediction.segmentation[view].astype(np.uint8)
            images.write(folder / f"mask_{outcome.number(view):02}.png", slots)
