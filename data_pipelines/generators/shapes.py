"""Generates a dataset of shapes."""

import functools
from typing import Any

import numpy as np

from data_pipelines.generators.categories import ASSEMBLY, MAKERS, draw_shape
from data_pipelines.generators.settings import GENERATED_SHAPES, ShapeSettings
from data_pipelines.records import builder, manifest, shapes as shape_records
from data_pipelines.records.tfrecords import Features
from data_pipelines.shapes.making import dataset_plan, rendered
from data_pipelines.shapes.shape import CATEGORIES, Shape
from run_harness.errors import choose
from run_harness.storage.files import PathLike


def generate_shapes(
    out: PathLike, settings: ShapeSettings, job: builder.Job | None = None
) -> dict[str, Any] | None:
    """Generates a dataset in the 13 categories, and returns its manifest. See `builder.build`."""
    for category in settings.categories:
        choose("category", category, MAKERS)
    asked = {split: count for split, count in settings.counts().items() if count is not None}
    items = {split: range(count) for split, count in (GENERATED_SHAPES | asked).items()}
    make = functools.partial(_generated_record, settings)
    return builder.build(out, dataset_plan(settings), items, make, job)


def generate_shape(settings: ShapeSettings, split: str, index: int) -> Shape:
    """Makes one shape, which depends only on the settings and its place in the dataset."""
    random = np.random.default_rng([settings.seed, manifest.SPLITS.index(split), index])
    categories = settings.categories or CATEGORIES
    category = categories[index % len(categories)]
    if split == "train" and settings.assemblies and random.random() < settings.assemblies:
        category = ASSEMBLY
    return rendered(f"{split}-{index:06}", category, draw_shape(category, random), settings, random)


def _generated_record(settings: ShapeSettings, split: str, index: int) -> Features:
    return shape_records.to_features(generate_shape(settings, split, index))
