"""The shapes that stand in generated scenes."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import trimesh

from data_pipelines.formats import meshes
from data_pipelines.generators.categories.blocks import pair
from data_pipelines.geometry import mesh, surfaces
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.solids import ball, blob, lathe, tube
from run_harness.errors import choose


def _cube() -> list[Part]:
    return [blob([-1] * 3, [1] * 3, squareness=24, sides=48)]


def _sphere() -> list[Part]:
    return [ball([0] * 3, 1, sides=48)]


def _cylinder() -> list[Part]:
    rim = [(0.9, -1), (0.97, -0.99), (1, -0.95), (1, -0.88)]
    return [lathe([*rim, *[(radius, -height) for radius, height in rim[::-1]]], sides=48)]


def _limb(path: Sequence[tuple[float, float, float]], radii: float | list[float]) -> Part:
    return tube(path, radii, sides=16, smooth=4)


def _mug() -> list[Part]:
    wall = lathe([(0.66, 0), (0.72, 0.06), (0.72, 1.7), (0.62, 1.7), (0.62, 0.15)], 40)
    handle = [(0.67, 0, 1.4), (1.1, 0, 1.35), (1.28, 0, 0.9), (1.05, 0, 0.45), (0.67, 0, 0.35)]
    return [wall, _limb(handle, 0.1)]


def _teapot() -> list[Part]:
    body = _limb([(0, 0, z) for z in (0, 0.15, 0.5, 1, 1.2, 1.3)], [0.6, 0.85, 1, 0.8, 0.55, 0.15])
    spout = _limb(
        [(0.8, 0, 0.45), (1.2, 0, 0.6), (1.35, 0, 1), (1.6, 0, 1.2)], [0.26, 0.18, 0.12, 0.09]
    )
    handle = [(-0.75, 0, 1.0), (-1.3, 0, 1.05), (-1.5, 0, 0.75), (-1.25, 0, 0.4), (-0.85, 0, 0.3)]
    return [body, spout, _limb(handle, 0.08), ball((0, 0, 1.4), 0.14)]


def _duck() -> list[Part]:
    return [
        ball((0, 0, 0.55), (1, 0.72, 0.55), 32),
        _limb([(-0.5, 0, 0.6), (-0.95, 0, 0.85), (-1.15, 0, 1.2)], [0.42, 0.25, 0.03]),
        ball((0.45, 0, 1.4), 0.48, 32),
        ball((0.95, 0, 1.32), (0.3, 0.24, 0.09)),
        *pair(ball((-0.1, 0.62, 0.68), (0.55, 0.17, 0.28)), ball((0.78, 0.24, 1.56), 0.08)),
    ]


def _owl() -> list[Part]:
    pairs = pair(
        ball((0.48, 0.27, 1.8), (0.12, 0.24, 0.24)),
        ball((0.59, 0.27, 1.8), 0.09),
        tube([(0, 0.38, 2), (0, 0.58, 2.5)], [0.2, 0.01]),
        ball((-0.12, 0.62, 0.85), (0.42, 0.2, 0.65)),
        ball((0.4, 0.25, 0.08), (0.28, 0.15, 0.08)),
    )
    beak = tube([(0.5, 0, 1.68), (0.72, 0, 1.48)], [0.12, 0.01])
    body = ball((0, 0, 0.85), (0.68, 0.7, 0.85), 32)
    head = ball((0, 0, 1.72), (0.58, 0.66, 0.5), 32)
    return [body, head, beak, *pairs]


def _horse() -> list[Part]:
    trunk = [(-0.95, 0, 1.35), (-0.7, 0, 1.33), (0, 0, 1.25), (0.55, 0, 1.3), (0.82, 0, 1.35)]
    shins = [0.22, 0.11, 0.075, 0.1]
    pairs = pair(
        _limb([(0.55, 0.18, 1.25), (0.58, 0.2, 0.65), (0.56, 0.2, 0.2), (0.6, 0.2, 0)], shins),
        _limb([(-0.62, 0.18, 1.3), (-0.8, 0.2, 0.65), (-0.78, 0.2, 0.2), (-0.74, 0.2, 0)], shins),
        tube([(0.98, 0.1, 2.15), (0.96, 0.13, 2.4)], [0.07, 0.01]),
    )
    return [
        _limb(trunk, [0.15, 0.38, 0.36, 0.38, 0.15]),
        _limb([(0.5, 0, 1.35), (0.8, 0, 1.8), (1, 0, 2.12)], [0.34, 0.22, 0.16]),
        _limb([(0.92, 0, 2.17), (1.15, 0, 2.02), (1.48, 0, 1.72)], [0.13, 0.19, 0.1]),
        _limb([(-0.9, 0, 1.5), (-1.2, 0, 1.3), (-1.25, 0, 0.6)], [0.06, 0.12, 0.03]),
        *pairs,
    ]


def _cup() -> list[Part]:
    outside = [(0.5, 0), (0.45, 0.08), (0.1, 0.2), (0.1, 0.6), (0.5, 0.85), (0.7, 1.3), (0.74, 1.9)]
    return [lathe([*outside, (0.68, 1.9), (0.62, 1.3), (0.4, 0.95)], 40)]


def _car() -> list[Part]:
    wheels = [tube([(x, 0.45, 0.32), (x, 0.72, 0.32)], 0.32, 20) for x in (-0.9, 0.9)]
    body = blob((-1.5, -0.66, 0.22), (1.5, 0.66, 0.85), squareness=6, sides=32)
    return [body, blob((-1, -0.58, 0.5), (0.55, 0.58, 1.35), 4, 32), *pair(*wheels)]


def _diamond() -> list[Part]:
    return [lathe([(0.01, 0), (1, 1.15), (0.6, 1.6)], sides=8)]


SHAPES: dict[str, Callable[[], list[Part]]] = {
    "cube": _cube,
    "sphere": _sphere,
    "cylinder": _cylinder,
    "mug": _mug,
    "teapot": _teapot,
    "duck": _duck,
    "owl": _owl,
    "horse": _horse,
    "cup": _cup,
    "car": _car,
    "diamond": _diamond,
}


def standing(parts: Sequence[Part]) -> Part:
    """Stands a shape on the ground at the origin, with the volume of its box that of a 2³ cube."""
    low, high = mesh.bounds(parts)
    extent = high - low
    scale = min(2 / max(np.prod(extent), 1e-12) ** (1 / 3), 3 / extent.max())
    return mesh.join(parts).moved(-(low + high) / 2 + [0, 0, extent[2] / 2]).scaled(scale)


@functools.cache
def figurine(name: str | Path) -> Part:
    """Returns one of `SHAPES`, or the mesh in a file with y up, `standing`."""
    if isinstance(name, Path):
        whole = mesh.join(meshes.read(name))
        welded = trimesh.Trimesh(whole.vertices, whole.faces)  # An STL's faces share no vertices.
        return standing([Part(welded.vertices, welded.faces).mapped(surfaces.to_z_up("y"))])
    return standing(choose("shape", name, SHAPES)())
