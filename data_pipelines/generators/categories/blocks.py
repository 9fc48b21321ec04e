"""The building blocks that the categories share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import solids
from data_pipelines.geometry.mesh import Part

Span = tuple[float, float]


def slab(x: Span, y: Span | float, z: Span, color: Any, roundness: float = 0.0) -> Part:
    """A box over three spans; a number for y means ±y. With `roundness` up to 1, a cushion."""
    low, high = np.transpose([x, y if isinstance(y, tuple) else (-y, y), z])
    part = solids.blob(low, high, 2 / roundness, 20) if roundness else solids.box(low, high)
    return part.painted(color)


def plate(x: Span, y: Span | float, z: Span, color: Any, squareness: float = 2.0) -> Part:
    """Like `slab`, but seen from above it is an ellipse, or squarer above 2."""
    low, high = np.transpose([x, y if isinstance(y, tuple) else (-y, y), z])
    return solids.fitted(
        solids.extrude(solids.outline(24, squareness), [-1, 1]), low, high
    ).painted(color)


def rod(path: Any, radii: Any, color: Any, sides: int = 8, smooth: int = 1) -> Part:
    """A coloured `solids.tube`."""
    return solids.tube(path, radii, sides, smooth).painted(color)


def spun(profile: Any, color: Any, sides: int = 20) -> Part:
    """A coloured `solids.lathe`."""
    return solids.lathe(profile, sides).painted(color)


def prism(side_view: Any, y: Span | float, color: Any) -> Part:
    """A convex polygon of (x, z) points, given a width."""
    spans = y if isinstance(y, tuple) else (-y, y)
    return solids.loft([[(x, each, z) for x, z in side_view] for each in spans]).painted(color)


def pair(*parts: Part) -> list[Part]:
    """The parts, and their mirror images on the other side."""
    return [*parts, *(part.scaled([1, -1, 1]) for part in parts)]


def tilted(parts: Iterable[Part], degrees: float, x: float, z: float) -> list[Part]:
    """Leans parts back about a line across the shape."""
    return [part.turned("y", -degrees, (x, 0, z)) for part in parts]


def shifted(parts: Iterable[Part], x: float = 0, y: float = 0, z: float = 0) -> list[Part]:
    return [part.moved([x, y, z]) for part in parts]


def support(
    dice: Choices, x: float, y: float, height: float, styles: Sequence[str] = ()
) -> list[Part]:
    """Holds up a top of ±x by ±y: in one of the `styles`, or by default of any."""
    style = dice.pick(
        *(styles or ("legs",) * 5 + ("pedestal", "star", "panels", "runners", "cross", "block"))
    )
    color, reach, radius = dice.second, min(x, y), dice.scale(0.012, 0.05)
    sides = dice.pick(4, 8)
    x, y = max(x * dice(0.75, 1) - radius, radius), max(y * dice(0.75, 1) - radius, radius)
    if style == "pedestal":
        foot, stem = reach * dice(0.5, 1), reach * dice.scale(0.08, 0.5)
        profile = [
            (foot, 0),
            (foot, 0.03),
            (stem, height * dice(0.1, 0.4)),
            (stem * dice(0.8, 1.6), height),
        ]
        return [spun(profile, color, dice.pick(4, 20, 20))]
    if style == "star":
        spoke = rod(
            [(0, 0, height * dice(0.1, 0.5)), (reach * dice(0.9, 1.3), 0, radius)], radius, color
        )
        spokes = np.linspace(0, 360, dice.count(3, 5), endpoint=False)
        return [
            rod([(0, 0, 0.1 * height), (0, 0, height)], radius * 1.4, color),
            *(spoke.turned("z", a) for a in spokes),
        ]
    if style == "panels":
        back = [slab((-x, -x + radius), y, (height * dice(0, 0.6), height), color)] * dice.chance(
            0.4
        )
        return [*pair(slab((-x, x), (y - radius, y + radius), (0, height), color)), *back]
    if style == "runners":
        corners = [(x, y, height), (x, y, 0), (-x, y, 0), (-x, y, height)][: dice.count(3, 4)]
        return pair(
            *(rod(corners[i : i + 2], radius, color, sides) for i in range(len(corners) - 1))
        )
    if style == "cross":
        return pair(
            *(rod([(s * x, y, 0), (-s * x, y, height)], radius, color, sides) for s in (1, -1))
        )
    if style == "block":
        return [slab((-x * (share := dice(0.4, 1)), x * share), y * share, (0, height), color)]
    splay, taper = dice.pick(0, 0, dice(0, 0.2)) * height, dice.pick(1, dice(0.5, 1))
    legs = [
        rod(
            [(s * (x + splay), y + splay, 0), (s * x, y, height)],
            [radius * taper, radius],
            color,
            sides,
        )
        for s in (1, -1)
    ]
    if dice.chance(0.35):
        level = height * dice(0.2, 0.6)
        legs.append(rod([(x, y, level), (-x, y, level)], 0.7 * radius, color, sides))
        across = dice.pick(0, x)
        legs += [
            rod([(s * across, 0, level), (s * across, y, level)], 0.7 * radius, color, sides)
            for s in (1, -1)
        ]
    return pair(*legs)
