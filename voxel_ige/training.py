"""Trains IGE-Net."""

import contextlib
import dataclasses
import functools
import logging
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipelines import images
from data_pipelines.cameras import Cameras
from data_pipelines.generators.endless import Example
from data_pipelines.generators.photos import PhotoRecipe
from data_pipelines.generators.renderings import RenderingRecipe
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.geometry import frustum
from data_pipelines.records import manifest
from data_pipelines.records.endless_examples import EndlessExamples
from data_pipelines.records.shape_examples import ShapeExamples, find_pictures
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.shape import Shape
from data_pipelines.shape_conversion import find_shapes
from run_harness import devices, loop, run_folder
from run_harness.config import with_settings
from run_harness.errors import require
from run_harness.files import PathLike
from run_harness.monitor import Summary
from run_harness.update import Examples
from voxel_ige import evaluation, growth, metrics, runs, step_sheets
from voxel_ige.configs import ENDLESS, Config, DataConfig, ModelConfig
from voxel_ige.encoders import ENCODERS, weights
from voxel_ige.model import IGENet

_LOG = logging.getLogger(__name__)
_SURVEYED_SHAPES = 16


def train(
    data: PathLike,
    run: PathLike,
    preset: str | None = None,
    init_from: PathLike | None = None,
    encoder_weights: str | None = None,
    **settings: Any,
) -> IGENet:
    """Trains a model in the folder `run`, or resumes the one that is there, and returns it.

    >>> voxel_ige.train("data/shapes", "runs/first", "tiny", steps=2, resolution=8).origin.step
    2

    Args:
        data: A dataset of shapes, or "endless" for photos that are made while it trains.
        run: The run folder.
        preset: One of `PRESETS`. A new run defaults to "quick".
        init_from: A run, or "pretrained", to start from. It is grown or shrunk to `resolution`,
            which defaults to its own, or to the data's finest if that is coarser.
        encoder_weights: "imagenet", "none" or a file, for a run that starts from no other. The
            default is "imagenet" for an encoder that has such weights.
        **settings: Changes to any fields of the config, such as `minutes=10`.
    """
    elsewhere = run_training(data, run, preset, init_from, encoder_weights, **settings)
    return runs.RUNS.create(elsewhere) if elsewhere else runs.load(Path(run))


def run_training(
    data: PathLike,
    run: PathLike,
    preset: str | None = None,
    init_from: PathLike | None = None,
    encoder_weights: str | None = None,
    **settings: Any,
) -> ModelConfig | None:
    """`train` without loading the result. A machine that writes no run gets the model's config."""
    folder = run_folder.RunFolder(Path(run), runs.KIND)
    config = runs.resolve(run, preset, init_from, **settings)
    strategy = devices.strategy(config.training.gpus)

    with contextlib.ExitStack() as stack:
        if str(data) == ENDLESS and not manifest.is_dataset(Path(data)):
            lessons = _endless(config, stack)
        else:
            source = ShapeRecords(data, "train")
            if init_from and "resolution" not in settings and not folder.has_checkpoint():
                resolution = source.finest_up_to(config.model.resolution)
                config = runs.resolve(run, preset, init_from, resolution=resolution, **settings)
            # The style is that of endless data, so it must not keep this run from resuming.
            config = with_settings(config, style=DataConfig.style)
            lessons = _stored(config, source)

        def initialize(model: IGENet) -> None:
            if init_from:
                growth.start_from(model, runs.load(init_from), images.to_floats(lessons.pictures))
            else:
                weights.load(model.encoder, config.model.encoder, encoder_weights)
                if config.model.weight_decay:
                    weights.shrink_kernels(model.encoder)
                is_random = encoder_weights == "none" or not ENCODERS[config.model.encoder].imagenet
                if is_random and config.model.frozen_stages:
                    _LOG.warning("The frozen stages keep random weights. Set --frozen_stages=0.")

        task = loop.Task(
            config=config,
            dataset=lessons.description,
            create=functools.partial(IGENet, config.model),
            initialize=initialize,
            examples=lessons.examples,
            validate=lessons.validate,
        )
        loop.train(folder, task, strategy)
    return None if devices.is_chief(strategy) else config.model


class _Lessons(NamedTuple):
    """The training data: what identifies it, its examples, a few pictures, and its validation."""

    description: dict[str, Any]
    examples: Examples
    pictures: np.ndarray
    validate: Callable[[IGENet], Summary]


def _stored(config: Config, source: ShapeRecords) -> _Lessons:
    data, training = config.data, config.training
    require(not data.meshes and not data.prints, f"--meshes and --prints need --data={ENDLESS}.")
    source.require_resolution(config.model.resolution)
    backgrounds = find_pictures(data.backgrounds, "--backgrounds") if data.backgrounds else ()
    return _Lessons(
        describe(source),
        ShapeExamples(source, config.model.resolution, training.seed, data.augment, backgrounds),
        np.stack([images.flatten(shape.images[0]) for shape in _survey(source)]),
        functools.partial(_validate, _held_out(source.folder), training.validation_examples),
    )


