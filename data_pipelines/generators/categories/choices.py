"""The random choices and colours of one generated shape."""

import colorsys
import dataclasses
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from scipy import ndimage

from data_pipelines.geometry.mesh import Part

Option = TypeVar("Option")


class Choices:
    """A source of choices for one shape, with its palette: `main`, `second`, `trim` and `dark`."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self.main = self.color()
        self.second = self.main if self.chance(0.35) else self.color()
        self.trim = self.second if self.chance(0.3) else self.color()
        self.dark = self.color() * self(0.1, 0.5)

    def __call__(self, low: float, high: float) -> float:
        return float(self._random.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return float(np.exp(self(np.log(low), np.log(high))))

    def count(self, least: int, most: int) -> int:
        return int(self._random.integers(least, most + 1))

    def chance(self, probability: float) -> bool:
        return self(0, 1) < probability

    def pick(self, *options: Option) -> Option:
        return options[self.count(0, len(options) - 1)]

    def color(self) -> np.ndarray:
        saturation = self.pick(self(0, 0.12), self(0.15, 0.6), self(0.3, 0.9))
        hue = self.pick(self(0.03, 0.13), self(0, 1), self(0, 1))
        return np.array(colorsys.hsv_to_rgb(hue, saturation, self(0.3, 1.0)))

    def textured(self, parts: Sequence[Part]) -> list[Part]:
        """Now and then, gives all the parts of one colour a grain or a pattern."""
        if not self.chance(0.3):
            return list(parts)
        noise = self._random.normal(size=(32, 32))
        noise = ndimage.gaussian_filter(
            noise, (self.scale(0.5, 6), self.scale(0.5, 6)), mode="wrap"
        )
        noise = (noise - noise.min()) / np.ptp(noise)
        pattern = noise.round() if self.chance(0.3) else noise
        texture = (
            255 * (1 - self(0.15, 0.6) * pattern[..., None] * self._random.uniform(0.7, 1, 3))
        ).astype(np.uint8)
        projection = self._random.normal(size=(3, 2)) * self(0.7, 2.5)
        color = self.pick(self.main, self.second)
        return [
            dataclasses.replace(part, uv=part.vertices @ projection, texture=texture)
            if np.array_equal(part.color, color)
            else part
            for part in parts
        ]
