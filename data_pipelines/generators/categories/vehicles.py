"""Cars, planes and watercraft."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import PchipInterpolator

from data_pipelines.generators.categories.blocks import pair, prism, rod, shifted, slab
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import solids
from data_pipelines.geometry.mesh import Part

_SQUARE = solids.outline(4)


def _body(
    stations: Sequence[Sequence[float]], section: np.ndarray, color: Any, smooth: bool = False
) -> Part:
    """Skins a [sides, 2] section in -1..1 through stations of x, half-width, bottom and top."""
    table = np.array(stations, float)
    if smooth:
        knots = np.arange(len(table))
        table = PchipInterpolator(knots, table)(np.linspace(0, knots[-1], 3 * knots[-1] + 1))
    rings = [
        [(x, y * u, low + (high - low) * (v + 1) / 2) for u, v in section]
        for x, y, low, high in table
    ]
    return solids.loft(rings).painted(color)


def _cabin(
    dice: Choices, back: float, front: float, y: float, low: float, height: float
) -> list[Part]:
    """Windows under a roof."""
    rake, rear = (min(height * dice(0, 1.5), 0.35 * (front - back)) for _ in range(2))
    roof, top = y * dice(0.72, 1), low + height
    rings = [
        [(x, s * w, z) for x, s in ((b, 1), (a, 1), (a, -1), (b, -1))]
        for a, b, w, z in ((back, front, y, low), (back + rear, front - rake, roof, top))
    ]
    glass = solids.loft(rings).painted(dice.pick(dice.dark, dice.dark, dice.trim))
    middle = (back + rear + front - rake) / 2
    pillar = rod([(middle, y, low), (middle, roof, top)], 0.012, dice.main, 4)
    return [
        glass,
        slab(
            (back + rear - 0.01, front - rake + 0.01),
            roof + 0.005,
            (top - 0.015, top + 0.012),
            dice.main,
        ),
        *pair(pillar),
    ]


def car(dice: Choices) -> list[Part]:
    style = dice.pick(
        "saloon", "saloon", "estate", "pickup", "lorry", "bus", "open", "racer", "tractor"
    )
    girth = dice.scale(0.45, 1.45)  # From a coach or a limousine to a toy.
    y = girth * dice(0.14, 0.33)
    wheel = girth**0.6 * dice(0.055, 0.13) * (1.4 if style == "tractor" else 1)
    floor = wheel * dice(0.5, 1.6)
    belt, cab = floor + girth * dice(0.07, 0.22), girth * dice(0.08, 0.24)
    half = y * dice(0.4, 0.65) if style in ("racer", "tractor") else y
    nose, tail = (floor + (belt - floor) * dice(0.45, 1) for _ in range(2))
    stations = [
        (-0.5, half * dice(0.8, 1), floor + 0.02, tail),
        (-0.4, half, floor, belt),
        (0.25, half, floor, belt),
        (0.5, half * dice(0.7, 1), floor + 0.01, nose),
    ]
    parts = [_body(stations, dice.pick(_SQUARE, solids.outline(16, dice(4, 8))), dice.main)]
    cabins = {
        "saloon": (dice(-0.4, -0.25), dice(0.12, 0.28)),
        "estate": (-0.47, dice(0.15, 0.35)),
        "pickup": (dice(-0.12, 0.02), dice(0.22, 0.32)),
        "lorry": (dice(0.1, 0.2), dice(0.38, 0.48)),
        "bus": (-0.48, dice(0.4, 0.48)),
        "tractor": (-0.42, dice(-0.1, 0.1)),
    }
    if style in cabins:
        cab *= 1.6 if style in ("bus", "tractor") else 1
        parts += _cabin(dice, *cabins[style], 0.94 * half, belt - 0.01, cab)
    else:
        parts.append(
            prism(
                [(0.16, belt), (0.2, belt), (0.13, belt + 0.07), (0.11, belt + 0.07)],
                0.85 * half,
                dice.dark,
            )
        )
        parts += pair(
            slab((-0.18, -0.12), (0.02, 0.8 * half), (belt - 0.02, belt + 0.06), dice.trim, 0.4)
        )
    if style == "lorry":
        parts.append(
            slab(
                (-0.5, cabins[style][0] - 0.02),
                y,
                (belt, belt + girth * dice.pick(0.03, dice(0.15, 0.42), dice(0.15, 0.42))),
                dice.second,
                dice.pick(0, 0, 0.5),
            )
        )
    if style == "pickup":
        parts += pair(slab((-0.48, 0), (half - 0.025, half), (floor, belt + 0.05), dice.main))
    if style == "racer" or dice.chance(0.1):
        parts += [
            slab((-0.53, -0.43), y, (belt + 0.06, belt + 0.075), dice.second),
            *pair(
                slab((-0.49, -0.45), (half / 2, half / 2 + 0.015), (floor, belt + 0.06), dice.dark)
            ),
        ]
    track, tread, axle = y + dice(-0.01, 0.03), girth * dice(0.04, 0.12), dice(0.26, 0.36)
    for x in (axle, -axle, *[2.1 * wheel - axle] * (style == "lorry" and dice.chance(0.4))):
        tyre = rod([(x, track - tread, wheel), (x, track, wheel)], wheel, dice.dark * 0.6, 16)
        parts += pair(
            tyre, rod([(x, 0, wheel), (x, track + 0.004, wheel)], wheel / 2, dice.trim, 10)
        )
    return parts + pair(
        slab((0.48, 0.505), (0.4 * half, 0.68 * half), (nose - 0.04, nose - 0.01), dice.trim)
    )


def _wing(
    dice: Choices, x: float, z: float, span: float, chord: float, sweep: float, color: Any
) -> Part:
    thick, taper, rise = dice(0.006, 0.014), dice(0.2, 1), span * dice(-0.05, 0.15)
    rings = [
        [(lead + c * (u - 1) / 2, y, level + t * v) for u, v in solids.outline(8)]
        for lead, y, level, c, t in (
            (x, 0, z, chord, thick),
            (x - sweep * span, span, z + rise, chord * taper, 0.6 * thick),
        )
    ]
    return solids.loft(rings).painted(color)


def plane(dice: Choices) -> list[Part]:
    style = dice.pick("airliner", "airliner", "fighter", "propeller", "biplane", "glider")
    r = dice(0.025, 0.045) if style == "glider" else dice(0.035, 0.09)
    y = r * dice(0.8, 1.4)
    stations = [
        (-0.5, 0.2 * y, 0.3 * r, 0.7 * r),
        (dice(-0.3, 0), y, -r, r),
        (dice(0.2, 0.38), y, -r, r),
        (0.5, 0.15 * y, -0.4 * r, 0),
    ]
    parts = [_body(stations, solids.outline(12), dice.main, smooth=True)]
    span = {"fighter": dice(0.22, 0.42), "glider": dice(0.7, 1.1)}.get(style, dice(0.38, 0.7))
    chord = dice(0.3, 0.6) if style == "fighter" else dice(0.12, 0.26)
    sweep = {"fighter": 0.8 * chord / span, "airliner": dice(0.25, 0.7)}.get(style, dice(0, 0.15))
    x, z = dice(0.05, 0.3), r * dice(-0.7, 0.9)
    wing = _wing(dice, x, z, span, chord, sweep, dice.second)
    parts += pair(wing)
    if style == "biplane":
        gap = dice(0.12, 0.2)
        parts += pair(
            wing.moved([0, 0, gap]),
            rod([(x - chord / 3, 0.6 * span, z + h) for h in (0, gap + 0.02)], 0.006, dice.dark),
        )
    tall = dice(0.1, 0.24)
    fin = _wing(dice, -0.33, 0, tall, 0.17, dice(0.3, 0.9), dice.trim)
    parts += (
        pair(fin.turned("x", 70).moved([0, y / 2, 0]))
        if dice.chance(0.2)
        else [fin.turned("x", 90)]
    )
    if dice.chance(0.85):
        parts += pair(
            _wing(
                dice,
                -0.38,
                dice.pick(r / 2, r / 2, 0.9 * tall),
                dice(0.12, 0.24),
                0.11,
                sweep / 2,
                dice.second,
            )
        )
    for share in (0.35, 0.65)[: dice.count(0, 2) * (style in ("airliner", "propeller", "fighter"))]:
        lead, size = x - sweep * span * share, dice(0.015, 0.035)
        parts += pair(
            rod(
                [(lead + d, span * share, z - size) for d in (0.06, 0, -0.1)],
                [size, size, size / 2],
                dice.trim,
            )
        )
    if style != "airliner":
        parts.append(slab((0.1, 0.35), 0.6 * y, (0, 1.6 * r), dice.dark, 1))
    if style in ("propeller", "biplane"):
        parts.append(slab((0.49, 0.505), 0.012, (-0.14, 0.12), dice.dark).turned("x", dice(0, 180)))
        parts += pair(
            rod([(x, y / 2, 0), (x, 0.12, -r - 0.07)], 0.007, dice.dark),
            solids.ball((x, 0.12, -r - 0.08), (0.03, 0.012, 0.03), 8).painted(dice.dark),
        )
    return parts


def _hull(dice: Choices, y: float, deck: float) -> list[Part]:
    keel, sheer = dice(0.1, 0.9), deck * dice(1, 1.4)
    section = np.array([(1, 1), (-1, 1), (-0.92, -0.2), (-keel, -1), (keel, -1), (0.92, -0.2)])
    stations = [
        (-0.5, y * dice(0.3, 1), deck * dice(0, 0.4), deck),
        (-0.25, y, 0, deck),
        (dice(0, 0.3), y, 0, deck),
        (0.5, y * dice.pick(0.05, 0.05, 0.6), 0.6 * deck, sheer),
    ]
    planks = [(0.95 * x, 0.85 * half, high - 0.01, high + 0.004) for x, half, _, high in stations]
    smooth = dice.chance(0.7)
    return [
        _body(stations, section, dice.main, smooth),
        _body(planks, _SQUARE, dice.second, smooth),
    ]


def watercraft(dice: Choices) -> list[Part]:
    style = dice.pick(
        "yacht", "yacht", "ship", "freighter", "sail", "sail", "dinghy", "submarine", "catamaran"
    )
    y, deck = dice.scale(0.06, 0.24), dice.scale(0.05, 0.19)
    if style == "submarine":
        r = dice(0.04, 0.11)
        fin = slab((-0.48, -0.38), 0.006, (-1.2 * r, 1.2 * r), dice.main)
        return [
            slab((-0.5, 0.5), r, (-r, r), dice.main, dice(0.6, 1)),
            slab((0, dice(0.1, 0.25)), 0.35 * r, (0, r + dice(0.05, 0.12)), dice.second, 0.4),
            fin,
            fin.turned("x", 90),
        ]
    parts = _hull(dice, y / 2 if style == "catamaran" else y, deck)
    if style == "catamaran":
        parts = [
            *pair(*shifted(parts, y=y + 0.05)),
            slab((-0.4, 0.2), y + 0.05, (0.8 * deck, deck + 0.01), dice.second),
        ]
    if style == "dinghy":
        parts += [
            slab((x, x + 0.06), 0.85 * y, (deck, deck + 0.02), dice.trim) for x in (-0.3, -0.02)
        ]
        return parts + [slab((-0.56, -0.47), 0.03, (0, deck + 0.08), dice.dark, 0.3)] * dice.chance(
            0.5
        )
    if style == "sail":
        for x in dice.pick((0.08,), (0.08,), (0.2, -0.15), (0.25, 0, -0.25)):
            top, boom = deck + dice(0.4, 1.1), deck + 0.07
            sail = prism(
                [(x, boom), (x, top), (x - dice(0.22, 0.5), boom)], 0.004, dice.trim
            ).turned("z", dice(-30, 30), (x, 0, 0))
            parts += [
                rod([(x, 0, deck), (x, 0, top)], 0.009, dice.dark),
                *[sail] * dice.chance(0.8),
            ]
        return parts + [
            prism([(0.48, deck + 0.04), (0.1, deck + 0.5), (0.14, deck + 0.05)], 0.004, dice.trim)
        ] * dice.chance(0.5)
    back, front, level = (
        (-0.45, -0.25, deck)
        if style == "freighter"
        else (dice(-0.42, -0.15), dice(0.05, 0.28), deck)
    )
    for storey in range(dice.count(1, 2 if style == "yacht" else 3)):
        height = dice(0.04, 0.13)
        parts += _cabin(dice, back, front, y * 0.8 ** (storey + 1), level, height)
        back, front, level = (
            back + (front - back) * dice(0, 0.2),
            front - (front - back) * dice(0.1, 0.35),
            level + height,
        )
    if style == "freighter":
        parts += [
            slab((x, x + 0.12), 0.75 * y, (deck, deck + dice(0.02, 0.14)), dice.color())
            for x in (-0.2, -0.06, 0.08)
        ]
    for x in np.linspace(back, front, dice.count(2, 4))[1:-1]:
        parts.append(
            rod(
                [(x, 0, level - 0.02), (x - 0.01, 0, level + dice(0.05, 0.16))],
                dice.scale(0.005, 0.035),
                dice.trim,
            )
        )
    return parts
