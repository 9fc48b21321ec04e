"""How a lens bends rays onto its picture.

Rays are [..., 3] in OpenCV's axes: x right, y down, z forward. Points are [..., 2], in focal
lengths from the principal point. What a lens cannot map is NaN.

These are not pycolmap's, because nerfstudio and instant-ngp have models that it lacks, and because
it is unsafe to import beside other libraries (see `formats/colmap_worker.py`).
"""

import abc
import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial.polynomial import polyval

Numbers = tuple[float, ...]


class Distortion(abc.ABC):
    """A mapping both ways between rays and points."""

    name: str

    @abc.abstractmethod
    def points(self, rays: np.ndarray) -> np.ndarray:
        """Where rays of any length land."""

    @abc.abstractmethod
    def rays(self, points: np.ndarray) -> np.ndarray:
        """The unit rays that land on points."""


@dataclasses.dataclass(frozen=True)
class _Pinhole(Distortion):
    name: str = "pinhole"

    def points(self, rays: np.ndarray) -> np.ndarray:
        return rays[..., :2] / np.where(rays[..., 2:] > 0, rays[..., 2:], np.nan)

    def rays(self, points: np.ndarray) -> np.ndarray:
        rays = np.concatenate([points, np.ones_like(points[..., :1])], -1)
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


PINHOLE = _Pinhole()


