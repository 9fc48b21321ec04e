"""Trains IGE-Net."""

import functools
import logging
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.cameras import Cameras
from data_pipelines.records import manifest
from data_pipelines.records.shape_examples import ShapeExamples, find_backgrounds
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.shape import Shape
from run_harness import devices, loop, run_folder
from run_harness.files import PathLike
from run_harness.monitor import Summary
from voxel_ige import evaluation, figures, growth, runs
from voxel_ige.encoders import weights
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

    Args:
        data: A dataset of shapes.
        run: The run folder.
        preset: One of `PRESETS`. A new run defaults to "quick".
        init_from: A run, or "pretrained", to start from. It is grown or shrunk to `resolution`,
            which defaults to its own, or to the data's finest if that is coarser.
        encoder_weights: "imagenet", "none" or a file, for a run that starts from no other. The
            default is "imagenet" for an encoder that has such weights.
        **settings: Changes to any fields of the config, such as `minutes=10`.
    """
    folder = run_folder.RunFolder(Path(run), runs.KIND)
    config = runs.resolve(run, preset, init_from, **settings)
    strategy = devices.strategy(config.training.gpus)

    source = ShapeRecords(data, "train")
    if init_from and "resolution" not in settings and not folder.has_checkpoint():
        resolution = source.finest_up_to(config.model.resolution)
        config = runs.resolve(run, preset, init_from, resolution=resolution, **settings)
    source.require_resolution(config.model.resolution)
    indices = np.unique(np.linspace(0, len(source) - 1, _SURVEYED_SHAPES).astype(int))
    survey = [source.read(int(index), lambda count: range(min(count, 24))) for index in indices]
    backgrounds = find_backgrounds(config.data.backgrounds) if config.data.backgrounds else ()

    def initialize(model: IGENet) -> None:
        if init_from:
            pictures = np.stack([images.flatten(shape.images[0]) for shape in survey])
            growth.start_from(model, runs.load(init_from), images.to_floats(pictures))
        else:
            weights.load(model.encoder, config.model.encoder, encoder_weights)

    task = loop.Task(
        config=config,
        dataset=_describe(source, survey),
        create=functools.partial(IGENet, config.model),
        initialize=initialize,
        examples=ShapeExamples(
            source, config.model.resolution, config.training.seed, config.data.augment, backgrounds
        ),
        validate=functools.partial(
            _validate, _held_out(Path(data)), config.training.validation_examples
        ),
    )
    loop.train(folder, task, strategy)
    return runs.load(folder.path) if devices.is_chief(strategy) else IGENet(config.model)


def _describe(source: ShapeRecords, survey: list[Shape]) -> dict[str, Any]:
    vectors = np.concatenate([shape.cameras.vectors() for shape in survey])
    checksum = zlib.crc32(
        vectors.tobytes() + b"".join(shape.images[0].tobytes() for shape in survey)
    )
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
            pictures[f"shape_{len(pictures)}"] = figures.steps_sheet(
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
