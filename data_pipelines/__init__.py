"""Cameras, renderers, the voxelizer, outside formats, and the datasets of both models."""

import lazy_loader

from data_pipelines.namespace import moved

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
moved(
    __name__,
    {"generators.categories.dice": "generators.categories.choices generators.categories.blocks"},
    Dice="Choices",
)
