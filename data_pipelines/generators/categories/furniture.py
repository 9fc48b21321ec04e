"""Tables, cabinets and lamps."""

from itertools import pairwise

import numpy as np

from data_pipelines.generators.categories.blocks import (
    Span,
    pair,
    plate,
    rod,
    shifted,
    slab,
    spun,
    support,
)
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import solids
from data_pipelines.geometry.mesh import Part


def table(dice: Choices) -> list[Part]:
    x = dice(0.2, 0.6)
    height = dice.pick(dice(0.6, 0.9), dice(0.12, 0.55))
    thick = dice.scale(0.02, 0.12)
    y, span = x * dice.pick(1, dice(1, 2), dice(1.3, 3)), (height, height + thick)
    if dice.chance(0.25):
        top = plate((-x, x), y, span, dice.main, dice.pick(2, 2, 4))
        return [
            top,
            *support(dice, 0.75 * x, 0.75 * y, height, ("legs", "pedestal", "star", "block")),
        ]
    parts = [slab((-x, x), y, span, dice.main), *support(dice, x, y, height)]
    if dice.chance(0.35):
        parts.append(
            slab((-0.9 * x, 0.9 * x), y - 0.1 * x, (height * dice(0.65, 0.92), height), dice.second)
        )
    if dice.chance(0.22):
        level = height * dice(0.15, 0.6)
        parts.append(slab((-0.85 * x, 0.85 * x), 0.85 * y, (level, level + 0.025), dice.main))
    elif dice.chance(0.25):  # A desk.
        side, z = (y * dice(0.2, 0.6), y), (height * dice(0, 0.5), height)
        drawers = [slab((-x, 0.95 * x), side, z, dice.main), *_fronts(dice, 0.95 * x, side, z)]
        parts += pair(*drawers) if dice.chance(0.4) else drawers
    if dice.chance(0.1):
        parts += [p.turned("z", 90).moved([x + 0.6 * y, y - x, 0]) for p in parts]
    return parts


def _fronts(dice: Choices, x: float, y: Span, z: Span) -> list[Part]:
    """Doors or drawers, with their handles."""
    across = np.linspace(*y, dice.count(1, 1 + int(2.5 * (y[1] - y[0]))) + 1)
    up = np.linspace(*z, dice.count(1, 4) + 1)
    color = dice.pick(dice.main, dice.second, dice.dark)
    reach = dice(0.015, 0.08)
    parts = []
    for left, right in pairwise(across):
        for low, high in pairwise(up):
            middle, level = (left + right) / 2, 0.35 * low + 0.65 * high
            parts.append(
                slab(
                    (x, x + 0.015),
                    (left + 0.012, right - 0.012),
                    (low + 0.012, high - 0.012),
                    color,
                )
            )
            parts.append(
                slab(
                    (x, x + 0.035),
                    (middle - reach, middle + reach),
                    (level, level + 0.02),
                    dice.trim,
                )
            )
    return parts


def _shelves(dice: Choices, x: float, y: float, z: Span) -> list[Part]:
    thick = dice(0.015, 0.05)
    levels = np.linspace(z[0], z[1] - thick, dice.count(2, 3 + int(2 * (z[1] - z[0]))))
    parts = [slab((-x, x), y, (level, level + thick), dice.main) for level in levels]
    if dice.chance(0.2):
        return parts + pair(
            *(slab((a, a + thick), (y - thick, y), z, dice.second) for a in (-x, x - thick))
        )
    walls = np.linspace(-y, y - thick, dice.pick(2, 2, 3, 4))
    parts += [slab((-x, x), (wall, wall + thick), z, dice.main) for wall in walls]
    return parts + [slab((-x, thick - x), y, z, dice.second)] * dice.chance(0.7)


def _unit(dice: Choices, x: float, y: float, z: Span) -> list[Part]:
    if dice.chance(0.3):
        return _shelves(dice, x, y, z)
    return [slab((-x, x), y, z, dice.main, dice.pick(0, 0, 0, 0.12)), *_fronts(dice, x, (-y, y), z)]


