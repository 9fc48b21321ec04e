"""What TensorBoard shows of a model while it trains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipelines import images, sheets
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.generators.endless import Example
from data_pipelines.geometry import frustum, mesh, surfaces
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.rendering.shading import Renderer
from run_harness.training.monitor import Mesh, Summary
from voxel_ige import evaluation, metrics
from voxel_ige.model import IGENet
from voxel_ige.world_grids import occupancy

_SHOWN_SHAPES = 3
_CLAY = (0.45, 0.62, 0.85)
_FINEST = 64
_SIDE = 112
_TURNS = {"from the camera": 0, "turned 90°": 90, "turned 180°": 180}


class _Shown(NamedTuple):
    """A view, its logits after each inner step, and its true world grid if that is known."""

    category: str
    picture: np.ndarray
    camera: Cameras
    estimates: Sequence[tf.Tensor]
    truth: np.ndarray | None = None


def on_records(source: ShapeRecords, count: int, model: IGENet) -> Summary:
    """Scores the first view of some shapes of a dataset."""
    resolution, tally = model.config.resolution, evaluation.Tally()
    shown: list[_Shown] = []
    count = min(count, max(2**28 // resolution**3, 1))
    indices = np.random.default_rng(0).permutation(len(source))[:count]
    shapes = (source.read(int(index), lambda _: [0], [resolution]) for index in indices)
    for shape, view, estimates in evaluation.predictions(model, shapes):
        tally.add(evaluation.score(shape, view, estimates, resolution))
        if len(shown) < _SHOWN_SHAPES:
            truth = shape.grids[resolution]
            shown.append(
                _Shown(shape.category, shape.images[0], shape.cameras[0], estimates, truth)
            )
    return _summary(tally.summary()["iou_by_step"], shown)


def on_examples(examples: Sequence[Example], model: IGENet) -> Summary:
    """Scores held-out examples of an endless recipe."""
    ious, errors, size = [], [], model.config.resolution
    shown: list[_Shown] = []
    at_once = evaluation.views_at_once(size)
    for start in range(0, len(examples), at_once):
        some = examples[start : start + at_once]
        pictures = np.stack([images.flatten(each.image) for each in some])
        seen, estimates = model.look(images.to_floats(pictures))
        truth = np.stack([each.occupancy for each in some])
        volumes = np.stack([frustum.volume_weights(each.camera.vectors(), size) for each in some])
        ious += np.transpose([metrics.iou(truth, each, volumes) for each in estimates]).tolist()
        if seen.angles is not None:
            errors += np.abs(seen.angles[:, 0] - [each.camera.elevation for each in some]).tolist()
        for row, each in enumerate(some[: _SHOWN_SHAPES - len(shown)]):
            steps = [logits[row] for logits in estimates]
            shown.append(_Shown(each.category, pictures[row], each.camera, steps))
    return _summary(np.mean(ious, 0).tolist(), shown, float(np.mean(errors)) if errors else None)


def _summary(
    ious: Sequence[float], shown: Sequence[_Shown], elevation_error: float | None = None
) -> Summary:
    scalars = {
        "iou": ious[-1],
        "elevation_error": elevation_error,
        **{f"iou_by_step/{step}": iou for step, iou in enumerate(ious)},
    }
    pictures, meshes = {}, {}
    for number, each in enumerate(shown):
        parts = {name: surfaces.extract(grid) for name, grid in _world_grids(each).items()}
        cameras = each.camera.turned(list(_TURNS.values()))
        renderers = [Renderer([part.painted(_CLAY)]) for part in parts.values()]
        rows = {
            name: [
                None if row else each.picture,
                *(images.flatten(one.picture(cameras[row], _SIDE)) for one in renderers),
            ]
            for row, name in enumerate(_TURNS)
        }
        pictures[f"shape_{number}"] = sheets.sheet(rows, ["input", *parts], each.category, _SIDE)
        # TensorBoard gives a mesh no title, so the steps stand in a row, from left to right.
        to_y_up = surfaces.to_z_up("y").T
        in_a_row = mesh.join(
            [part.mapped(to_y_up).moved([n, 0, 0]) for n, part in enumerate(parts.values())]
        )
        if len(in_a_row.faces):
            meshes[f"inner_steps/shape_{number}"] = Mesh(in_a_row.vertices, in_a_row.faces)
    moves = {"inner_loop/change_of_logits": shown[0].estimates[-1] - shown[0].estimates[0]}
    return Summary(scalars, pictures, ("iou",), moves, meshes)


def _world_grids(shown: _Shown) -> dict[str, np.ndarray]:
    size, camera = min(shown.estimates[0].shape[0], _FINEST), shown.camera.vectors()
    grids = {
        f"step {step}" if step else "initial estimate": occupancy(logits, camera, size).numpy()
        for step, logits in enumerate(shown.estimates)
    }
    if shown.truth is not None:
        stride = max(len(shown.truth) // _FINEST, 1)
        grids["truth"] = shown.truth[::stride, ::stride, ::stride]
    return grids
