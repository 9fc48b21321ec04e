"""Tools, toys, shoes, bags, stools and small machines."""

from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator

from data_pipelines.generators.categories import vehicles
from data_pipelines.generators.categories.blocks import pair, plate, rod, slab, spun
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import mesh, solids
from data_pipelines.geometry.mesh import Part


def _ball(centre: object, radii: object, color: np.ndarray, squareness: float = 2.0) -> Part:
    middle, reach = np.asarray(centre, float), np.asarray(radii, float)
    return solids.blob(middle - reach, middle + reach, squareness).painted(color)


def _limb(start: object, end: object, radius: float, color: np.ndarray) -> list[Part]:
    return [rod([start, end], [radius, 0.9 * radius], color, 10), _ball(end, radius, color)]


def _hammer(dice: Choices) -> list[Part]:
    grip, head, reach = dice(0.03, 0.05), dice(0.035, 0.09), dice(0.1, 0.2)
    shaft = rod([(-0.5, 0, 0), (0, 0, 0), (0.45, 0, 0)], [grip, grip, 0.7 * grip], dice.main, 10)
    bar = [(0.45, -reach, 0), (0.46, 0, 0), (0.45 - dice(0, 0.1), reach, 0)]
    return [shaft, rod(bar, [head, head, head * dice(0.2, 1)], dice.second, dice.pick(4, 10), 2)]


def _screwdriver(dice: Choices) -> list[Part]:
    """Or a pen, a brush, a knife or a spoon."""
    joint, grip = dice(-0.15, 0.3), dice(0.025, 0.08)
    path = [(x, 0, 0) for x in (-0.5, -0.46, joint - 0.05, joint)]
    parts = [
        rod(path, grip * np.array([0.6, 1, dice(0.7, 1), 0.6]), dice.main, 12),
        rod([(joint, 0, 0), (0.5, 0, 0)], grip * dice(0.2, 0.6), dice.second),
    ]
    if dice.chance(0.6):
        span = (dice(joint, 0.35), 0.52)
        parts.append(plate(span, dice(0.04, 0.14), (-0.012, 0.012), dice.second, dice(2, 6)))
    depth = dice(0.6, 1)
    return [part.scaled([1, 1, depth]) for part in parts]


def _pliers(dice: Choices) -> list[Part]:
    """Or a clamp, scissors or a spanner."""
    pivot = dice(-0.05, 0.25)
    spread = dice(0.08, 0.35)
    jaw = dice(0, 0.2)
    thick = dice(0.02, 0.06)
    arm = [(-0.5, spread, 0), (-0.25, spread * dice(0.6, 1.1), 0), (pivot, 0.03, 0)]
    arm += [((pivot + 0.5) / 2, jaw + 0.02, 0), (0.5, jaw * dice(0, 0.5), 0)]
    parts = pair(rod(arm, thick * np.array([0.7, 1, 1.2, 1, 0.6]), dice.main, dice.pick(4, 8), 3))
    parts.append(
        spun([(0.08, -1.3 * thick), (0.08, 1.3 * thick)], dice.second).moved([pivot, 0, 0])
    )
    depth = dice(0.6, 2)
    return [part.scaled([1, 1, depth]) for part in parts]


def _drill(dice: Choices) -> list[Part]:
    barrel, height = dice(0.1, 0.17), dice(0.5, 0.8)
    path = [(x, 0, height) for x in (-0.35, -0.3, 0.25, 0.3, 0.5)]
    parts = [
        rod(path, barrel * np.array([0.7, 1, 1, 0.65, 0.5]), dice.main, 12),
        rod([(-0.2, 0, 0.1), (-0.1, 0, height)], dice(0.07, 0.11), dice.second, 10),
        slab((-0.35, dice(0, 0.2)), dice(0.1, 0.17), (0, dice(0.1, 0.2)), dice.dark, 0.3),
    ]
    return [part.turned("x", 90) for part in parts] if dice.chance(0.5) else parts


def tool(dice: Choices) -> list[Part]:
    """Most lie flat, as they would on a bench."""
    return dice.pick(_hammer, _screwdriver, _screwdriver, _pliers, _pliers, _drill)(dice)