def cabinet(dice: Choices) -> list[Part]:
    x, y, height = dice.scale(0.1, 0.42), dice.scale(0.18, 1.1), dice.scale(0.35, 2.1)
    floor = dice.pick(0, 0, dice(0.04, 0.12), dice(0.1, 0.45))
    top = floor + height
    parts = _unit(dice, x, y, (floor, top))
    if floor:
        parts += support(dice, x, y, floor, ("legs", "legs", "block", "panels"))
    if dice.chance(0.4):
        lip = dice(0.01, 0.05)
        parts.append(slab((-x - lip, x + lip), y + lip, (top, top + dice(0.02, 0.06)), dice.second))
    extra = dice.pick("none", "none", "none", "none", "hutch", "steps", "corner")
    if extra == "hutch" and height < 1.2:
        depth = x * dice(0.1, 0.7)
        parts += shifted(_unit(dice, depth, y, (top, top + dice(0.2, 1))), x=depth - x)
    elif extra == "steps":
        count = dice.count(1, 4)
        for step in range(1, count + 1):
            parts += shifted(
                _unit(dice, x, y / 3, (0, top * (1 - step / (count + 1)))), y=y * (2 * step + 2) / 3
            )
    elif extra == "corner":
        parts += [p.turned("z", -90).moved([x + y, y - x, 0]) for p in _unit(dice, x, y, (0, top))]
    return parts


def _shade(dice: Choices, radius: float) -> list[Part]:
    """A lamp's shade or globe, centred on the origin."""
    half, sides = radius * dice(0.4, 1.3), dice.pick(20, 20, 20, 6, 4)
    dome = [(radius * np.cos(a), half * (2 * np.sin(a) - 1)) for a in np.linspace(0, 1.5, 6)]
    cone = [(radius, -half), (radius * dice.pick(1, dice(0.5, 0.9), dice(0.15, 0.6)), half)]
    globe = solids.ball([0, 0, 0], [radius, radius, half]).painted(dice.main)
    return [
        dice.pick(
            spun(cone, dice.main, sides),
            spun(cone, dice.main, sides),
            spun(dome, dice.main, sides),
            globe,
        )
    ]


def lamp(dice: Choices) -> list[Part]:
    style = dice.pick("table", "table", "table", "floor", "arm", "pendant", "branches", "wall")
    wire, radius, height = dice.scale(0.01, 0.03), dice(0.12, 0.35), dice(0.35, 0.9)
    if style == "floor":
        radius, height = dice(0.12, 0.3), dice(1.1, 1.8)
    foot = spun(
        [(reach := dice(0.09, 0.22), 0), (reach * dice(0.5, 1), dice(0.02, 0.07))],
        dice.second,
        dice.pick(4, 20, 20),
    )
    pole = rod([(0, 0, 0), (0, 0, height)], wire, dice.second)
    if style == "pendant":
        return [*_shade(dice, 1.3 * radius), pole, foot.scaled(0.6).moved([0, 0, height])]
    if style == "wall":
        mount = slab((-0.03, 0), dice(0.05, 0.15), (-dice(0.1, 0.3), 0.1), dice.second)
        arm = rod(
            [(0, 0, 0), (radius, 0, -0.05), (radius + 0.08, 0, 0.2)], wire, dice.second, smooth=3
        )
        return [mount, arm, *shifted(_shade(dice, radius), radius + 0.08, 0, 0.25)]
    if style == "arm":
        end = (dice(0.15, 0.7), 0, height * dice(0.9, 1.4))
        arm = rod(
            [(0, 0, 0), (dice(-0.25, 0.05), 0, height), end],
            wire,
            dice.second,
            smooth=dice.pick(1, 5),
        )
        return [
            foot,
            arm,
            *(p.turned("y", dice(-50, 0)).moved(end) for p in _shade(dice, 0.6 * radius)),
        ]
    if style == "branches":
        reach, level = dice(0.2, 0.5), dice.pick(0, height)
        arm = rod(
            [(0, 0, level), (reach * 0.7, 0, level - 0.08), (reach, 0, level + 0.08)],
            wire,
            dice.second,
            smooth=3,
        )
        branch = [arm, *shifted(_shade(dice, 0.4 * radius), reach, 0, level + 0.12)]
        angles = np.linspace(0, 360, dice.count(2, 6), endpoint=False)
        return [
            pole,
            foot.moved([0, 0, height - level]),
            *(p.turned("z", a) for a in angles for p in branch),
        ]
    if style == "table" and dice.chance(0.55):
        pole = rod(
            [(0, 0, z) for z in np.linspace(0, height, 5)],
            [*(radius * dice(0.15, 0.75) for _ in range(3)), wire, wire],
            dice.second,
            16,
            3,
        )
    base = (
        support(dice, reach * 1.5, reach * 1.5, height * 0.6, ["star"])
        if dice.chance(0.12)
        else [foot]
    )
    return [*base, pole, *shifted(_shade(dice, radius), z=height)]