@dataclasses.dataclass(frozen=True)
class Panorama(Distortion):
    """The whole sphere: x is the longitude, and y the latitude or, for `equal_area`, its sine."""

    equal_area: bool = False
    name: str = "equirectangular"

    @property
    def intrinsics(self) -> np.ndarray:
        """Those that fit the sphere to a picture, in fractions of its sides."""
        return np.array([0.5 / np.pi, 0.5 if self.equal_area else 1 / np.pi, 0.5, 0.5])

    def points(self, rays: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(rays, -1, 0)
        latitude = np.arctan2(y, np.hypot(x, z))
        return np.stack([np.arctan2(x, z), np.sin(latitude) if self.equal_area else latitude], -1)

    def rays(self, points: np.ndarray) -> np.ndarray:
        longitude, y = np.moveaxis(points, -1, 0)
        latitude = np.arcsin(np.clip(y, -1, 1)) if self.equal_area else y
        level = np.cos(latitude)
        rays = [level * np.sin(longitude), np.sin(latitude), level * np.cos(longitude)]
        return np.stack(rays, -1)


# A profile gives a point's radius from its ray's angle to the axis, and some coefficients.


def _perspective(angle: np.ndarray, k: Numbers) -> np.ndarray:
    radius = np.tan(angle)
    return radius * polyval(radius**2, (1, *k))


def _rational(angle: np.ndarray, k: Numbers) -> np.ndarray:
    return _perspective(angle, k[:3]) / polyval(np.tan(angle) ** 2, (1, *k[3:]))


def _fisheye(angle: np.ndarray, k: Numbers) -> np.ndarray:
    return angle * polyval(angle**2, (1, *k))


def _field_of_view(angle: np.ndarray, k: Numbers) -> np.ndarray:
    omega = k[0] or 1e-9
    return np.arctan(2 * np.tan(angle) * np.tan(omega / 2)) / omega


def _division(angle: np.ndarray, k: Numbers) -> np.ndarray:
    radius = np.tan(angle)
    return 2 * radius / (1 + np.sqrt(1 - 4 * k[0] * radius**2))


def _unified(angle: np.ndarray, k: Numbers) -> np.ndarray:
    (alpha, beta), sine, cosine = k, np.sin(angle), np.cos(angle)
    return sine / (alpha * np.sqrt(beta * sine**2 + cosine**2) + (1 - alpha) * cosine)


def _f_theta(angle: np.ndarray, k: Numbers) -> np.ndarray:
    """The coefficients run the other way: they give the angle from the radius."""
    radii = np.linspace(0, np.pi, 8192)
    angles = polyval(radii, k)
    end = _rising(angles)
    return np.interp(angle, angles[:end], radii[:end], right=np.nan)


def _rising(values: np.ndarray) -> int:
    """How many values there are before they stop rising."""
    return 1 + int(np.argmin(np.append(np.diff(values) > 0, False)))


@dataclasses.dataclass(frozen=True)
class Radial(Distortion):
    """A profile round the axis, plus small shifts for a lens that is off centre.

    Attributes:
        name: For messages.
        profile: Gives the radius from the angle and the coefficients.
        coefficients: The profile's.
        tangential: OpenCV's p1 and p2.
        prism: The shift in x for r² and r⁴, then the same in y.
        shifts_last: Takes the shifts at the profile's radius, and not at that of an ideal lens.
    """

    name: str
    profile: Callable[[np.ndarray, Numbers], np.ndarray]
    coefficients: Numbers = ()
    tangential: Numbers = (0, 0)
    prism: Numbers = (0, 0, 0, 0)
    shifts_last: bool = False

    def points(self, rays: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(rays, -1, 0)
        direction, length = _polar(x, y)
        angle = np.arctan2(length, z)
        angle = np.where(angle <= _table(self)[0][-1], angle, np.nan)
        radius = self.profile(angle, self.coefficients)
        return np.stack(direction * radius + self._shift(direction, angle, radius), -1)

    def rays(self, points: np.ndarray) -> np.ndarray:
        angles, radii = _table(self)
        target = np.moveaxis(points, -1, 0)
        shift = np.zeros_like(target)
        for _ in range(30):  # The shifts are small, so each round gains a digit or two.
            direction, radius = _polar(*(target - shift))
            angle = np.interp(radius, radii, angles)
            before, shift = shift, self._shift(direction, angle, radius)
            unsettled = np.abs(shift - before).max(0) > 1e-7
            if not unsettled.any():
                break
        angle = np.where(unsettled | (radius > radii[-1]), np.nan, angle)
        return np.stack([*(direction * np.sin(angle)), np.cos(angle)], -1)

    def _shift(self, direction: np.ndarray, angle: np.ndarray, radius: np.ndarray) -> np.ndarray:
        if not any(self.tangential + self.prism):
            return np.zeros_like(direction)
        if not self.shifts_last:
            radius = angle if self.profile is _fisheye else np.tan(angle)
        (x, y), squared = direction * radius, radius**2
        (p1, p2), (s1, s2, s3, s4) = self.tangential, self.prism
        across = 2 * p1 * x * y + 2 * p2 * x * x + squared * (p2 + s1 + s2 * squared)
        down = 2 * p2 * x * y + 2 * p1 * y * y + squared * (p1 + s3 + s4 * squared)
        return np.stack([across, down])


def _polar(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    length = np.hypot(x, y)
    return np.stack([x, y]) / np.maximum(length, 1e-30), length


@functools.lru_cache(maxsize=64)
def _table(lens: Radial) -> tuple[np.ndarray, np.ndarray]:
    """Angles and their radii, as far as a polynomial goes before it folds back."""
    angles = np.linspace(0, np.pi if lens.profile in _WIDE else np.radians(89), 16384)
    with np.errstate(all="ignore"):
        radii = lens.profile(angles, lens.coefficients)
        end = _rising(radii)
    return angles[:end], radii[:end]


_WIDE = (_fisheye, _unified, _f_theta)


def brown(radial: Sequence[float], tangential: Sequence[float] = (0, 0)) -> Distortion:
    """OpenCV's usual model, with any number of radial terms."""
    if not any([*radial, *tangential]):
        return PINHOLE
    return Radial("radial-tangential", _perspective, tuple(radial), tuple(tangential))


def rational(k: Sequence[float]) -> Distortion:
    """OpenCV's eight coefficients: k1, k2, p1, p2, k3, k4, k5, k6."""
    if not any(k[5:]):
        return brown((*k[:2], k[4]), k[2:4])
    return Radial("rational", _rational, (*k[:2], *k[4:]), tuple(k[2:4]))


def fisheye(
    radial: Sequence[float], tangential: Sequence[float] = (0, 0), prism: Sequence[float] = (0, 0)
) -> Distortion:
    """OpenCV's fisheye model, which is equidistant if it has no coefficients."""
    shifts = (prism[0], 0, prism[1], 0)
    return Radial("fisheye", _fisheye, tuple(radial), tuple(tangential), shifts)


def fisheye_624(k: Sequence[float]) -> Distortion:
    """Project Aria's model: six radial, two tangential and four prism coefficients."""
    return Radial("fisheye", _fisheye, tuple(k[:6]), (k[7], k[6]), tuple(k[8:]), shifts_last=True)


def field_of_view(omega: float) -> Distortion:
    """Devernay and Faugeras's model."""
    return Radial("field-of-view", _field_of_view, (omega,))


def division(k: float) -> Distortion:
    """Fitzgibbon's model."""
    return Radial("division", _division, (k,))


def unified(alpha: float, beta: float) -> Distortion:
    """The enhanced unified camera model."""
    return Radial("unified", _unified, (alpha, beta))


def f_theta(coefficients: Sequence[float]) -> Distortion:
    """A ray's angle as a polynomial in its point's radius, constant term first."""
    return Radial("f-theta", _f_theta, tuple(coefficients))
