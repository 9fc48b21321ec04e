"""The files that `mulmon infer` writes."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_pipelines import images
from data_pipelines.scenes.scene import Scene
from mulmon_tf import evaluation
from mulmon_tf.baselines import trivial
from mulmon_tf.observer import Observer
from mulmon_tf.reports import figures, originals
from mulmon_tf.reports.originals import Original
from mulmon_tf.reports.scene_page import learn_apart, learn_together
from run_harness.report import write_page
from run_harness.storage import files

_LOG = logging.getLogger(__name__)
_FINEST_MASK = 256  # A sprite has no more detail than this shows.


def infer(
    blank: Observer,
    scene: Scene,
    out: files.PathLike,
    views: Sequence[int] | None = None,
    normalize: bool = False,
    pictures: Sequence[Original] | None = None,
) -> Observer:
    """Learns a scene, and writes its latents and masks, a sheet, an orbit and a page.

    `fit.json` says whether the model has failed, which is also logged.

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
        learn = learn_together if blank.model.relates_views else learn_apart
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
        if failure := _write_fit(outcome, folder / "fit.json"):
            _LOG.warning(failure)
            sections[0] = dataclasses.replace(sections[0], warnings=[failure])
        write_page(folder / "index.html", f"The objects in {scene.name}", origin, sections)
    return observer


def _write_fit(outcome: evaluation.Outcome, path: Path) -> str:
    """Returns a message if the model explains the observed views no better than a trivial guess."""
    rmse = outcome.scores(matched=False)["observed"]["rmse"] or 0.0
    limit = trivial.rmse_to_beat(outcome.scene, outcome.observed)
    failed = not rmse < limit
    files.write_json(path, {"rmse": rmse, "trivial_rmse": limit, "failed": failed})
    return failed * (
        f"The model has failed on this scene: its RMSE on the observed views is {rmse:.3f}, and a "
        f"trivial guess has {limit:.3f}. Do not rely on its objects."
    )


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
        lens, size = pictures[view].lens, None
        if observer.config.record.selects_pixels:
            size = min(lens.height, lens.width, _FINEST_MASK)
        masks = belief.predict(vectors[view], uncertainty=False, size=size).masks
        images.write(folder / f"{pictures[view].name}.png", pictures[view].mask(masks))
