"""What stands on a kitchen table. Open vessels are hollow."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from data_pipelines.generators.categories.blocks import rod, shifted, slab, spun
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import solids
from data_pipelines.geometry.mesh import Part

_SIDES = 28


def _curve(points: list[tuple[float, float]], steps: int = 3) -> np.ndarray:
    """A smooth profile through some (radius, height)."""
    knots = np.arange(len(points))
    return PchipInterpolator(knots, points)(np.linspace(0, knots[-1], steps * knots[-1] + 1))


def _vessel(dice: Choices, outside: np.ndarray, filled: float = 0.0) -> list[Part]:
    """Turns a profile, and lines it from the rim down to its floor, or to what fills it."""
    wall = dice.scale(0.015, 0.05) * max(np.ptp(outside[:, 1]), outside[:, 0].max())
    level = max(wall * dice(1, 2), filled * outside[-1, 1])
    inside = np.maximum(outside - [wall, 0], [0.01, min(level, 0.8 * outside[-1, 1])])[::-1]
    inside = inside[: np.argmin(inside[:, 1]) + 1]
    section = solids.outline(_SIDES, dice.pick(2, 2, 2, 2, 2, 2, dice(2, 6)))
    radii, heights = np.concatenate([outside, inside]).T
    body = solids.extrude(section, heights, radii)
    rise = body.vertices[body.faces][..., 2].max(1)
    lining = (np.arange(len(rise)) // _SIDES) % len(radii) >= len(outside)
    lining[-_SIDES:] = True
    colors = np.where(lining[:, None], dice.pick(dice.main, dice.main, dice.second), dice.main)
    if filled:
        colors[lining & (rise <= inside[-1, 1])] = dice.trim
    parts = [body.painted(np.repeat(colors[:, None], 3, 1))]
    if dice.chance(0.25):
        rim = [(*point * outside[-1, 0], outside[-1, 1]) for point in [*section, section[0]]]
        parts.append(rod(rim, wall * dice(0.7, 1.6), dice.main, 6))
    return parts


def _handle(dice: Choices, profile: np.ndarray) -> Part:
    """A loop on the +x side of a turned body."""
    height = profile[-1, 1]
    low, high = height * dice(0.15, 0.45), height * dice(0.75, 0.92)
    foot, top = np.interp([low, high], profile[:, 1], profile[:, 0])
    reach = max(foot, top) + min(high - low, 1.4 * top) * dice(0.45, 0.8)
    path = [
        (top, high),
        ((top + 2 * reach) / 3, high + dice(-0.03, 0.05) * height),
        (reach, low + (high - low) * dice(0.45, 0.75)),
        ((foot + reach) / 2 + dice(0, 0.2) * (reach - foot), low + dice(0, 0.12) * height),
        (foot, low),
    ]
    loop = rod([(x, 0, z) for x, z in path], top * dice(0.06, 0.12), dice.main, 8, 3)
    return loop.scaled([1, dice(1, 2), 1])


def _beaker(dice: Choices, height: float) -> np.ndarray:
    foot = dice.pick(1, dice(0.85, 1), dice(0.5, 0.9))
    belly = (1 + foot) / 2 * dice.pick(1, 1, dice(1, 1.25))
    return _curve([(foot * dice(0.85, 1), 0), (foot, 0.05), (belly, height / 2), (1, height)], 2)


def _dish(dice: Choices, height: float) -> np.ndarray:
    foot = dice(0.3, 0.75)
    return _curve([(foot, 0), (foot + (1 - foot) * dice(0.5, 0.9), height / 2), (1, height)])


def mug(dice: Choices) -> list[Part]:
    is_teacup = dice.chance(0.35)
    profile = _dish(dice, dice(0.9, 1.6)) if is_teacup else _beaker(dice, dice(1.3, 2.8))
    parts = [*_vessel(dice, profile, dice.pick(0, 0, dice(0.5, 0.9))), _handle(dice, profile)]
    if dice.chance(0.7 if is_teacup else 0.15):
        saucer = _vessel(dice, _dish(dice, dice(0.1, 0.25)) * dice(1.4, 2.2))
        return [*shifted(parts, z=0.06), *saucer]
    return parts


def cup(dice: Choices) -> list[Part]:
    """A tumbler, a bucket, a flowerpot or a goblet."""
    parts = _vessel(dice, _beaker(dice, dice.scale(1.2, 3.6)))
    if dice.chance(0.12):
        stem, thick = dice(0.6, 2.5), dice(0.08, 0.2)
        foot = [(0.8, 0), (0.8, 0.05), (thick, 0.2), (thick, stem), (0.5, stem + 0.1)]
        return [spun(foot, dice.main), *shifted(parts, z=stem)]
    return parts


def bowl(dice: Choices) -> list[Part]:
    """A bowl, a plate or a pan."""
    height = dice.pick(dice(0.45, 1), dice(0.45, 1), dice(0.1, 0.4))
    if dice.chance(0.75):
        return _vessel(dice, _dish(dice, height), dice.pick(0, 0, 0, dice(0.4, 0.9)))
    grip = [(0.97, 0, 0.8 * height), (dice(1.9, 2.8), 0, height + dice(0, 0.4))]
    handle = rod(grip, dice(0.05, 0.1), dice.dark).scaled([1, 1.5, 1])
    return [*_vessel(dice, _beaker(dice, height + 0.1)), handle]


def jug(dice: Choices) -> list[Part]:
    """A pitcher, a vase, a teapot or a watering can."""
    height = dice(1.6, 4.2)
    radii = [dice(0.55, 1), 1, dice(0.75, 1.1), neck := dice(0.35, 1.1), neck * dice(0.9, 1.3)]
    profile = _curve(list(zip(radii, height * np.array([0, 0.25, 0.55, 0.82, 1]), strict=True)))
    if dice.chance(0.6):
        parts = _vessel(dice, profile)
    else:
        knob = solids.ball((0, 0, 1.04 * height), 0.18).painted(dice.second)
        parts = [spun([*profile, (0.1, 1.04 * height)], dice.main, _SIDES), knob]
    if dice.chance(0.7):
        parts.append(_handle(dice, profile))
        if dice.chance(0.5):
            reach = dice(1.5, 2.6)
            spout = [
                (-0.9, 0, 0.3 * height),
                (-0.75 * reach, 0, 0.55 * height),
                (-reach, 0, height),
            ]
            parts.append(rod(spout, [0.26, 0.17, 0.1], dice.main, 10, 3))
    return parts


def bottle(dice: Choices) -> list[Part]:
    body, neck = dice(2, 5.5), dice(0.25, 0.6)
    shoulder = body + dice.scale(0.3, 2.2)
    top = shoulder + dice.scale(0.1, 1.6)
    waist = dice.pick(1, 1, dice(0.8, 1.1))
    profile = _curve([(0.9, 0), (1, 0.15), (waist, body / 2), (1, body), (neck, shoulder)])
    radii, heights = np.array([*profile, (neck, top)]).T
    flat = np.c_[np.ones(len(radii)), np.interp(radii, [neck, 1], [1, dice.pick(1, dice(0.45, 1))])]
    section = solids.outline(_SIDES, dice.pick(2, 2, dice(2, 5)))
    cap = spun([(neck * 1.12, top), (neck * dice(0.6, 1.12), top + dice(0.2, 0.8))], dice.second)
    parts = [solids.extrude(section, heights, radii[:, None] * flat).painted(dice.main), cap]
    if dice.chance(0.15):
        return [*parts, slab((-0.6, 1.3), 0.3, (top + 0.3, top + 1), dice.second, 0.4)]
    return _laid_down(parts) if dice.chance(0.1) else parts


def can(dice: Choices) -> list[Part]:
    """A tin, or a jar with a lid."""
    height = dice.scale(0.6, 5)
    oblong = solids.outline(_SIDES, dice(3, 8)) * [1, dice(0.5, 1)]
    section = oblong if dice.chance(0.15) else solids.outline(_SIDES)
    if dice.chance(0.6):
        top, sunk = dice.pick(1, 1, dice(0.8, 1)), dice(0.01, 0.1)
        lid = [(top + 0.02, height - 0.06), (top + 0.02, height), (top - 0.05, height)]
        lid.append((top - 0.07, height - sunk))
        body = [(0.97, 0), (1, 0.05), (1, height - 0.1 - (1 - top)), (top, height - 0.1)]
    else:
        top, depth = dice(0.7, 1.05), min(dice(0.2, 0.6), height / 2)
        lid = [(top, height - depth), (top, height - 0.04), (top - 0.04, height)]
        body = [(0.88, 0), (1, 0.12), (1, 0.85 * (height - depth)), (0.9 * top, height - depth)]
    parts = [
        solids.extrude(section, *np.transpose(profile)[::-1]).painted(color)
        for profile, color in ((body, dice.main), (lid, dice.pick(dice.second, np.full(3, 0.65))))
    ]
    return _laid_down(parts) if height > 2 and dice.chance(0.12) else parts


def carton(dice: Choices) -> list[Part]:
    """A packet, a book or a block, on any of its sides."""
    packet = [1, dice(0.55, 1), dice.scale(0.15, 0.7)]
    block = [1, side := dice(0.25, 1), side * dice(0.7, 1)]
    x, y, z = np.roll(dice.pick(packet, packet, packet, block), dice.count(0, 2))
    parts = [slab((-x / 2, x / 2), y / 2, (0, z), dice.main, dice.pick(0, 0, 0, dice(0.06, 0.3)))]
    if z == 1 and dice.chance(0.12):
        gable = solids.extrude(solids.outline(4), [1, 1.2], [(x / 2, y / 2), (x / 2, 0.01)])
        parts.append(gable.painted(dice.second))
    return parts


def fruit(dice: Choices) -> list[Part]:
    """A ball, an apple, a pear, a berry, a potato or a banana."""
    if dice.chance(0.12):
        angles = np.linspace(-1, 1, 7) * dice(0.2, 1)
        path = np.c_[np.sin(angles), np.cos(angles), 0 * angles] / angles[-1]
        radii = dice(0.14, 0.3) * np.array([0.25, 0.85, 1, 1, 1, 0.8, 0.2])
        return [rod(path, radii, dice.main, 12, 3)]
    ball = solids.ball((0, 0, 0), 1, _SIDES).painted(dice.main)
    if dice.chance(0.35):
        return [ball]
    points = ball.vertices.copy()
    height, off_axis = points[:, 2].copy(), np.hypot(*points[:, :2].T)
    points[:, :2] *= 1 + dice.pick(0, dice(-0.15, 0.15), dice(-0.45, 0.35)) * height[:, None]
    points[:, 2] *= 1 - dice.pick(0, dice(0, 0.3)) * np.exp(-((off_axis / 0.3) ** 2))
    points[:, 2] *= dice.pick(dice(0.85, 1.1), dice(0.85, 1.1), dice(1, 1.6))
    for _ in range(3):
        wave = np.array([dice(-2.5, 2.5) for _ in range(3)])
        points *= 1 + dice(0, 0.035) * np.sin(ball.vertices @ wave + dice(0, 6))[:, None]
    parts = [Part(points, ball.faces, dice.main)]
    if dice.chance(0.25):
        top = points[-1, 2]
        parts.append(rod([(0, 0, 0.8 * top), (0.08, 0, top + dice(0.1, 0.4))], 0.04, dice.dark))
    return [part.turned("y", dice(60, 100)) for part in parts] if dice.chance(0.4) else parts


def _laid_down(parts: list[Part]) -> list[Part]:
    return [part.turned("y", 90) for part in parts]
