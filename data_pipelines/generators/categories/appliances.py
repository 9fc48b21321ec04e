"""Monitors, speakers, telephones and rifles."""

import numpy as np

from data_pipelines.generators.categories.blocks import (
    pair,
    plate,
    prism,
    rod,
    shifted,
    slab,
    spun,
    support,
    tilted,
)
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import solids
from data_pipelines.geometry.mesh import Part


def monitor(dice: Choices) -> list[Part]:
    half, thick, rim = 0.5 / dice(1.0, 2.2), dice.scale(0.015, 0.12), dice(0.015, 0.07)
    floor = dice.pick(0, dice(0.03, 0.12), dice(0.1, 0.35))
    top = floor + 2 * half
    parts = [
        slab((-thick, 0), 0.5, (floor, top), dice.main, dice.pick(0, 0, 0.12)),
        slab((-0.005, 0.004), 0.5 - rim, (floor + rim, top - rim), dice.pick(dice.dark, dice.trim)),
    ]
    if dice.chance(0.4):  # A bulge, or a whole tube.
        depth, taper = dice.scale(0.04, 0.8), dice(0.45, 1)
        rings = [
            [(x, s * 0.47 * u, floor + half + s * 0.94 * half * v) for u, v in solids.outline(4)]
            for x, s in ((-thick, 1), (-thick - depth, taper))
        ]
        parts.append(solids.loft(rings).painted(dice.second))
    parts = tilted(parts, dice.pick(0, dice(0, 15)), 0, floor)
    if not floor:  # A laptop, or a bare panel.
        return parts + [slab((0, 2 * half), 0.5, (-thick, 0), dice.main)] * dice.chance(0.35)
    x, y = dice(0.1, 0.3), dice(0.12, 0.4)
    neck = slab((-thick - 0.03, -thick / 2), dice.scale(0.025, 0.2), (0, floor + half), dice.second)
    foot = dice.pick(slab, plate)((-x - thick, x - thick), y, (0, dice(0.015, 0.05)), dice.second)
    if dice.chance(0.2):
        return parts + pair(
            *(
                rod([(-thick / 2, 0.35, floor + 0.02), (s * x, 0.38, 0)], 0.015, dice.second)
                for s in (1, -1)
            )
        )
    return [*parts, neck, foot]


def speaker(dice: Choices) -> list[Part]:
    x, y, height = dice.scale(0.08, 0.35), dice.scale(0.1, 0.55), dice.scale(0.2, 1.5)
    style = dice.pick("box", "box", "box", "soft", "drum", "wedge", "vase")
    if style == "vase":
        parts = [
            rod(
                [(0, 0, z) for z in np.linspace(0, height, 4)],
                [x * dice(0.5, 1.3) for _ in range(4)],
                dice.main,
                20,
                3,
            )
        ]
    else:
        bodies = {
            "box": slab((-x, x), y, (0, height), dice.main),
            "soft": slab((-x, x), y, (0, height), dice.main, dice(0.2, 1)),
            "drum": plate((-x, x), dice.pick(x, y), (0, height), dice.main, dice(2, 4)),
            "wedge": prism(
                [(x, 0), (x, height), (x * dice(-0.6, 0.7), height), (-x, 0)], y, dice.main
            ),
        }
        parts = [bodies[style]]
    if style in ("box", "wedge"):
        count = int(np.clip(max(height / (2 * y), 2 * y / height) + dice(0, 1), 1, 4))
        for share in (np.arange(count) + 0.5) / count:
            across, up = (
                (0, share * height) if height > 2 * y else ((2 * share - 1) * y, height / 2)
            )
            radius = min(y, height / 2, max(y, height / 2) / count) * dice(0.5, 0.9)
            cone = spun(
                [(radius, 0), (radius, 0.012), (radius / 3, 0.02)], dice.pick(dice.dark, dice.trim)
            )
            parts.append(cone.turned("y", 90).moved([x, across, up]))
    if dice.chance(0.25):
        floor = dice.scale(0.04, 0.9)
        parts = [
            *shifted(parts, z=floor),
            *support(dice, x, y, floor + 0.02, ("legs", "pedestal", "star")),
        ]
    return pair(*shifted(parts, y=max(x, y) * dice(1.2, 2))) if dice.chance(0.12) else parts


def _keys(dice: Choices, x: float, y: float, low: float, high: float) -> list[Part]:
    step = (high - low) / 4
    return [
        slab(
            (x - 0.005, x + 0.008),
            (y * (column - 0.4) / 1.5, y * (column + 0.4) / 1.5),
            (low + row * step, low + (row + 0.75) * step),
            dice.trim,
        )
        for row in range(4)
        for column in (-1, 0, 1)
    ]