def _head(dice: Choices, x: float, z: float, radius: float, squareness: float = 2.0) -> list[Part]:
    parts = [_ball((0, 0, 0), (1, dice(0.9, 1.15), dice(0.85, 1.1)), dice.main, squareness)]
    parts += pair(_ball((0.83, 0.42, 0.25), 0.11, dice.dark * 0.4))
    if dice.chance(0.75):
        muzzle = (dice(0.3, 0.7), dice(0.3, 0.5), dice(0.15, 0.4))
        parts.append(_ball((0.85, 0, -0.2), muzzle, dice.second))
    if dice.chance(0.6):
        parts += pair(_ball((0, 0.75, 0.8), (0.18, 0.33, dice(0.3, 0.7)), dice.main))
    turn = dice.pick(0, 0, dice(-40, 40))
    return [part.turned("z", turn).scaled(radius).moved([x, 0, z]) for part in parts]


def _doll(dice: Choices) -> list[Part]:
    """A bear or a robot, sitting or standing."""
    square = dice.pick(2, 2, dice(2.5, 8))
    width, tall, limb = dice(0.25, 0.42), dice(0.35, 0.5), dice(0.09, 0.19)
    parts = [_ball((0, 0, tall), (width * dice(0.7, 1), width, tall), dice.main, square)]
    head = dice(0.2, 0.42)
    parts += _head(dice, 0.03, 1.85 * tall + 0.7 * head, head, square)
    hand = (
        dice(0, 0.45),
        width + dice(0.05, 0.3),
        tall * dice.pick(dice(0.5, 1.2), dice(0.5, 2.4)),
    )
    parts += pair(*_limb((0, 0.9 * width, 1.5 * tall), hand, 0.85 * limb, dice.second))
    hip = (0, 0.55 * width, limb)
    sitting = (dice(0.35, 0.6), width * dice(0.8, 1.4), limb)
    standing = (0, 0.7 * width, -dice(0, 0.7))
    foot = dice.pick(sitting, standing)
    sole = _ball(
        np.add(foot, [0.06, 0, 0]), (1.4 * limb, 1.1 * limb, 1.1 * limb), dice.trim, square
    )
    return [*parts, *pair(*_limb(hip, foot, limb, dice.second), sole)]


def _bird(dice: Choices) -> list[Part]:
    width, tall, head = dice(0.33, 0.48), dice(0.26, 0.42), dice(0.22, 0.36)
    tail = [(-0.2, 0, tall), (-0.45, 0, 1.3 * tall), (-dice(0.5, 0.7), 0, tall * dice(1.5, 2.3))]
    return [
        _ball((0, 0, tall), (0.5, width, tall), dice.main, dice(2, 2.7)),
        rod(tail, [0.8 * tall, 0.5 * tall, 0.03], dice.main, 12, 2),
        *pair(_ball((-0.05, 0.85 * width, 1.1 * tall), (0.28, 0.1, 0.5 * tall), dice.main)),
        *_head(dice, dice(0.12, 0.3), 1.8 * tall + head * dice(0.4, 0.8), head),
    ]


def _beast(dice: Choices) -> list[Part]:
    girth = dice(0.18, 0.36)
    legs = dice(0.1, 0.6)
    thick = dice(0.06, 0.14)
    head = dice(0.15, 0.33)
    back = legs + girth
    crown = (dice(0.45, 0.65), 0, back + dice(0.1, 0.6))
    return [
        _ball((0, 0, back), (0.5, girth, girth), dice.main, dice(2, 3)),
        rod([(0.3, 0, back), crown], 0.6 * min(girth, head), dice.main, 10),
        rod(
            [(-0.4, 0, back), (-dice(0.55, 1), 0, back + dice(-0.2, 0.3))], [thick, 0.02], dice.main
        ),
        *_head(dice, crown[0], crown[2], head),
        *pair(
            *(
                rod([(x, 0.6 * girth, 0), (x, 0.6 * girth, back)], thick, dice.second, 10)
                for x in (-0.3, 0.3)
            )
        ),
    ]


