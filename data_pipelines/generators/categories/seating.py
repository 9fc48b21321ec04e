"""Chairs, benches and sofas."""

from itertools import pairwise

import numpy as np

from data_pipelines.generators.categories.blocks import (
    pair,
    plate,
    rod,
    shifted,
    slab,
    support,
    tilted,
)
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry.mesh import Part


def _back(dice: Choices, x: float, y: float, seat: float, height: float) -> list[Part]:
    """A backrest: solid, padded, or a frame with a panel, rails or spindles."""
    style = dice.pick("solid", "padded", "panel", "rails", "spindles")
    thick, top = dice.scale(0.02, 0.06), seat + height
    span = (x, x + thick)
    if style == "solid":
        parts = [slab(span, y, (seat, top), dice.main)]
    elif style == "padded":
        parts = [slab((x, x + dice(0.06, 0.2)), y, (seat - 0.03, top), dice.main, dice(0.2, 0.6))]
    else:
        parts = pair(slab(span, (y - thick, y), (seat, top), dice.second))
        share = dice(0.3, 0.7) if style == "panel" else dice(0.08, 0.2)
        parts.append(slab(span, y, (top - share * height, top), dice.main))
        if style == "rails":
            levels = np.linspace(seat, top, dice.count(3, 6))[1:-1]
            parts += [
                slab(span, y, (z - 0.06 * height, z + 0.04 * height), dice.main) for z in levels
            ]
        elif style == "spindles":
            places = np.linspace(-y, y, dice.count(3, 5) + int(8 * y))[1:-1]
            parts += [
                slab(span, (p - thick / 2, p + thick / 2), (seat, top), dice.second) for p in places
            ]
    return tilted(parts, dice.pick(0, dice(0, 12), dice(5, 30)), x, seat)


def _arms(dice: Choices, x: float, y: float, seat: float) -> list[Part]:
    top, thick = seat + dice(0.13, 0.28), dice.scale(0.02, 0.1)
    if dice.chance(0.4):
        return pair(
            slab(
                (-x, x),
                (y - thick / 2, y + thick),
                (seat * dice(0, 1), top),
                dice.main,
                dice.pick(0, 0.3),
            )
        )
    front = x * dice(0.3, 0.95)
    post = rod([(front, y, seat), (front, y, top)], min(thick / 2, 0.025), dice.second)
    return pair(
        post,
        slab((-x, front + 0.02), (y - thick / 2, y + thick / 2), (top, top + 0.03), dice.second),
    )


def chair(dice: Choices) -> list[Part]:
    if dice.chance(0.15):
        return _upholstered(dice, dice(0.25, 0.45))
    x, y, thick = dice(0.19, 0.3), dice(0.19, 0.32), dice.scale(0.025, 0.16)
    height = dice.pick(dice(0.3, 0.5), dice(0.15, 0.5), dice(0.4, 0.8))
    seat, span = height + thick, (height, height + thick)
    top = dice.pick(
        slab((-x, x), y, span, dice.main),
        slab((-x, x), y, span, dice.main, 0.35),
        plate((-x, x), y, span, dice.main, dice(2, 5)),
    )
    parts = [top, *support(dice, x, y, height + 0.01)]
    if dice.chance(0.88):
        parts += _back(dice, -x, y * dice(0.8, 1), seat - thick / 2, dice(0.2, 0.75))
    return parts + (_arms(dice, x, y, seat) if dice.chance(0.4) else [])


def bench(dice: Choices) -> list[Part]:
    x = dice(0.14, 0.33)
    y = dice(0.5, 1.2)
    height = dice(0.25, 0.5)
    thick = dice.scale(0.025, 0.16)
    span, edges = (height, height + thick), np.linspace(-x, x, dice.pick(2, 2, 4, 5, 6))
    gap = 0.025 * (len(edges) > 2)
    parts = [slab((a, b - gap), y, span, dice.main) for a, b in pairwise(edges)]
    parts += support(
        dice, x, y, height + 0.01, ("legs", "legs", "panels", "runners", "cross", "block")
    )
    if dice.chance(0.12):  # A picnic table.
        top = [
            slab((-0.35, 0.35), y, (height + 0.3, height + 0.35), dice.main),
            *support(dice, 0.3, y, height + 0.3, ["cross"]),
        ]
        return [*shifted(parts, x=0.45 + x), *shifted(parts, x=-0.45 - x), *top]
    if dice.chance(0.6):
        parts += _back(dice, -x, y, span[1], dice(0.2, 0.55))
    return parts + (_arms(dice, x, y, span[1]) if dice.chance(0.4) else [])


def sofa(dice: Choices) -> list[Part]:
    y = dice(0.5, 1.3)
    parts = _upholstered(dice, y)
    if dice.chance(0.2):  # A second wing, round a corner.
        length, side = dice(0.4, 1.0), dice.pick(1, -1)
        parts += [
            p.turned("z", -90 * side).moved([length + 0.2, side * (y - 0.3), 0])
            for p in _upholstered(dice, length)
        ]
    return parts


def _upholstered(dice: Choices, y: float) -> list[Part]:
    """A sofa, an armchair, a day bed or a pouffe."""
    x = dice.pick(dice(0.3, 0.5), dice(0.3, 0.5), dice(0.45, 1.0))
    floor = dice.pick(0, dice(0.04, 0.12), dice(0.1, 0.28))
    soft = dice.pick(0, dice(0.15, 0.4))
    seat, back, arm = floor + dice(0.1, 0.32), dice.scale(0.07, 0.28), dice.scale(0.05, 0.25)
    top = seat + dice(0.22, 0.6)
    parts = [slab((-x, x), y, (floor, seat), dice.main, soft / 2)]
    if floor:
        parts += support(dice, x, y, floor + 0.02, ("legs", "legs", "runners", "block"))
    edges, padding = np.linspace(-y, y, dice.count(1, 1 + int(2.5 * y)) + 1), dice(0.06, 0.16)
    places = list(pairwise(edges))
    if dice.chance(0.7):
        parts += [
            slab((back - x, x), span, (seat - 0.02, seat + padding), dice.second, 0.25)
            for span in places
        ]
    if dice.chance(0.9):
        rest = [slab((-x, back - x), y, (floor, top), dice.main, soft)]
        if dice.chance(0.5):
            rest += [
                slab(
                    (back - x - 0.02, back - x + padding),
                    span,
                    (seat, top + 0.04),
                    dice.second,
                    0.35,
                )
                for span in places
            ]
        parts += tilted(rest, dice.pick(0, dice(0, 15)), -x, seat)
    if dice.chance(0.72):
        rest = pair(
            slab(
                (-x, x * dice(0.7, 1)),
                (y - 0.02, y + arm),
                (floor, seat + (top - seat) * dice(0.4, 1)),
                dice.main,
                soft,
            )
        )
        parts += rest[: dice.pick(2, 2, 2, 2, 1)]
    return parts