def telephone(dice: Choices) -> list[Part]:
    style = dice.pick("slate", "slate", "keypad", "keypad", "flip", "cordless", "desk", "desk")
    x, y = dice.scale(0.025, 0.11), dice(0.15, 0.36)
    body = slab((-x, x), y, (0, 1), dice.main, dice.pick(0, dice(0.1, 0.45)))
    screen = slab(
        (0, x + 0.004), 0.8 * y, (0.12 if style == "slate" else dice(0.5, 0.65), 0.88), dice.dark
    )
    keys = _keys(dice, x, 0.8 * y, 0.08, 0.46)
    if style == "desk":
        width, back = dice(0.3, 0.5), dice(0.2, 0.45)
        base = prism(
            [(0.4, 0), (0.4, 0.1), (-0.15, back), (-0.4, back), (-0.4, 0)], width, dice.main
        )
        grip = rod(
            [
                (-0.25, s * width, back + h)
                for s, h in ((-1, 0.05), (-0.6, 0.13), (0.6, 0.13), (1, 0.05))
            ],
            0.06,
            dice.second,
            smooth=2,
        )
        pad = tilted(
            _keys(dice, 0, 0.5 * width, 0.1, 0.5), np.degrees(np.arctan2(0.55, back - 0.1)), 0, 0
        )
        return [
            base,
            grip,
            *pair(solids.ball((-0.25, width, back), 0.12).painted(dice.second)),
            *shifted(pad, 0.4, 0, 0.1),
        ]
    if style == "flip":
        parts = [body, *keys, *tilted(shifted([body, screen], z=0.97), -dice(10, 70), 0, 1)]
    else:
        parts = [body, screen, *keys * (style != "slate")]
    if style != "slate" and dice.chance(0.4):
        parts.append(
            rod([(0, 0.7 * y, 0.9), (0, 0.7 * y, dice(1.1, 1.5))], dice(0.015, 0.035), dice.dark)
        )
    if style == "cordless":
        return [
            *tilted(parts, dice(0, 25), 0, 0),
            slab((-0.25, 0.25), y + 0.08, (-0.1, 0.15), dice.second, 0.4),
        ]
    return tilted(parts, dice.pick(0, 0, 90), 0, 0)


def rifle(dice: Choices) -> list[Part]:
    y, z, front = dice(0.015, 0.04), dice(0.025, 0.055), dice(0.1, 0.25)
    muzzle, bore = front + dice.scale(0.08, 0.65), dice(0.008, 0.02)
    parts = [
        slab((-0.12, front), y, (-z, z), dice.main, dice.pick(0, 0.3)),
        rod([(0, 0, z / 2), (muzzle, 0, z / 2)], bore, dice.dark),
        rod([(0.05, 0, -z), (0.04, 0, -z - 0.045), (-0.04, 0, -z - 0.04)], 0.005, dice.dark),
        slab((muzzle - 0.04, muzzle - 0.025), 0.005, (z / 2, z / 2 + dice(0.02, 0.06)), dice.dark),
    ]
    butt, drop = -0.12 - dice(0.15, 0.35), dice(0.08, 0.17)
    stock = dice.pick("solid", "solid", "solid", "wire", "none")
    if stock == "solid":
        parts.append(
            prism(
                [(-0.1, z), (butt, z * dice(-0.5, 1)), (butt, -drop), (-0.1, -z)],
                0.85 * y,
                dice.second,
            )
        )
    elif stock == "wire":
        corners = [(-0.1, 0, z / 2), (butt, 0, z / 2), (butt, 0, -drop), (-0.1, 0, -z / 2)]
        parts += [rod(corners[i : i + 2], 0.01, dice.second) for i in range(3)]
    for place, lean, likely in (
        (-0.09, -0.05, 0.75),
        (front - 0.08, dice(0, 0.07), 0.6),
    ):  # Grip and magazine.
        if dice.chance(likely) or stock == "none":
            width, low = dice(0.04, 0.08), -z - dice(0.07, 0.2)
            parts.append(
                prism(
                    [
                        (place, 0),
                        (place + width, 0),
                        (place + width + lean, low),
                        (place + lean, low),
                    ],
                    0.75 * y,
                    dice.dark,
                )
            )
    if dice.chance(0.7):
        parts.append(
            slab(
                (front - 0.01, front + (muzzle - front) * dice(0.3, 0.8)),
                y * dice(0.8, 1.2),
                (-z * dice(0.2, 1), z),
                dice.second,
                0.4,
            )
        )
    if dice.chance(0.45):
        level, wide = z + dice(0.03, 0.06), dice(0.015, 0.03)
        scope = rod(
            [(x, 0, level) for x in (-0.1, -0.04, 0.08, dice(0.12, 0.25))],
            [wide, 0.7 * wide, 0.7 * wide, 1.2 * wide],
            dice.dark,
        )
        parts += [scope, slab((0, 0.05), 0.008, (z, level), dice.dark)]
    if dice.chance(0.15):
        parts += pair(
            rod([(0.75 * muzzle, 0, 0), (0.8 * muzzle, dice(0.04, 0.12), -0.2)], 0.007, dice.dark)
        )
    return parts
