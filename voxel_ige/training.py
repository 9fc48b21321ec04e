"""Trains IGE-Net."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipelines import images
from data_pipelines.generators.photos import PhotoRecipe
from data_pipelines.generators.renderings import RenderingRecipe
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.records import manifest
from data_pipelines.records.endless_examples import EndlessExamples
from data_pipelines.records.shape_examples import ShapeExamples, find_pictures
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.shapes.conversion import find_shapes
from run_harness.config import with_settings
from run_harness.errors import require
from run_harness.storage import run_folder
from run_harness.storage.files import PathLike
from run_harness.training import devices, loop
from run_harness.training.monitor import Summary
from run_harness.training.update import Examples
from voxel_ige import growth, runs, validation
from voxel_ige.configs import ENDLESS, Config, DataConfig, ModelConfig
from voxel_ige.model import IGENet
from voxel_ige.networks.encoders import ENCODERS, weights

_LOG = logging.getLogger(__name__)
_SURVEYED_SHAPES = 16


def train(
    data: PathLike,
    run: PathLike,
    preset: str | None = None,
    init_from: PathLike | None = None,
    encoder_weights: str | None = None,
    model: IGENet | type[IGENet] | None = None,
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
        model: Your own subclass, which is made and started as the usual class is; or an instance,
            which keeps its settings and weights and is trained in place.
        **settings: Changes to any fields of the config, such as `minutes=10`.
    """
    elsewhere = run_training(data, run, preset, init_from, encoder_weights, model, **settings)
    return runs.RUNS.trained(run, model, elsewhere)


def run_training(
    data: PathLike,
    run: PathLike,
    preset: str | None = None,
    init_from: PathLike | None = None,
    encoder_weights: str | None = None,
    model: IGENet | type[IGENet] | None = None,
    **settings: Any,
) -> ModelConfig | None:
    """`train` without loading the result. A machine that writes no run gets the model's config."""
    folder = run_folder.RunFolder(Path(run), runs.KIND)
    if isinstance(model, IGENet):  # A published preset's rate and batch follow the resolution.
        settings = {"resolution": model.config.resolution, **settings}
    config = runs.resolve(run, preset, init_from, **settings)
    config = runs.RUNS.with_model(config, model, settings, init_from)
    strategy = devices.strategy(config.training.gpus)

    with contextlib.ExitStack() as stack:
        if is_endless(data):
            training_data = _endless(config, stack)
        else:
            source = ShapeRecords(data, "train")
            if init_from and "resolution" not in settings and not folder.has_checkpoint():
                resolution = source.finest_up_to(config.model.resolution)
                config = runs.resolve(run, preset, init_from, resolution=resolution, **settings)
            # The style is that of endless data, so it must not keep this run from resuming.
            config = with_settings(config, style=DataConfig.style)
            training_data = _stored(config, source)

        def initialize(new: IGENet) -> None:
            if init_from:
                parent = runs.load(init_from, model if runs.RUNS.is_subclassed(init_from) else None)
                child = new if type(new) is type(parent) else IGENet(new.config)
                growth.start_from(child, parent, images.to_floats(training_data.pictures))
                new.copy_networks(child)
            elif new is not model or encoder_weights:
                _load_encoder(new, encoder_weights)
            elif ENCODERS[new.config.encoder].imagenet and not new.origin.step:
                _LOG.warning('The encoder keeps its weights. See encoder_weights="imagenet".')

        create, model_class = runs.RUNS.training_model(config.model, model)
        task = loop.Task(
            config=config,
            dataset=training_data.description,
            create=create,
            model_class=model_class,
            initialize=initialize,
            examples=training_data.examples,
            validate=training_data.validate,
        )
        loop.train(folder, task, strategy)
    return None if devices.is_chief(strategy) else config.model


def _load_encoder(model: IGENet, source: str | None) -> None:
    config = model.config
    weights.load(model.encoder, config.encoder, source)
    if config.weight_decay:
        weights.shrink_kernels(model.encoder)
    if config.frozen_stages and (source == "none" or not ENCODERS[config.encoder].imagenet):
        _LOG.warning("The frozen stages keep random weights. Set --frozen_stages=0.")


class _TrainingData(NamedTuple):
    """The training data: what identifies it, its examples, a few pictures, and its validation."""

    description: dict[str, Any]
    examples: Examples
    pictures: np.ndarray
    validate: Callable[[IGENet], Summary]


def _stored(config: Config, source: ShapeRecords) -> _TrainingData:
    data, training = config.data, config.training
    require(not data.meshes and not data.prints, f"--meshes and --prints need --data={ENDLESS}.")
    source.require_resolution(config.model.resolution)
    backgrounds = find_pictures(data.backgrounds, "--backgrounds") if data.backgrounds else ()
    return _TrainingData(
        source.description(),
        ShapeExamples(source, config.model.resolution, training.seed, data.augment, backgrounds),
        np.stack([images.flatten(shape.images[0]) for shape in source.survey]),
        functools.partial(
            validation.on_records, _held_out(source.folder), training.validation_examples
        ),
    )


def is_endless(data: PathLike) -> bool:
    """Whether examples are to be generated. A dataset that has that name comes first."""
    return str(data) == ENDLESS and not manifest.is_dataset(Path(data))


def _endless(config: Config, stack: contextlib.ExitStack) -> _TrainingData:
    data, training, resolution = config.data, config.training, config.model.resolution
    require(not data.backgrounds, f"--data={ENDLESS} makes cut-outs. Leave out --backgrounds.")
    artists = find_shapes(data.meshes, ShapeSettings()) if data.meshes else []
    prints = find_pictures(data.prints, "--prints") if data.prints else []
    recipe: PhotoRecipe | RenderingRecipe
    if data.style == "photos":
        size = config.model.picture_size
        recipe = PhotoRecipe(resolution, training.seed, artists=artists, pictures=prints, size=size)
    else:
        require(not prints, "--prints needs --style=photos.")
        recipe = RenderingRecipe(resolution, training.seed, artists=artists)
    # No seed that training can have gives these shapes.
    unseen = dataclasses.replace(recipe, seed=2**32, views=1, artists=())
    count = min(training.validation_examples, max(2**27 // resolution**3, 2))
    held_out = [unseen.examples(number)[0] for number in range(max(count, 2))]
    return _TrainingData(
        {"records": ENDLESS, "checksum": f"{len(artists)} meshes", "cameras": recipe.CAMERAS},
        stack.enter_context(contextlib.closing(EndlessExamples(recipe))),
        np.stack([images.flatten(photo.image) for photo in held_out[:_SURVEYED_SHAPES]]),
        functools.partial(validation.on_examples, held_out),
    )


def _held_out(data: Path) -> ShapeRecords:
    """The validation shapes. The test split is never shown during training."""
    if manifest.read(data)["counts"]["validation"]:
        return ShapeRecords(data, "validation")
    _LOG.info("%s has no validation split, so training shapes stand in.", data)
    return ShapeRecords(data, "train")