def _toy_car(dice: Choices) -> list[Part]:
    """A plump car, whose big wheels stand clear of the body."""
    width, wheel, belt = dice(0.22, 0.36), dice(0.11, 0.2), dice(0.32, 0.55)
    cabin = (dice(-0.45, -0.2), dice(0.05, 0.3))
    parts = [
        slab((-0.5, 0.5), width, (0.7 * wheel, belt), dice.main, dice(0.3, 0.8)),
        slab(cabin, 0.85 * width, (belt / 2, belt + dice(0.1, 0.35)), dice.second, dice(0.3, 0.9)),
    ]
    outer = width + dice(0.02, 0.1)
    for x in (-0.3, 0.3):
        tyre = rod([(x, width - 0.08, wheel), (x, outer, wheel)], wheel, dice.dark * 0.5, 16)
        parts += pair(tyre, _ball((x, outer, wheel), (wheel / 2, 0.02, wheel / 2), dice.trim))
    if dice.chance(0.25):
        parts.append(rod([(-0.35, 0, belt), (-0.4, 0, belt + dice(0.3, 0.8))], 0.012, dice.trim))
    return parts


def toy(dice: Choices) -> list[Part]:
    if dice.chance(0.08):
        return [part.scaled([1, 1.4, 1.5]) for part in vehicles.car(dice)]
    return dice.pick(_doll, _doll, _doll, _bird, _beast, _toy_car, _toy_car)(dice)


def shoe(dice: Choices) -> list[Part]:
    """A trainer or a boot, as a stack of outlines from the sole up to the opening."""
    width = dice(0.16, 0.21)
    sole = dice(0.03, 0.11)
    toe = dice(0.08, 0.13)
    instep = dice(0.18, 0.26)
    shaft = dice.pick(dice(0.02, 0.08), dice(0.02, 0.08), dice(0.1, 0.4), dice(0.4, 1.1))
    ankle, top, flare = dice(-0.1, 0.05), sole + instep + shaft, 0.05 * shaft
    levels = [  # Height, heel, toe and half-width.
        (0, -0.48, 0.47, 0.95 * width),
        (sole, -0.5, 0.5, width),
        (sole + 0.7 * toe, -0.5, 0.44, 0.93 * width),
        (sole + toe + 0.02, -0.49, 0.24, 0.83 * width),
        (sole + instep, -0.47, ankle + 0.05, 0.7 * width),
        (top, -0.47 - flare, ankle + flare, 0.65 * width + flare),
    ]
    table = PchipInterpolator(range(6), levels)(np.linspace(0, 5, 11)).tolist()
    lining = np.add(table[-1], [0, 0.02, -0.02, -0.02])
    table += [lining, [sole + 0.05, -0.44, ankle - 0.02, 0.55 * width]]
    section, point = solids.outline(24, dice(2.2, 3)), dice.pick(0.12, 0.12, dice(-0.4, 0))
    rings = np.array(
        [
            [(heel + (tip - heel) * (u + 1) / 2, half * v * (1 + point * u), z) for u, v in section]
            for z, heel, tip, half in table
        ]
    )
    lift = dice(0.1, 0.3) if dice.chance(0.25) else 0.0
    rings[..., 2] += lift * np.interp(rings[..., 0], [-0.3, 0.2], [1, 0])
    parts = [solids.loft(rings[:3]).painted(dice.second), solids.loft(rings[2:]).painted(dice.main)]
    if lift:
        parts.append(
            plate((-0.47, -dice(0.25, 0.38)), dice(0.04, 0.11), (0, lift + 0.01), dice.dark)
        )
    return parts


