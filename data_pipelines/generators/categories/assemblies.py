"""Shapes of no category, which teach a model to read a picture and not only to recognise it."""

import numpy as np

from data_pipelines.generators.categories.blocks import pair, rod, spun, support
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import mesh, solids
from data_pipelines.geometry.mesh import Part


def assembly(dice: Choices) -> list[Part]:
    """A body of any proportions, and up to five smaller pieces that each touch an earlier one."""
    size = np.array([dice.scale(0.25, 1) for _ in range(3)])
    if dice.chance(0.3):
        size[dice.count(0, 2)] *= dice.scale(0.08, 0.5)
    pieces = [_piece(dice, size, dice.main)]
    for _ in range(dice.pick(0, 1, 1, 2, 2, 3, 5)):
        low, high = mesh.bounds(dice.pick(pieces[0], *pieces))
        pieces.append(_attached(dice, low, high))
    parts = [part for piece in pieces for part in piece]
    if dice.chance(0.15):
        legs = dice(0.1, 0.8)
        below = support(dice, size[0] / 2, size[1] / 2, legs)
        parts += [part.moved([0, 0, -size[2] / 2 - legs]) for part in below]
    return parts


def _attached(dice: Choices, low: np.ndarray, high: np.ndarray) -> list[Part]:
    """A piece on the top or a side of a box: centred, flush with an edge, or anywhere."""
    axis, span = dice.pick(0, 1, 2, 2), high - low
    size = np.array([dice.pick(each, each * dice(0.1, 1), dice.scale(0.05, 0.6)) for each in span])
    size[axis] = dice.scale(0.03, 0.7)
    shares = np.array([dice.pick(0, 0, -1, 1, dice(-1, 1)) for _ in range(3)])
    centre = (low + high) / 2 + shares * (span - size) / 2
    side = 1 if axis == 2 else dice.pick(-1, 1)
    centre[axis] = (low + high)[axis] / 2 + side * (span[axis] / 2 + size[axis] * dice(0.1, 0.5))
    color = dice.pick(dice.main, dice.second, dice.trim, dice.dark)
    parts = [part.moved(centre) for part in _piece(dice, size, color)]
    return pair(*parts) if dice.chance(0.5) else parts


def _piece(dice: Choices, size: np.ndarray, color: np.ndarray) -> list[Part]:
    """One primitive, centred on the origin, that fills a box of this size."""
    make = dice.pick(*[_block] * 5, _tapered, _tapered, _turned, _turned, _cushion, _walls, _sprays)
    parts = make(dice, color)
    if dice.chance(0.25):
        axis = dice.pick("x", "y")
        parts = [part.turned(axis, 90) for part in parts]
    low, high = mesh.bounds(parts)
    return [part.moved(-(low + high) / 2).scaled(size / (high - low)) for part in parts]


def _block(dice: Choices, color: np.ndarray) -> list[Part]:
    section = dice.pick(solids.outline(4), solids.outline(4), solids.outline(16, dice(3, 8)))
    return [solids.extrude(section, [0, 1]).painted(color)]


def _tapered(dice: Choices, color: np.ndarray) -> list[Part]:
    section = solids.outline(dice.pick(3, 4, 4, 4, 6, 8)) + np.array([dice.pick(0, 1), 0])
    narrow = [dice.pick(1, dice(0.05, 0.9)), dice.pick(1, dice(0.3, 0.9))]
    scales = [(1, 1), (1, 1), narrow][:: dice.pick(1, 1, -1)]
    return [solids.extrude(section, [0, dice(0.05, 0.95), 1], scales).painted(color)]


def _turned(dice: Choices, color: np.ndarray) -> list[Part]:
    count = dice.pick(2, 2, 3, 5)
    profile = [(dice.pick(1, dice(0.2, 1)), height) for height in np.linspace(0, 1, count)]
    return [spun(profile, color, dice.pick(6, 8, 12, 20))]


def _cushion(dice: Choices, color: np.ndarray) -> list[Part]:
    return [solids.blob([0, 0, 0], [1, 1, 1], dice.scale(2, 6), dice.pick(8, 16)).painted(color)]


def _walls(dice: Choices, color: np.ndarray) -> list[Part]:
    """Some sides of a box: a tray, a frame, an arch or a corner."""
    thick = dice.scale(0.03, 0.25)
    sides = [(0, 0), (1, 0), (0, 1), (1, 1)][: dice.pick(2, 3, 4, 4, 4)]
    parts = []
    for axis, end in sides + [(2, 0)] * dice.chance(0.6):
        low, high = np.zeros(3), np.ones(3)
        low[axis], high[axis] = end * (1 - thick), end * (1 - thick) + thick
        parts.append(solids.box(low, high).painted(color))
    return parts


def _sprays(dice: Choices, color: np.ndarray) -> list[Part]:
    """Rods that fan out from one point."""
    radius = dice.scale(0.03, 0.15)
    ends = [(dice(-1, 1), dice(-1, 1), dice(0.3, 1.5)) for _ in range(dice.count(2, 7))]
    return [rod([(0, 0, 0), end], [radius, radius * dice(0.3, 1.5)], color, 6) for end in ends]
