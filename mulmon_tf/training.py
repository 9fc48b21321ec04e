"""Trains MulMON."""

import dataclasses
import functools
import logging
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.cameras import viewpoints
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.records.scene_examples import SceneExamples
from data_pipelines.scenes import mixtures
from data_pipelines.scenes.scene import Scene, SceneSource
from data_pipelines.scenes.sources import SceneCollection, find_scenes
from mulmon_tf import evaluation, runs
from mulmon_tf.configs import Config
from mulmon_tf.model_configs import ModelConfig, QuickConfig
from mulmon_tf.observer import Observer
from mulmon_tf.reports import figures
from mulmon_tf.scene_model import SceneModel
from run_harness.config import with_settings
from run_harness.errors import UserError, require
from run_harness.storage import checkpoints, files, run_folder
from run_harness.storage.files import PathLike
from run_harness.training import devices, loop
from run_harness.training.monitor import Summary

_LOG = logging.getLogger(__name__)
_SURVEYED_SCENES = 32
_MOST_QUERIES = 20  # GQN's mazes have 300 views.


def train(
    data: PathLike | Sequence[PathLike],
    run: PathLike,
    preset: str | None = None,
    init_from: PathLike | None = None,
    model: SceneModel | type[SceneModel] | None = None,
    **settings: Any,
) -> SceneModel:
    """Trains a model in the folder `run`, or resumes the one that is there, and returns it.

    >>> mulmon_tf.train("data/cle-mv", "runs/first", "tiny", steps=2).origin.step
    2

    Args:
        data: Any source of scenes that `data_pipelines.open_scenes` knows, or several to mix.
        run: The run folder.
        preset: One of `PRESETS`. A new run defaults to "quick".
        init_from: A run, or "pretrained", whose model and weights to start from.
        model: Your own subclass, which is made and started as the usual class is; or an instance,
            which keeps its settings and weights and is trained in place.
        **settings: Changes to any fields of the config, such as `minutes=10`.
    """
    elsewhere = run_training(data, run, preset, init_from, model, **settings)
    return runs.RUNS.trained(run, model, elsewhere)