def bag(dice: Choices) -> list[Part]:
    """A holdall or a handbag with two handles, or a rucksack with a pocket and straps."""
    is_rucksack = dice.chance(0.45)
    x, tall = (
        (dice(0.22, 0.38), dice(1.1, 1.5)) if is_rucksack else (dice(0.12, 0.3), dice(0.4, 0.9))
    )
    heights = tall * np.array([0, 0.06, 0.4, 0.75, 0.93, 1])
    narrowing = np.array([[0.88], [0.98], [1], [0.9], [0.68], [0.3]])
    scales = narrowing ** [dice(0.5, 1.5), dice(0.6, 1) if is_rucksack else dice(0, 0.3)] * [x, 0.5]
    parts = [solids.extrude(solids.outline(24, dice(2.5, 6)), heights, scales).painted(dice.main)]
    if is_rucksack:
        strap = [
            (-0.6 * x, 0.15, 0.9 * tall),
            (-x - dice(0.03, 0.2), 0.25, tall / 2),
            (-x, 0.3, 0.1),
        ]
        pocket = slab(
            (0, x + dice(0.05, 0.2)), 0.4, (0.05, tall * dice(0.4, 0.7)), dice.second, 0.6
        )
        return [*parts, pocket, *pair(rod(strap, 0.035, dice.trim, 6, 3))]
    rise, half, lean = tall + dice(0.15, 0.5), dice(0.12, 0.25), dice(0, 0.6) * x
    arch = [(0.9 * x, half, 0.7 * tall), (lean, 0.6 * half, 0.95 * rise), (lean, 0, rise)]
    handle = pair(rod(arch, dice(0.012, 0.03), dice.second, 6, 3))
    return [*parts, *handle, *(part.scaled([-1, 1, 1]) for part in handle)]


def stool(dice: Choices) -> list[Part]:
    """A seat on three or four splayed legs, with rails between them."""
    count, height, leg = dice.pick(3, 4, 4, 4, 4), dice(0.6, 2.2), dice.scale(0.035, 0.1)
    splay, sides = dice(0, 0.16) * height, dice.pick(4, 8)
    squareness = dice.pick(2, dice(4, 12)) if count == 4 else 2
    angles = np.pi / 4 + np.linspace(0, 2 * np.pi, count + 1)
    corners, reach = np.c_[np.cos(angles), np.sin(angles)], 0.4 if squareness == 2 else 0.58

    def ring(z: float) -> list[tuple[float, ...]]:
        return [(*corner * (reach + splay * (1 - z / height)), z) for corner in corners]

    parts = [plate((-0.5, 0.5), 0.5, (height - dice(0.05, 0.22), height), dice.main, squareness)]
    legs = zip(ring(0)[1:], ring(height - 0.03)[1:], strict=True)
    parts += [rod(ends, leg, dice.second, sides) for ends in legs]
    for _ in range(dice.pick(0, 1, 1, 2)):
        rails = pairwise(ring(height * dice(0.2, 0.7)))
        parts += [rod(ends, 0.7 * leg, dice.second, sides) for ends in rails]
    return parts


def machine(dice: Choices) -> list[Part]:
    """A toaster or a radio; or with a column and an overhang, a coffee maker or a mixer."""
    width, tall, soft = dice(0.25, 0.55), dice(0.5, 1.3), dice.pick(0, dice(0.1, 0.4))
    if dice.chance(0.4):
        parts = [slab((-0.5, 0.5), width, (0, 0.7 * tall), dice.main, soft)]
    else:
        under = tall * dice(0.55, 0.75)
        parts = [
            slab((-0.5, 0.5), width, (0, dice(0.08, 0.25) * tall), dice.second, soft),
            slab((-0.5, dice(-0.2, 0.15)), width, (0, 0.95 * tall), dice.main, soft),
            slab((-0.5, dice(0.3, 0.5)), width, (under, tall), dice.main, soft),
            spun([(0.12, under - 0.15), (0.14, under)], dice.trim).moved([0.25, 0, 0]),
        ]
        if dice.chance(0.5):
            grip = [(0.25, 0, under - 0.08), (dice(0.7, 1), dice(-0.3, 0.3), under - 0.1)]
            parts.append(rod(grip, 0.04, dice.dark))
    low, high = mesh.bounds(parts[:3][-1:])
    for _ in range(dice.count(0, 3)):
        y, z = width * dice(-0.6, 0.6), low[2] + (high[2] - low[2]) * dice(0.3, 0.7)
        parts.append(rod([(0, y, z), (high[0] + 0.04, y, z)], dice(0.03, 0.07), dice.dark, 10))
    return parts
