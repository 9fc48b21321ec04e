"""Small layouts, for training the published networks on a CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from data_pipelines.cameras.pinhole import RING_DISTANCE, Cameras
from data_pipelines.generators.everyday import SceneRenderer
from data_pipelines.generators.settings import SceneSettings
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.solids import extrude
from data_pipelines.rendering.tabletop import Room

_BOARD = 7  # Cells along a side of the picture.
_HEIGHT = 200.0  # Of the camera above the board.
_TETROMINOES = {
    "I": [(0, 0), (1, 0), (2, 0), (3, 0)],
    "O": [(0, 0), (1, 0), (0, 1), (1, 1)],
    "T": [(0, 0), (1, 0), (2, 0), (1, 1)],
    "L": [(0, 0), (1, 0), (2, 0), (2, 1)],
    "J": [(0, 0), (1, 0), (2, 0), (0, 1)],
    "S": [(0, 0), (1, 0), (1, 1), (2, 1)],
    "Z": [(0, 1), (1, 1), (1, 0), (2, 0)],
}
_INKS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "magenta": (1, 0, 1),
    "cyan": (0, 1, 1),
}


def close_ring(settings: SceneSettings, random: np.random.Generator) -> Cameras:
    return Cameras.orbit(random.uniform(0, 360, settings.views), 40, RING_DISTANCE, 30)


def overhead(settings: SceneSettings, random: np.random.Generator) -> Cameras:
    fov = np.degrees(2 * np.arctan(_BOARD / 2 / _HEIGHT))
    return Cameras.orbit(np.full(settings.views, -90), 90, _HEIGHT, fov)


def on_cloth(
    settings: SceneSettings, parts: Sequence[Part], random: np.random.Generator
) -> SceneRenderer:
    """An endless table of one dull colour, which differs from scene to scene."""
    return SceneRenderer(parts, _room(random.uniform(0.1, 0.6) + random.uniform(-0.1, 0.1, 3)))


def on_pastel(
    settings: SceneSettings, parts: Sequence[Part], random: np.random.Generator
) -> SceneRenderer:
    """A pale table in soft light, from which a dark object differs in every channel."""
    return SceneRenderer(parts, _room(random.uniform(0.55, 1.0, 3), lamp=0.2))


def on_black(
    settings: SceneSettings, parts: Sequence[Part], random: np.random.Generator
) -> SceneRenderer:
    return SceneRenderer(parts, _room(np.zeros(3)))


def _room(color: np.ndarray, lamp: float = 0.4) -> Room:
    plain, lamps = np.stack([color, np.zeros(3)]), np.array([[0.3, -0.2, 0.93]])
    return Room(np.zeros((1, 1)), plain, plain, np.inf, lamps, np.array([[lamp]]), 1 - lamp)


def tetrominoes(
    settings: SceneSettings, count: int, random: np.random.Generator
) -> tuple[list[dict[str, Any]], list[Part]] | None:
    """Pieces of four bevelled tiles, which may touch but do not overlap."""
    tile = extrude([(1, 1), (-1, 1), (-1, -1), (1, -1)], [0, 0.35], [0.5, 0.25])
    objects, parts, taken = [], [], np.empty((0, 2))
    for _ in range(count):
        shape, color = (str(random.choice(list(each))) for each in (_TETROMINOES, _INKS))
        turns = int(random.integers(4))
        cells = _TETROMINOES[shape] @ np.linalg.matrix_power([[0, 1], [-1, 0]], turns)
        cells = cells - (cells.min(0) + cells.max(0)) / 2
        room = (_BOARD - 1) / 2 - cells.max(0)
        places = random.uniform(-room, room, (100, 2)).round(4)
        gaps = np.abs((places[:, None] + cells)[:, :, None] - taken).max(-1)
        if not len(free := places[(gaps >= 1).all((1, 2))]):
            return None
        taken, (x, y) = np.r_[taken, cells + free[0]], free[0].tolist()
        objects.append({"shape": shape, "color": color, "rotation": 90.0 * turns, "x": x, "y": y})
        whole = mesh.join([tile.moved([*cell, 0]) for cell in taken[-4:]])
        parts.append(whole.painted(np.array(_INKS[color], float)))
    return objects, parts