def _endless(config: Config, stack: contextlib.ExitStack) -> _Lessons:
    data, training, resolution = config.data, config.training, config.model.resolution
    require(not data.backgrounds, f"--data={ENDLESS} makes cut-outs. Leave out --backgrounds.")
    artists = find_shapes(data.meshes, ShapeSettings()) if data.meshes else []
    prints = find_pictures(data.prints, "--prints") if data.prints else []
    recipe: PhotoRecipe | RenderingRecipe
    if data.style == "photos":
        recipe = PhotoRecipe(resolution, training.seed, artists=artists, pictures=prints)
    else:
        require(not prints, "--prints needs --style=photos.")
        recipe = RenderingRecipe(resolution, training.seed, artists=artists)
    # No seed that training can have gives these shapes.
    unseen = dataclasses.replace(recipe, seed=2**32, views=1, artists=())
    count = min(training.validation_examples, max(2**27 // resolution**3, 2))
    held_out = [unseen.examples(number)[0] for number in range(max(count, 2))]
    return _Lessons(
        {"records": ENDLESS, "checksum": f"{len(artists)} meshes", "cameras": recipe.CAMERAS},
        stack.enter_context(contextlib.closing(EndlessExamples(recipe))),
        np.stack([images.flatten(photo.image) for photo in held_out[:_SURVEYED_SHAPES]]),
        functools.partial(_validate_on_photos, held_out),
    )


def _validate_on_photos(photos: Sequence[Example], model: IGENet) -> Summary:
    ious, errors, pictures = [], [], {}
    size = model.config.resolution
    at_once = evaluation.views_at_once(size)
    for start in range(0, len(photos), at_once):
        some = photos[start : start + at_once]
        shown = np.stack([images.flatten(photo.image) for photo in some])
        seen, estimates = model.look(images.to_floats(shown))
        truth = np.stack([photo.occupancy for photo in some])
        volumes = np.stack([frustum.volume_weights(p.camera.vectors(), size) for p in some])
        ious += np.transpose([metrics.iou(truth, each, volumes) for each in estimates]).tolist()
        if seen.angles is not None:
            errors += np.abs(seen.angles[:, 0] - [p.camera.elevation for p in some]).tolist()
        for row, photo in enumerate(some[:3] if not start else ()):
            steps = [logits[row] for logits in estimates]
            sheet = step_sheets.steps_sheet(
                shown[row], steps, photo.camera, photo.category, side=112
            )
            pictures[f"shape_{row}"] = sheet
    by_step = np.mean(ious, 0).tolist()
    scalars = {
        "iou": by_step[-1],
        "elevation_error": float(np.mean(errors)) if errors else None,
        **{f"iou_by_step/{step}": iou for step, iou in enumerate(by_step)},
    }
    return Summary(scalars, pictures, headline=("iou",))


def _survey(source: ShapeRecords) -> list[Shape]:
    indices = np.unique(np.linspace(0, len(source) - 1, _SURVEYED_SHAPES).astype(int))
    return [source.read(int(index), lambda count: range(min(count, 24))) for index in indices]


def describe(source: ShapeRecords) -> dict[str, Any]:
    """What identifies some shapes, and the range of their cameras."""
    survey = _survey(source)
    vectors = np.concatenate([shape.cameras.vectors() for shape in survey])
    pictures = b"".join(shape.images[0].tobytes() for shape in survey)
    checksum = zlib.crc32(vectors.tobytes() + pictures)
    ranges = Cameras.from_vectors(vectors).ranges()
    return {"records": len(source), "checksum": f"{checksum:08x}", "cameras": ranges}


def _held_out(data: Path) -> ShapeRecords:
    """The validation shapes. The test split is never shown during training."""
    if manifest.read(data)["counts"]["validation"]:
        return ShapeRecords(data, "validation")
    _LOG.info("%s has no validation split, so training shapes stand in.", data)
    return ShapeRecords(data, "train")


def _validate(source: ShapeRecords, count: int, model: IGENet) -> Summary:
    resolution, tally = model.config.resolution, evaluation.Tally()
    pictures: dict[str, np.ndarray] = {}
    count = min(count, max(2**28 // resolution**3, 1))
    indices = np.random.default_rng(0).permutation(len(source))[:count]
    shapes = (source.read(int(index), lambda _: [0], [resolution]) for index in indices)
    for shape, view, estimates in evaluation.predictions(model, shapes):
        tally.add(evaluation.score(shape, view, estimates, resolution))
        if len(pictures) < 3:
            pictures[f"shape_{len(pictures)}"] = step_sheets.steps_sheet(
                shape.images[0],
                estimates,
                shape.cameras[0],
                shape.category,
                shape.grids[resolution],
                112,
            )
    summary = tally.summary()
    by_step = {f"iou_by_step/{step}": iou for step, iou in enumerate(summary["iou_by_step"])}
    return Summary({"iou": summary["iou"], **by_step}, pictures, headline=("iou",))
