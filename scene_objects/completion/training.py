"""Trains the completion model."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_pipelines import images
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.shapes.conversion import find_shapes
from run_harness.config import with_settings
from run_harness.storage.files import PathLike
from run_harness.training import devices, loop
from run_harness.training.monitor import Summary
from run_harness.training.trainable import Tensors
from scene_objects.completion import simulation
from scene_objects.completion.features import SIDE
from scene_objects.completion.model import CompletionModel
from scene_objects.completion.runs import RUNS

_VALIDATION_SEED = 2**32  # No run can have it.


def train(run: PathLike, init_from: PathLike | None = None, **settings: Any) -> None:
    """Trains in the folder `run`, or resumes. `settings` change any fields of the config."""
    config = with_settings(RUNS.starting_config(run, None, init_from), **settings)
    seed, meshes = config.training.seed, config.data.meshes
    artists = find_shapes(meshes, ShapeSettings()) if meshes else []
    numbers = tqdm(range(config.data.shapes), desc="Simulating captures", unit="shape", delay=2)
    grids = [grid for number in numbers for grid in simulation.examples(seed, number, artists)]
    count = max(config.training.validation_examples, 1)
    held_out = np.array([simulation.examples(_VALIDATION_SEED, n)[0] for n in range(count)])

    def initialize(model: CompletionModel) -> None:
        if init_from:
            model.set_weights(RUNS.load(init_from).get_weights())

    task = loop.Task(
        config=config,
        dataset={"records": "simulated", "checksum": f"{len(grids)} grids, {len(artists)} meshes"},
        create=functools.partial(CompletionModel, config.model),
        initialize=initialize,
        examples=functools.partial(_examples, grids, seed),
        validate=functools.partial(_validate, held_out),
    )
    loop.train(RUNS.folder(Path(run)), task, devices.strategy(config.training.gpus))


def _examples(grids: list[np.ndarray], seed: int, places: tf.data.Dataset) -> tf.data.Dataset:
    """Draws a grid, and one of the eight symmetries of its footprint.

    The grids stay in NumPy, as tf.data would make several copies of so large a tensor.
    """

    @tf.autograph.experimental.do_not_convert
    def example(_: tf.Tensor, ordinal: tf.Tensor) -> Tensors:
        key = tf.stack([tf.constant(seed, tf.int64), ordinal])
        draw = tf.random.stateless_uniform([], key, 0, 8 * len(grids), tf.int32)
        grid = tf.numpy_function(grids.__getitem__, [draw // 8], tf.int8, stateful=False)
        grid = tf.reverse(grid, tf.where([draw % 2 > 0, draw % 4 > 1])[:, 0])
        swap = draw % 8 // 4
        grid = tf.ensure_shape(tf.transpose(grid, [swap, 1 - swap, 2, 3]), grids[0].shape)
        return _batch(grid)

    return places.map(example)


def _batch(grids: Any) -> Tensors:
    values = tf.cast(grids, tf.float32) / 127
    return {"features": values[..., :-1], "distances": values[..., -1]}


def _validate(held_out: np.ndarray, model: CompletionModel) -> Summary:
    """The IoU of the carved hull, the initial estimate and the final one; and slices of each."""
    batch = _batch(held_out)
    estimates, true = model.estimates(batch["features"]), np.asarray(batch["distances"])
    grids = {"hull": batch["features"][..., 0], "initial": estimates[0], "final": estimates[-1]}
    scalars = {}
    for name, grid in grids.items():
        both, either = (f(np.asarray(grid) > 0, true > 0) for f in (np.logical_and, np.logical_or))
        scalars[f"iou/{name}"] = float(np.mean(both.sum((1, 2, 3)) / either.sum((1, 2, 3)).clip(1)))
    rows = [
        np.hstack(list(np.rot90(each[:8, SIDE // 2], axes=(1, 2))))
        for each in (*grids.values(), true)
    ]
    slices = images.to_bytes(0.5 + np.vstack(rows)[..., None].repeat(3, -1))
    return Summary(scalars, {"slices": slices}, ("iou/final",))
