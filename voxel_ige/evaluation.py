"""Scores a model on held-out shapes, by category and by inner step."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_pipelines import images
from data_pipelines.geometry import distances, frustum, surfaces
from data_pipelines.geometry.distances import SurfaceScore
from data_pipelines.geometry.fields import Frustum
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.shapes.shape import CATEGORIES, Shape
from run_harness.storage import files
from voxel_ige import metrics, world_grids
from voxel_ige.model import IGENet

WORLD_RESOLUTION = 32


@dataclasses.dataclass(frozen=True)
class Score:
    """One view's IoU after each step from 0, and after the last in the world grid."""

    category: str
    shape: str
    view: int
    ious: list[float]
    world_iou: float | None = None


def views_at_once(resolution: int) -> int:
    """A batch size for inference that bounds the memory."""
    return max(2, min(16, 2**22 // resolution**3))


def predictions(
    model: IGENet, shapes: Iterable[Shape]
) -> Iterator[tuple[Shape, int, list[tf.Tensor]]]:
    """Yields each view of each shape with its estimates, which are computed in batches."""
    size = views_at_once(model.config.resolution)
    waiting: list[tuple[Shape, int]] = []

    def run() -> Iterator[tuple[Shape, int, list[tf.Tensor]]]:
        pictures = [images.flatten(shape.images[view]) for shape, view in waiting]
        if len(pictures) == 1:  # oneDNN can be very slow on a batch of one.
            pictures *= 2
        estimates = model.infer(images.to_floats(np.stack(pictures)))
        for row, (shape, view) in enumerate(waiting):
            yield shape, view, [logits[row] for logits in estimates]
        waiting.clear()

    for shape in shapes:
        for view in range(len(shape.images)):
            waiting.append((shape, view))
            if len(waiting) == size:
                yield from run()
    if waiting:
        yield from run()


@tf.function(autograph=False)
def _frustum_ious(estimates: list[tf.Tensor], grid: tf.Tensor, camera: tf.Tensor) -> tf.Tensor:
    size = grid.shape[0]
    truth = frustum.from_world(grid, camera)[None]
    weights = frustum.volume_weights(camera, size)[None]
    guesses = [frustum.resize(frustum.coarsened(each, size)[None], size) for each in estimates]
    return tf.concat([metrics.iou(truth, guess, weights) for guess in guesses], 0)


@tf.function(autograph=False)
def _world_iou(logits: tf.Tensor, grid: tf.Tensor, camera: tf.Tensor) -> tf.Tensor:
    size = grid.shape[0]
    world = frustum.to_world(frustum.coarsened(logits, size), camera, size, outside=-1.0)
    return metrics.iou(grid[None], world[None], tf.ones([1, size]))[0]


def score(
    shape: Shape, view: int, estimates: list[tf.Tensor], resolution: int, world: bool = False
) -> Score:
    """Scores one view's estimates against the frustum grid of a resolution, resampling them."""
    camera = shape.cameras[view].vectors()
    ious = _frustum_ious(estimates, shape.grids[resolution], camera).numpy().tolist()
    in_world = (
        float(_world_iou(estimates[-1], shape.grids[WORLD_RESOLUTION], camera)) if world else None
    )
    return Score(shape.category, shape.name, view, ious, in_world)


def surface_score(shape: Shape, view: int, logits: tf.Tensor, resolution: int) -> SurfaceScore:
    """Compares the surfaces of the predicted and the true world grid."""
    occupancy = world_grids.world_grid(
        logits, Frustum.round_origin(shape.cameras[view]), resolution
    )
    ours, true = surfaces.extract(occupancy), surfaces.extract(shape.grids[resolution])
    return distances.compare_shapes(ours, true)


class Tally:
    """Means of scores: over each category's views, then over the categories."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = collections.defaultdict(float)
        self._counts: collections.Counter[str] = collections.Counter()

    def add(self, one: Score) -> None:
        self._sums[one.category] += np.array([*one.ious, one.world_iou], float)
        self._counts[one.category] += 1

    def summary(self) -> dict[str, Any]:
        others = sorted(self._sums.keys() - set(CATEGORIES))
        order = [name for name in CATEGORIES if name in self._sums] + others
        means = np.array([self._sums[name] / self._counts[name] for name in order])
        *by_step, world = means.mean(0).tolist()
        scored = bool(np.isfinite(world))
        return {
            "views": self._counts.total(),
            "iou": by_step[-1],
            "iou_by_step": by_step,
            "iou_by_category": dict(zip(order, means[:, -2].tolist(), strict=True)),
            "world_iou": world if scored else None,
            "world_iou_by_category": dict(zip(order, means[:, -1].tolist(), strict=True))
            if scored
            else None,
            "iou_by_category_and_step": dict(zip(order, means[:, :-1].tolist(), strict=True)),
        }


def evaluate(
    model: IGENet,
    source: ShapeRecords,
    resolution: int | None = None,
    max_views: int = 0,
    out: files.PathLike | None = None,
) -> dict[str, Any]:
    """Returns volume-weighted IoU in the frustum grid, and plain IoU in the 32³ world grid.

    The F-score and the Chamfer distance are slow, and so are of each shape's first view alone.

    Args:
        model: A trained model.
        source: The shapes.
        resolution: To score at, after resampling. Defaults to the model's, or to the
            finest that the data has if that is coarser.
        max_views: Scores only the first views of each shape, unless 0.
        out: An empty folder for `summary.json`, `table.csv` and `scores.csv`.
    """
    resolution = resolution or source.finest_up_to(model.config.resolution)
    source.require_resolution(resolution)
    world = WORLD_RESOLUTION in source.resolutions
    shapes = _read(source, {resolution, WORLD_RESOLUTION} if world else [resolution], max_views)
    origin, tally, rows = model.origin, Tally(), []
    by_category: dict[str, list[SurfaceScore]] = collections.defaultdict(list)
    differences = source.read(0).cameras.outside(dict(origin.camera_ranges))
    origin.warn_unfamiliar(source.folder, differences)
    for prediction in predictions(model, shapes):
        tally.add(one := score(*prediction, resolution, world))
        shape, view, estimates = prediction
        if view == 0:
            by_category[shape.category].append(surface_score(shape, 0, estimates[-1], resolution))
        if out:
            named = {"category": one.category, "shape": one.shape, "view": one.view}
            rows.append({**named, **_by_step(one.ious), "world_iou": one.world_iou})
    means = np.mean([np.mean(scores, 0) for scores in by_category.values()], 0).tolist()
    summary = {
        **origin.as_dict(),
        "resolution": resolution,
        "shapes": len(source),
        **tally.summary(),
        **SurfaceScore(*means)._asdict(),
    }
    if out:
        files.write_json(Path(out, "summary.json"), summary)
        by_step = [{**row, **origin.as_dict()} for row in table(summary)]
        files.write_csv(Path(out, "table.csv"), by_step)
        files.write_csv(Path(out, "scores.csv"), rows)
    return summary


def evaluate_iou(
    model: IGENet, source: ShapeRecords, resolution: int, max_views: int = 0
) -> dict[str, Any]:
    """The quick part of `evaluate`: frustum IoU, of the initial and the last estimate alone."""
    tally = Tally()
    for shape, view, estimates in predictions(model, _read(source, [resolution], max_views)):
        tally.add(score(shape, view, [estimates[0], estimates[-1]], resolution))
    return {**model.origin.as_dict(), "resolution": resolution, **tally.summary()}


def _read(source: ShapeRecords, resolutions: Collection[int], max_views: int) -> Iterator[Shape]:
    """Yields each shape with its first `max_views` views, or all if that is 0, under a bar."""
    for index in tqdm(range(len(source)), unit="shape"):
        yield source.read(index, lambda count: range(min(count, max_views or count)), resolutions)


def _by_step(values: Sequence[float]) -> dict[str, float]:
    return {f"step_{step}": value for step, value in enumerate(values)}


def table(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """Rows like those of Table 6: IoU in % for each category and their mean, by inner step."""
    rows = [*summary["iou_by_category_and_step"].items(), ("mean", summary["iou_by_step"])]
    return [
        {"category": name, **_by_step([round(100 * v, 1) for v in values])} for name, values in rows
    ]
