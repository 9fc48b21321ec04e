"""Where a generated scene's objects and cameras go."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.cameras.pinhole import RING_DISTANCE, RING_ELEVATION, RING_FOV, Cameras
from data_pipelines.formats import meshes
from data_pipelines.generators import everyday, miniature
from data_pipelines.generators.categories import ASSEMBLY, MAKERS
from data_pipelines.generators.figurines import figurine
from data_pipelines.generators.settings import SCENE_COLORS, SceneSettings
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.solids import outline
from run_harness.errors import choose, require
from run_harness.storage import files

_SIZES = (0.7, 0.9)
_REACH = 3.0
_GAP = 0.075
_LINK = 0.7  # Half the side of a cube in a chain.

# Each object's factors and its solid, or None if the objects did not fit.
Arrangement = tuple[list[dict[str, Any]], list[Part]] | None


@dataclasses.dataclass(frozen=True)
class Layout:
    """Draws the cameras and so many objects, which stand on the ground or float in the dark.

    Those with no `renderer` of their own are path-traced in CLEVR's studio.
    """

    cameras: Callable[[SceneSettings, np.random.Generator], Cameras]
    arrange: Callable[[SceneSettings, int, np.random.Generator], Arrangement]
    ground: bool
    renderer: (
        Callable[[SceneSettings, list[Part], np.random.Generator], everyday.SceneRenderer] | None
    ) = None


def pool(settings: SceneSettings) -> dict[str, Part]:
    """The shapes to draw from, by name."""
    shapes = {name: figurine(name) for name in settings.shapes if name}
    if settings.meshes:
        folder = Path(settings.meshes)
        mesh_files = files.children(folder, meshes.SUFFIXES) if folder.is_dir() else []
        require(mesh_files, f"--meshes={folder} is not a folder with meshes in it.")
        shapes.update({path.name: figurine(path) for path in mesh_files})
    require(shapes, "There are no shapes to draw from. Give --shapes or --meshes.")
    return shapes


def check_shapes(settings: SceneSettings) -> None:
    """Refuses a shape that the layout does not know."""
    if settings.layout != "everyday":
        pool(settings)
        return
    require(settings.shapes and not settings.meshes, "This layout takes --shapes, not --meshes.")
    for name in settings.shapes:
        choose("category", name, dict.fromkeys([*MAKERS, ASSEMBLY]))


def _ring(settings: SceneSettings, random: np.random.Generator) -> Cameras:
    azimuth = random.uniform(0, 360, settings.views)
    tilt, zoom = settings.camera_jitter * random.uniform(-1, 1, (2, settings.views))
    return Cameras.orbit(azimuth, RING_ELEVATION + 8 * tilt, RING_DISTANCE + zoom, RING_FOV)


def _sphere(settings: SceneSettings, random: np.random.Generator) -> Cameras:
    azimuth, height = random.uniform([[0.0], [-0.95]], [[360.0], [0.95]], (2, settings.views))
    return Cameras.orbit(azimuth, np.degrees(np.arcsin(height)), RING_DISTANCE, RING_FOV)


def _solid(shape: Part, factors: dict[str, Any]) -> Part:
    color = np.divide(SCENE_COLORS[factors["color"]], 255)
    return shape.scaled(factors["size"]).turned("z", factors["rotation"]).painted(color)


def _tabletop(
    settings: SceneSettings, count: int, random: np.random.Generator, reach: float = _REACH
) -> Arrangement:
    shapes = pool(settings)
    names = [name for name in shapes for _ in range(settings.shapes.count(name) or 1)]
    objects: list[dict[str, Any]] = [
        {
            "shape": str(random.choice(names)),
            "color": str(random.choice(settings.colors)),
            "material": str(random.choice(["rubber", "metal"])),
            "size": float(random.choice(_SIZES)),
            "rotation": round(random.uniform(0, 360), 2),
        }
        for _ in range(count)
    ]
    drawn = [shapes[each["shape"]] for each in objects]
    if settings.deformed:
        drawn = [_deform(s, random) if random.random() < settings.deformed else s for s in drawn]
    parts = _place(objects, list(map(_solid, drawn, objects)), random, reach)
    return None if parts is None else (objects, parts)


def _close(settings: SceneSettings, count: int, random: np.random.Generator) -> Arrangement:
    """Near the middle, and all of rubber."""
    arranged = _tabletop(settings, count, random, reach=1.4)
    return arranged and ([{**each, "material": "rubber"} for each in arranged[0]], arranged[1])


def _everyday(settings: SceneSettings, count: int, random: np.random.Generator) -> Arrangement:
    """On a table somewhat below the origin, as people aim at the objects and not at the table."""
    objects: list[dict[str, Any]] = [
        {
            "shape": str(random.choice(settings.shapes)),
            "size": round(float(np.exp(random.uniform(np.log(0.5), np.log(1.3)))), 3),
            "rotation": round(random.uniform(0, 360), 2),
        }
        for _ in range(count)
    ]
    level = [0, 0, random.uniform(-1.5, 0)]
    parts = [
        everyday.shape(f["shape"], random).scaled(f["size"]).turned("z", f["rotation"]).moved(level)
        for f in objects
    ]
    placed = _place(objects, parts, random, reach=random.uniform(1.8, 2.8))
    return None if placed is None else (objects, placed)


def _deform(shape: Part, random: np.random.Generator) -> Part:
    """Up to twice as long and half as wide; now and then tilted, and above the ground."""
    shape = shape.scaled(np.exp(random.uniform([0.0, -0.7, -0.5], [0.75, 0.1, 0.4])))
    shape = shape.turned("y", random.choice([0, random.uniform(-50, 50)]))
    lift = random.choice([0, 0, random.uniform(0, 1.2)])
    return shape.moved([0, 0, lift - shape.vertices[:, 2].min()])


def _place(
    objects: list[dict[str, Any]], parts: list[Part], random: np.random.Generator, reach: float
) -> list[Part] | None:
    """Finds each object a free place and adds it to its factors, or gives up with None."""
    directions = outline(64)
    taken = np.empty((0, len(directions)))  # How far each footprint reaches in each direction.
    for factors, part in zip(objects, parts, strict=True):
        footprint = part.vertices[:, :2] @ directions.T
        places = random.uniform(-reach, reach, (200, 2)).round(4)
        gaps = (places @ directions.T + footprint.min(0))[:, None] - taken
        free = places[(gaps.max(-1) >= _GAP).all(-1)]
        if not len(free):
            return None
        factors["x"], factors["y"] = free[0].tolist()
        taken = np.vstack([taken, directions @ free[0] + footprint.max(0)])
    return [part.moved([f["x"], f["y"], 0]) for f, part in zip(objects, parts, strict=True)]


def _chain(settings: SceneSettings, count: int, random: np.random.Generator) -> Arrangement:
    """Cubes along a walk on a lattice that never meets itself. Each counts as an object."""
    cells, moves = [(0, 0, 0)], np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    while len(cells) < count:
        free = [cell for cell in map(tuple, moves + cells[-1]) if cell not in cells]
        if not free:
            return None
        cells.append(free[random.integers(len(free))])
    objects, parts = [], []
    for x, y, z in (2 * _LINK * (cells - np.mean(cells, 0))).round(4).tolist():
        color = str(random.choice(settings.colors))
        factors = {"shape": "cube", "color": color, "material": "rubber", "size": _LINK}
        objects.append({**factors, "rotation": 0.0, "x": x, "y": y, "z": z})
        parts.append(_solid(figurine("cube"), objects[-1]).moved([x, y, z - _LINK]))
    return objects, parts


LAYOUTS = {
    "tabletop": Layout(_ring, _tabletop, True),
    "chain": Layout(_sphere, _chain, False),
    "everyday": Layout(everyday.cameras, _everyday, True, everyday.in_a_room),
    "close": Layout(miniature.close_ring, _close, True, miniature.on_cloth),
    "pastel": Layout(miniature.close_ring, _close, True, miniature.on_pastel),
    "tetrominoes": Layout(miniature.overhead, miniature.tetrominoes, True, miniature.on_black),
}
