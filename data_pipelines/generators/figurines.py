"""The shapes that stand in generated scenes."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.solids import ball, blob, lathe


def _cube() -> list[Part]:
    return [blob([-1] * 3, [1] * 3, squareness=24, sides=48)]


def _sphere() -> list[Part]:
    return [ball([0] * 3, 1, sides=48)]


def _cylinder() -> list[Part]:
    rim = [(0.9, -1), (0.97, -0.99), (1, -0.95), (1, -0.88)]
    return [lathe([*rim, *[(radius, -height) for radius, height in rim[::-1]]], sides=48)]


SHAPES: dict[str, Callable[[], list[Part]]] = {
    "cube": _cube,
    "sphere": _sphere,
    "cylinder": _cylinder,
}


def standing(parts: Sequence[Part]) -> Part:
    """Stands a shape on the ground at the origin, with the volume of its box that of a 2³ cube."""
    low, high = mesh.bounds(parts)
    extent = high - low
    scale = min(2 / max(np.prod(extent), 1e-12) ** (1 / 3), 3 / extent.max())
    return mesh.join(parts).moved(-(low + high) / 2 + [0, 0, extent[2] / 2]).scaled(scale)


@functools.cache
def figurine(name: str) -> Part:
    """Returns one of `SHAPES`, `standing`."""
    return standing(SHAPES[name]())
