"""Several views of one object: a single world grid descends the sum of their energies."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_pipelines import images
from data_pipelines.geometry.fields import EMPTY, Field, Frustum
from voxel_ige.model import IGENet
from voxel_ige.photo import outlines
from voxel_ige.photo.posed_views import AimedView


def fuse(
    model: IGENet, views: Sequence[AimedView], lattice: Field, held: np.ndarray | None = None
) -> list[Field]:
    """Returns the initial estimate on a lattice, and the field after each inner step.

    The initial estimate is the mean of the views' own. The inner loop is the model's, on the sum of
    the energies divided by their number, so that the rate which it has learned still fits.
    `held` has a logit for each cell that is known and must not move, and NaN for the others.
    """
    size = model.config.resolution
    seen = [model.look(images.to_floats(view.framed.shown)[None])[0] for view in views]

    is_free = np.True_ if held is None else np.isnan(held)

    def mean(grids: Sequence[tf.Tensor], outside: float) -> np.ndarray:
        each = zip(views, grids, strict=True)
        total = sum(view.frustum.onto(lattice, grid[0], outside).values for view, grid in each)
        return np.asarray(total / len(views))

    def gradient(logits: tf.Tensor) -> np.ndarray:
        field = lattice.holding(np.asarray(logits))
        slopes = [
            model.energy_gradient(one.features, view.frustum.sample(field, size)[None]).numpy()
            for view, one in zip(views, seen, strict=True)
        ]
        return mean(slopes, 0.0) * is_free

    start = mean([np.maximum(one.logits, 2 * EMPTY) for one in seen], 2 * EMPTY)
    start = start if held is None else np.where(is_free, start, held).astype(np.float32)
    steps = (
        model.inner_loop.follow(gradient, tf.constant(start)) if model.config.num_steps else [start]
    )
    return [lattice.holding(np.asarray(logits)) for logits in steps]


def within_outlines(field: Field, views: Sequence[AimedView], resolution: int) -> Field:
    """Empties whatever a view shows to be background, and fills each outline.

    One view that is wrongly sure can empty a part. Each ray through a mask that then meets nothing
    is raised round its likeliest cells, among those that no other outline forbids.
    """
    insides = [outlines.distances(view.framed.detailed[..., 3], resolution) for view in views]
    allowed = np.full_like(field.values, np.inf)
    for view, inside in zip(views, insides, strict=True):
        # An outline holds at every depth, and not only within the view's own grid.
        unbounded = Frustum(view.frustum.camera, 0.0, 1e3 * view.frustum.far)
        allowed = np.minimum(allowed, unbounded.onto(field, outlines.ceiling(inside)).values)
    for view, inside in zip(views, insides, strict=True):
        column, room = (
            view.frustum.sample(field.holding(each), resolution) for each in (field.values, allowed)
        )
        column = np.where(room > 0, column, 2 * EMPTY)
        peaks = column.max(-1, keepdims=True)
        lacking = np.clip(1 - peaks, 0, 6) * (inside[..., None] > -0.3) * (peaks > 2 * EMPTY)
        raised = view.frustum.onto(field, lacking * np.exp((column - peaks) / 3), 0.0)
        field = field.holding(field.values + raised.values)
    return field.holding(np.minimum(field.values, allowed))
