"""What `mulmon infer` and `mulmon sample` write."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_pipelines import images, sheets, viewpoints
from data_pipelines.cameras import RING_DISTANCE, RING_ELEVATION, RING_FOV, Cameras
from data_pipelines.scene import Scene
from mulmon_tf import evaluation, figures, originals
from mulmon_tf.online import Observer
from mulmon_tf.originals import Original
from run_harness import files
from run_harness.errors import require
from run_harness.report import Section, write_page

_ORBIT_FRAMES = 30
_MOST_ARRIVALS = 20


def infer(
    blank: Observer,
    scene: Scene,
    out: files.PathLike,
    views: Sequence[int] | None = None,
    normalize: bool = False,
    pictures: Sequence[Original] | None = None,
) -> Observer:
    """Learns a scene, and writes its latents and masks, a sheet, an orbit and a page.

    Args:
        blank: The model, with its test-time settings and seed, before any view.
        scene: What to look at.
        out: A new folder.
        views: Those to observe, in order. Defaults to all.
        normalize: Applies `Scene.normalized`. `latents.npz` has the `transform` that it took.
        pictures: For each view, what its mask is to fit. Defaults to the scene's pictures.

    Returns:
        The belief after those views.
    """
    pictures = pictures or originals.of_size(*scene.images.shape[:3])
    scene, transform = _normalized(scene) if normalize else (scene, np.eye(4))
    scene, origin = scene.resized(blank.config.image_size), blank.model.origin
    observed = evaluation.choose_views(scene, range(len(scene)) if views is None else views, [])
    if scene.cameras is not None:
        origin.warn_unfamiliar(scene.name, scene.cameras.outside(dict(origin.camera_ranges)))
    with files.new_folder(out) as folder:
        learn = _learn_together if blank.model.relates_views else _learn_apart
        outcome, sections = learn(blank, scene, observed, folder)
        observer = outcome.observer
        images.write(folder / "sheet.png", figures.scene_sheet(outcome, str(origin)))
        np.savez(
            folder / "latents.npz",
            mean=observer.mean,
            stddev=observer.stddev,
            transform=transform,
            **origin.as_dict(),
        )
        if blank.model.finds_objects:
            belief = observer if blank.model.relates_views else blank
            _write_masks(belief, scene, observed, pictures, folder / "masks")
        write_page(folder / "index.html", f"The objects in {scene.name}", origin, sections)
    return observer


def _normalized(scene: Scene) -> tuple[Scene, np.ndarray]:
    """The scene in the model's frame, and the 4 × 4 matrix that takes a point there."""
    moved = scene.normalized()
    old, new = scene.cameras, moved.cameras
    assert old is not None and new is not None
    scale = np.linalg.norm(new.position.std(0)) / np.linalg.norm(old.position.std(0))
    transform = np.eye(4)
    transform[:3, :3] = scale * new.pose[0, :, :3] @ np.linalg.inv(old.pose[0, :, :3])
    transform[:3, 3] = new.position[0] - transform[:3, :3] @ old.position[0]
    return moved, transform


def _write_masks(
    observer: Observer,
    scene: Scene,
    observed: list[int],
    pictures: Sequence[Original],
    folder: Path,
) -> None:
    """Of every view or, for a model of single pictures, of each observed one taken alone."""
    folder.mkdir()
    vectors, together = observer.viewpoints_of(scene), observer.model.relates_views
    for view in tqdm(range(len(scene)) if together else observed, unit="mask", delay=2):
        belief = observer if together else observer.copy().observe_scene(scene.views([view]))
        masks = belief.predict(vectors[view], uncertainty=False).masks
        images.write(folder / f"{pictures[view].name}.png", pictures[view].mask(masks))


def _learn_together(
    blank: Observer, scene: Scene, observed: list[int], folder: Path
) -> tuple[evaluation.Outcome, list[Section]]:
    observer, shown = blank.copy(), figures.sheet_views(scene, observed)
    sections = [
        _arrivals(observer, scene, observed),
        *_orbit(observer, scene, folder / "orbit.gif"),
    ]
    seen = [place for place, view in enumerate(shown) if view in observed]
    outcome = evaluation.predict_views(observer, scene.views(shown), seen, uncertainty=True)
    return dataclasses.replace(outcome, numbers=shown), sections


def _learn_apart(
    blank: Observer, scene: Scene, observed: list[int], folder: Path
) -> tuple[evaluation.Outcome, list[Section]]:
    """For a model of single pictures, which has no orbit."""
    outcome = evaluation.predict_scene(blank, scene, observed[-_MOST_ARRIVALS:], uncertainty=True)
    found = {"input": outcome.scene.images, **figures.panels(outcome.prediction)}
    panels = {name: images.to_bytes(frames) for name, frames in found.items()}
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
    prediction = observer.predict(
        orbit_viewpoints(scene, observer.config.viewpoint_encoding), False
    )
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


def sample(blank: Observer, out: files.PathLike, count: int = 8) -> None:
    """Draws scenes from the prior, as in figure 10, and writes `samples.png` and `latents.npz`."""
    config, origin = blank.config, blank.model.origin
    require(blank.model.finds_objects, f"{origin.model} has no prior over scenes to draw from.")
    noise = tf.random.stateless_normal(
        [count, config.num_slots, config.latent_size], [blank.seed, 0]
    )
    latents, vectors, rows = blank.model.imagine(noise).numpy(), _typical_viewpoints(blank), {}
    for number, scene in enumerate(latents):
        observer = blank.copy()
        observer.mean[:] = scene
        prediction = observer.predict(vectors, uncertainty=False)
        rows[f"scene {number}"] = [
            *prediction.image,
            sheets.color_labels(prediction.segmentation[0]),
        ]
    columns = [*(f"view {view}" for view in range(len(vectors))), "segmentation"]
    with files.new_folder(out) as folder:
        images.write(folder / "samples.png", sheets.sheet(rows, columns, str(origin)))
        np.savez(folder / "latents.npz", latents=latents, **origin.as_dict())


def _typical_viewpoints(observer: Observer) -> np.ndarray:
    """Four viewpoints like those of training."""
    origin, config = observer.model.origin, observer.config
    if origin.viewpoints:
        return np.array(origin.viewpoints)
    degrees = np.arange(4) * 90.0
    if config.viewpoint_encoding in viewpoints.FROM_CAMERAS:  # An imported run: CLE-MV's ring.
        return viewpoints.encode(
            Cameras.orbit(degrees, RING_ELEVATION, RING_DISTANCE, RING_FOV),
            config.viewpoint_encoding,
        )
    if config.viewpoint_encoding == "gqn":
        return viewpoints.turn_gqn(
            viewpoints.from_gqn_poses(np.array([-2.9, 0, 1.6, 0, -0.5])), degrees
        )
    return np.zeros((1, config.viewpoint_size))
