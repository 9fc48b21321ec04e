"""Learns a scene view by view, and draws that for the page of `mulmon infer`."""

import dataclasses
from pathlib import Path

import numpy as np

from data_pipelines import images, sheets
from data_pipelines.cameras import viewpoints
from data_pipelines.scenes.scene import Scene
from mulmon_tf import evaluation
from mulmon_tf.observer import Observer
from mulmon_tf.reports import figures
from run_harness.report import Section

_ORBIT_FRAMES = 30
_MOST_ARRIVALS = 20


def learn_together(
    blank: Observer, scene: Scene, observed: list[int], folder: Path
) -> tuple[evaluation.Outcome, list[Section]]:
    """Also writes `orbit.gif`."""
    observer, shown = blank.copy(), figures.sheet_views(scene, observed)
    arrivals = _arrivals(observer, scene, observed)
    if blank.smooths:
        observer = blank.copy().observe_scene(scene.views(observed))
    sections = [*_orbit(observer, scene, folder / "orbit.gif"), arrivals]
    seen = [place for place, view in enumerate(shown) if view in observed]
    outcome = evaluation.predict_views(observer, scene.views(shown), seen, uncertainty=True)
    return dataclasses.replace(outcome, numbers=shown), sections


def learn_apart(
    blank: Observer, scene: Scene, observed: list[int], folder: Path
) -> tuple[evaluation.Outcome, list[Section]]:
    """For a model of single pictures, which has no orbit."""
    outcome = evaluation.predict_scene(blank, scene, observed[-_MOST_ARRIVALS:], uncertainty=True)
    by_name = {"input": outcome.scene.images, **figures.panels(outcome.prediction)}
    panels = {name: images.to_bytes(frames) for name, frames in by_name.items()}
    steps = [f"view {view}" for view in outcome.numbers]
    return outcome, [Section("Each view alone", "Bright means uncertain.", panels, steps, 1.0)]


def _arrivals(observer: Observer, scene: Scene, observed: list[int]) -> Section:
    """Observes the views, and after each predicts the one opposite the first."""
    vectors, frames = observer.viewpoints_of(scene), []
    target = int(np.linalg.norm(vectors - vectors[observed[0]], axis=-1).argmax())
    for count, view in enumerate(observed, 1):
        observer.observe(scene.images[view], vectors[view])
        if count < _MOST_ARRIVALS or count == len(observed):
            frames.append((count, view, figures.panels(observer.predict(vectors[target]))))
    panels = {
        "newest view": [scene.images[view] for _, view, _ in frames],
        f"view {target}": [scene.images[target]],
        **{name: [images.to_bytes(each[name]) for *_, each in frames] for name in frames[0][2]},
    }
    text = f"After each view, the model predicts view {target}. Bright means uncertain."
    steps = [f"{count} of {len(observed)} views seen" for count, *_ in frames]
    return Section("As views arrive", text, panels, steps, seconds=1.0)


def _orbit(observer: Observer, scene: Scene, path: Path) -> list[Section]:
    vectors = orbit_viewpoints(scene, observer.config.viewpoint_encoding)
    prediction = observer.predict(vectors, uncertainty=False)
    panels, slots = (
        {name: images.to_bytes(frames) for name, frames in group.items()}
        for group in (figures.panels(prediction), figures.components(prediction))
    )
    title = str(observer.model.origin)
    frames = [
        sheets.sheet({"": pictures}, list(panels), title, side=256)
        for pictures in zip(*panels.values(), strict=True)
    ]
    images.write_animation(path, frames)
    steps = [f"frame {frame + 1}" for frame in range(len(frames))]
    return [
        Section("An orbit", "The scene from new viewpoints.", panels, steps),
        Section("The slots", "Each slot alone, as if nothing hid it.", slots, steps),
    ]


def orbit_viewpoints(scene: Scene, encoding: str) -> np.ndarray:
    """The first view carried round the z axis or, for unknown vectors, a tour of all views."""
    degrees = np.linspace(0, 360, _ORBIT_FRAMES, endpoint=False)
    if scene.cameras is not None and encoding in viewpoints.FROM_CAMERAS:
        return viewpoints.encode(scene.cameras[0].turned(degrees), encoding)
    vectors = scene.encoded_viewpoints(encoding)
    if encoding == "gqn":
        return viewpoints.turn_gqn(vectors[0], degrees)
    stops = np.linspace(0, 360, len(vectors), endpoint=False)
    return np.stack([np.interp(degrees, stops, each, period=360) for each in vectors.T], -1)
