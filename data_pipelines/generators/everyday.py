"""The `everyday` layout's shapes, rooms and cameras, which vary as a user's would."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from data_pipelines.cameras.pinhole import RING_DISTANCE, Cameras
from data_pipelines.generators import appearance
from data_pipelines.generators.categories import draw_shape
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.generators.figurines import standing
from data_pipelines.generators.settings import SceneSettings
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering import shading
from data_pipelines.rendering.tabletop import Room, Tabletop

_METRES = 1 / 16  # In a unit of the scene.


def shape(kind: str, random: np.random.Generator) -> Part:
    """A new one of a category, in its own colours, as `figurines.standing` places it."""
    parts = draw_shape(kind, random)
    return standing(parts).painted(np.concatenate([shading.corner_colors(each) for each in parts]))


def cameras(settings: SceneSettings, random: np.random.Generator) -> Cameras:
    """One lens, carried by hand round the origin."""
    azimuth, elevation, nearness = random.uniform(
        [[0.0], [15.0], [0.87]], [[360.0], [60.0], [1.13]], (3, settings.views)
    )
    orbit = Cameras.orbit(azimuth, elevation, RING_DISTANCE * nearness, random.uniform(34, 56))
    return Cameras.joined([orbit[[i]].rolled(random.normal(0, 2)) for i in range(len(orbit))])


class SceneRenderer:
    """Objects on a table that is where the lowest of them stands. A seed gives them prints."""

    def __init__(self, parts: Sequence[Part], room: Room, seed: int | None = None) -> None:
        self._origin = np.array([0, 0, min(part.vertices[:, 2].min() for part in parts)])
        things = [[part.moved(-self._origin).scaled(_METRES)] for part in parts]
        self._tabletop, self._seed = Tabletop(things, room, self._paint, 96), seed

    def picture(self, camera: Cameras, size: int, samples: int, seed: int) -> np.ndarray:
        """It has no noise, and so no use for a number of samples or a seed."""
        return self._tabletop.photo(self._in_metres(camera), size)

    def mask(self, camera: Cameras, size: int) -> np.ndarray:
        return self._tabletop.layers(self._in_metres(camera), size)[0]

    def _in_metres(self, camera: Cameras) -> Cameras:
        return camera.rebased(self._origin, np.eye(3), _METRES)

    def _paint(self, number: int, seen: shading.GBuffer) -> np.ndarray:
        if self._seed is None:
            return seen.colors
        return appearance.decorated(seen, np.random.default_rng([self._seed, number]), 5.0)


def in_a_room(
    settings: SceneSettings, parts: Sequence[Part], random: np.random.Generator
) -> SceneRenderer:
    room, seed = _room(random, settings.table_edges), int(random.integers(2**31))
    if settings.light_pools and random.uniform() < settings.light_pools:
        room = _unevenly_lit(room, random)
    return SceneRenderer(parts, room, seed)


def _unevenly_lit(room: Room, random: np.random.Generator) -> Room:
    """Adds three pools of light, as of spotlights, and dims the rest to make up for them."""
    pools = random.uniform([-0.45, -0.45, 0.1, 0.0], [0.45, 0.45, 0.4, 0.8], (3, 4))
    room = dataclasses.replace(room, pools=pools)
    dimming = 1 / float(room.gain(np.zeros(3)))
    return dataclasses.replace(
        room, ambient=room.ambient * dimming, strengths=room.strengths * dimming
    )


def _room(random: np.random.Generator, edges: float) -> Room:
    dice, reach = Choices(random), random.uniform(0.5, 1.1)

    def material(roughest: float) -> np.ndarray:
        wood = random.uniform([0.8, 0.58, 0.35], [0.9, 0.72, 0.55]) * dice(0.45, 1)
        cloth = (0.5 + dice(0.2, 0.8) * (dice.color() - 0.5)) * dice(0.6, 1.2)
        color = dice.pick(wood, cloth, dice(0.25, 0.92) * random.uniform(0.96, 1.04, 3))
        return np.stack([color, color * dice(0, roughest)])

    lamps = np.r_[[[*random.normal(0, 0.7, 2), 1]], random.normal([0, 0, 0.9], 0.7, (5, 3))]
    strengths = np.r_[dice(0, 0.6), random.uniform(0.05, 0.17, 5)][:, None]
    return Room(
        grain=_grain(dice.count(0, 63)),
        table=material(0.1),
        floor=material(0.2),
        reach=reach if dice.chance(edges) else np.inf,
        lamps=lamps / np.linalg.norm(lamps, axis=1, keepdims=True),
        strengths=strengths * np.exp(random.normal(0, 0.05, 3)),
        ambient=dice(0.2, 0.55),
    )


@functools.cache
def _grain(number: int) -> np.ndarray:
    """Wood, weave or stains."""
    random = np.random.default_rng([3, number])
    widths = np.exp(random.uniform(np.log(1), np.log(30), 2))
    noise = ndimage.gaussian_filter(random.normal(size=(256, 256)), widths, mode="wrap")
    return (noise - noise.mean()) / noise.std()