def run_training(
    data: PathLike | Sequence[PathLike],
    run: PathLike,
    preset: str | None = None,
    init_from: PathLike | None = None,
    model: SceneModel | type[SceneModel] | None = None,
    **settings: Any,
) -> ModelConfig | None:
    """`train` without loading the result. A machine that writes no run gets the model's config."""
    folder = run_folder.RunFolder(Path(run), runs.KIND)
    config = runs.resolve(run, preset, init_from, **settings)
    config = runs.RUNS.with_model(config, model, settings, init_from)
    strategy = devices.strategy(config.training.gpus)

    paths = [data] if isinstance(data, str | os.PathLike) else data
    collection = mixtures.mixed([find_scenes(path) for path in paths])
    source = _training_scenes(collection, config)
    survey = _survey(source)
    if init_from and "scene_radius" not in settings and not folder.has_checkpoint():
        config = with_settings(config, scene_radius=0.0)  # The new data may have another scale.
    fitted = _fit_to_data(config.model, survey, source.stored_encoding)
    if isinstance(model, SceneModel):
        require(
            model.config.viewpoint_encoding != "auto",
            f"Give the model's config a viewpoint_encoding, such as '{fitted.viewpoint_encoding}'.",
        )
    else:
        config = dataclasses.replace(config, model=fitted)
    num_views = min(map(len, survey))
    held_out = _held_out(collection, config)

    def initialize(new: SceneModel) -> None:
        color = np.median([np.median(scene.images, (0, 1, 2)) / 255 for scene in survey], 0)
        vectors = [scene.encoded_viewpoints(fitted.viewpoint_encoding) for scene in survey]
        if init_from:
            is_alike = not model_class or runs.RUNS.is_subclassed(init_from)
            child = new if is_alike else runs.create(new.config)
            _start_from(child, runs.folder(init_from))
            new.copy_networks(child)
        elif new is not model:
            new.start_afresh(color, np.concatenate(vectors))
        new.prepare_for(color, vectors[0][0])

    create, model_class = runs.RUNS.training_model(config.model, model)
    task = loop.Task(
        config=config,
        dataset=_describe(source, survey, fitted.viewpoint_encoding),
        create=create,
        model_class=model_class,
        initialize=initialize,
        examples=_examples(source, config, num_views),
        validate=functools.partial(_validate, held_out, min(5, max(num_views // 2, 1))),
    )
    loop.train(folder, task, strategy)
    return None if devices.is_chief(strategy) else config.model


def trained_on(run: run_folder.RunFolder, collection: SceneCollection) -> bool:
    """Whether a run was trained on a collection's training scenes, going by a sample of both."""
    source = _training_scenes(collection, run.read_config(Config))
    description, stored = _describe(source, _survey(source), "none"), run.description()["dataset"]
    shared = set(description["pictures"]) & set(stored.get("pictures", ()))
    return bool(shared) or run.was_trained_on(description)


def _training_scenes(collection: SceneCollection, config: Config) -> SceneSource:
    data = config.data
    seed = config.training.seed if data.sample_scenes else None
    return collection.open("train", data.max_scenes, data.max_views, seed)


def _start_from(model: SceneModel, parent: run_folder.RunFolder) -> None:
    """Loads a parent's weights. If they do not fit, a changed setting is the likely cause."""
    changes = files.differences(vars(parent.read_config(Config).model), vars(model.config))
    changes = [change for change in changes if "scene_radius" not in change]
    try:
        parent.restore(model)
    except UserError as error:
        if not changes or not parent.has_checkpoint() or isinstance(error, checkpoints.Damaged):
            raise
        raise UserError(
            f"The weights in --init_from do not fit this model: {'; '.join(changes)}. Undo that."
        ) from error


def _examples(source: SceneSource, config: Config, num_views: int) -> SceneExamples:
    """The training examples, from scenes that have `num_views` views."""
    model = config.model
    num_views = num_views if model.record.relates_views else 1
    require(
        model.min_observed <= num_views,
        f"--min_observed={model.min_observed}, but some scenes have only {num_views} views.",
    )
    most = max(min(model.max_observed, num_views - 1), model.min_observed)
    return SceneExamples(
        source,
        model.viewpoint_encoding,
        model.image_size,
        num_views=min(num_views, most + (model.max_queries or _MOST_QUERIES)),
        num_observed=(model.min_observed, most),
        seed=config.training.seed,
        exposure_jitter=config.data.exposure_jitter,
    )


def _survey(source: SceneSource) -> list[Scene]:
    """Scenes from all over the source. Only the first keeps pictures of its own size."""
    indices = np.unique(np.linspace(0, len(source) - 1, _SURVEYED_SCENES).astype(int))
    return [source.read(int(i), size=8 if i else None, pictures_only=True) for i in indices]


def _cameras(survey: list[Scene]) -> Cameras | None:
    known = [scene.cameras for scene in survey if scene.cameras is not None]
    return Cameras.joined(known) if known else None


def _fit_to_data(config: ModelConfig, survey: list[Scene], stored: str) -> ModelConfig:
    """Fills in the fields that were left to the data."""
    cameras, encoding = _cameras(survey), config.viewpoint_encoding
    if encoding == "auto":
        if not config.record.relates_views:
            encoding = "none"
        elif cameras is None:
            encoding = stored
        else:
            on_a_ring, anywhere = config.record.encodings
            encoding = on_a_ring if viewpoints.on_one_ring(cameras) else anywhere
    size = survey[0].encoded_viewpoints(encoding).shape[-1]
    require(
        config.viewpoint_size in (0, size),
        f"The data has viewpoints of {size} numbers, and the model takes {config.viewpoint_size}.",
    )
    radius = 0.0 if cameras is None else np.median(cameras.distance / cameras.intrinsics[:, 0]) / 2
    if isinstance(config, QuickConfig) and not config.scene_radius:
        config = dataclasses.replace(config, scene_radius=round(float(radius), 4) or float(radius))
    image_size = config.image_size or survey[0].images.shape[1]
    return dataclasses.replace(
        config, image_size=image_size, viewpoint_encoding=encoding, viewpoint_size=size
    )


def _describe(source: SceneSource, survey: list[Scene], encoding: str) -> dict[str, Any]:
    cameras = None if encoding == "none" else _cameras(survey)
    checksum = zlib.crc32(survey[0].images.tobytes())
    for scene in survey:
        poses = scene.viewpoints if scene.cameras is None else scene.cameras.vectors()
        checksum = zlib.crc32(np.asarray(poses).tobytes(), checksum)
    return {
        "records": len(source),
        "checksum": f"{checksum:08x}",
        "pictures": [zlib.crc32(scene.resized(8).images.tobytes()) for scene in survey],
        "cameras": None if cameras is None else cameras.ranges(),
        "viewpoints": survey[0].encoded_viewpoints(encoding)[:4].astype(float).round(4).tolist(),
    }


def _held_out(collection: SceneCollection, config: Config) -> SceneSource:
    """The validation scenes. The test split is never shown during training."""
    split = "validation" if "validation" in collection.openers else "train"
    if split == "train":
        _LOG.info("%s has no validation split, so training scenes stand in.", collection.path)
    return collection.open(split, config.training.validation_examples or 1, config.data.max_views)


def _validate(source: SceneSource, observed: int, model: SceneModel) -> Summary:
    blank, all_scores, pictures, beliefs = Observer(model, smooth=False), [], {}, []
    for index in range(len(source)):
        scene = source.read(index, lambda count: range(min(count, 10)), model.config.image_size)
        views = evaluation.choose_views(scene, min(observed, len(scene)), [0, index])
        outcome = evaluation.predict_scene(blank.for_scene(index), scene, views, index == 0)
        beliefs.append(outcome.observer)
        all_scores.append(outcome.scores())
        if index < 3:
            pictures[f"scene_{index}"] = figures.scene_sheet(outcome, side=64)
    means = evaluation.average(all_scores)
    scalars = {f"{group}/{name}": value for group in means for name, value in means[group].items()}
    histograms = {
        f"posterior/{name}": np.ravel([getattr(each, name) for each in beliefs])
        for name in ("mean", "stddev")
    }
    return Summary(scalars, pictures, ("observed/miou", "novel/rmse"), histograms)
