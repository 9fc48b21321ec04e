"""The mixture's likelihood along rays, and what each cell should do about it.

Each point along a ray stops it with some probability, and then explains its pixel by its colour.
A ray that nothing stops is explained by the background. The loss is the expected cost of the
explanation. That is linear in each point's probability, so a fit ends in solid surfaces and not in
fog.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from scipy import ndimage

from scene_objects import threads

NOISE = 0.1  # The distance between two colours that costs one half.
_GRAIN = 0.02  # A difference that is smaller than this tells nothing.
UNEXPLAINED = 0.6  # The cost of a pixel of which nothing is known.
STEP = 0.8  # Between samples, in cells.
_DIM = 0.004  # A ray ends once so little of it is left.
_LONGEST = 1024
_MARGIN = 0.15  # By which an object must beat the background, to be made firm.


class Rays(NamedTuple):
    """Rays in a lattice's own units, in which its points have whole coordinates.

    Attributes:
        lines: [rays, 8]: origin, unit direction, and the distances between which to look.
        colors: [rays, 3].
        terms: [rays, 4]: the background's cost, an object's extra cost, the measured distance or
            0, and the support's extra cost.
    """

    lines: np.ndarray
    colors: np.ndarray
    terms: np.ndarray


class Tallies(NamedTuple):
    """Sums over the rays, for each cell.

    Attributes:
        light: How much of the rays reaches it.
        gain: How far the loss would fall if it were more opaque: minus its gradient by opacity.
        colors: [cells, 3]: a robust mean of the pixels that see it.
        loss: Of all the rays.
    """

    light: np.ndarray
    gain: np.ndarray
    colors: np.ndarray
    loss: float


def road_map(index: np.ndarray, is_live: np.ndarray) -> np.ndarray:
    """An index in which each point that is not live holds minus its distance from one that is."""
    live = index * is_live[index]
    gaps = ndimage.distance_transform_cdt(live == 0, "chessboard") if live.any() else 1000
    return (live - gaps).astype(np.int32)


def tally(
    roads: np.ndarray,
    cells: np.ndarray,
    rays: Rays,
    slack: float,
    firmness: float = 0.0,
    floor: float = -1.0,
) -> Tallies:
    """Sends rays through a sparse lattice.

    Args:
        roads: From `road_map`: each point's row in `cells`. Row 0 is for those that are left out.
        cells: [rows, 4]: the logit of the opacity, and a colour.
        rays: See `Rays`.
        slack: How far a measured distance may be off, in cells.
        firmness: Is added to a cell's gain for each ray that a deeper cell would stop. Fewer views
            see into a pit, and so agree more easily; without this, plain surfaces cave in.
        floor: The height, in cells, up to which a point belongs to the support.
    """
    parts = threads.each(
        lambda some: _tally(
            roads, cells, *(column[some] for column in rays), slack, firmness, floor
        ),
        threads.shares(len(rays.lines)),
    )
    total, loss = np.sum([sums for sums, _ in parts], 0), sum(each for _, each in parts)
    is_lit = total[:, 5:] > 1e-12
    colors = np.where(is_lit, total[:, 2:5] / np.maximum(total[:, 5:], 1e-12), cells[:, 1:])
    return Tallies(total[:, 0], total[:, 1], colors, loss)


@numba.njit(cache=True, inline="always", fastmath=True)
def mismatch(red: float, green: float, blue: float) -> float:
    """The cost of a difference in colour. It levels off at 1, so that outliers count little."""
    distance = np.sqrt(red * red + green * green + blue * blue + _GRAIN**2)
    return distance / (distance + NOISE)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _tally(
    roads: np.ndarray,
    cells: np.ndarray,
    lines: np.ndarray,
    colors: np.ndarray,
    terms: np.ndarray,
    slack: float,
    firmness: float,
    floor: float,
) -> tuple[np.ndarray, float]:
    loss, sums = 0.0, np.zeros((len(cells), 6), np.float32)
    samples = np.empty((_LONGEST, 5), np.float32)
    rows, shares = np.empty((_LONGEST, 8), np.uint32), np.empty((_LONGEST, 8), np.float32)
    for ray in range(len(lines)):
        x0, y0, z0, dx, dy, dz, distance, far = _line(lines, ray)
        pixel = colors[ray, 0], colors[ray, 1], colors[ray, 2]
        light, count = 1.0, 0
        while distance < far and light > _DIM and count < _LONGEST:
            x, y, z = x0 + distance * dx, y0 + distance * dy, z0 + distance * dz
            road = roads[np.uint32(x + 0.5), np.uint32(y + 0.5), np.uint32(z + 0.5)]
            if road < 0:
                distance += STEP * -road
                continue
            logit = red = green = blue = np.float32(0)
            for corner in range(8):
                i, j, k, share = _corner(x, y, z, corner)
                row = np.uint32(max(roads[i, j, k], 0))
                rows[count, corner], shares[count, corner] = row, share
                logit, red = logit + share * cells[row, 0], red + share * cells[row, 1]
                green, blue = green + share * cells[row, 2], blue + share * cells[row, 3]
            cost = mismatch(red - pixel[0], green - pixel[1], blue - pixel[2])
            # The weight under which a mean of colours lowers that cost.
            samples[count, 3] = (1 - cost) ** 3 / (cost + 0.15)
            if terms[ray, 2] > 0:
                cost += 0.5 * min(abs(distance - terms[ray, 2]) / slack, 1)
            opacity = 1 / (1 + np.exp(-logit))
            samples[count, 0], samples[count, 1] = light, opacity
            # The lowest layer is the support, which it stands in for where no other view sees that.
            is_object = z > floor
            samples[count, 2] = cost + (terms[ray, 1] if is_object else terms[ray, 3])
            samples[count, 4] = is_object and terms[ray, 0] > cost + _MARGIN
            light, count, distance = light * (1 - opacity), count + 1, distance + STEP
        behind, stopped = (terms[ray, 0], 0.0) if light > _DIM else (samples[count - 1, 2], 1.0)
        for sample in range(count - 1, -1, -1):
            reached, opacity, cost = samples[sample, 0], samples[sample, 1], samples[sample, 2]
            gain = np.float32(behind - cost + firmness * stopped * samples[sample, 4])
            for corner in range(8):
                row, share = rows[sample, corner], reached * shares[sample, corner]
                sums[row, 0] += share
                sums[row, 1] += share * gain
                share *= samples[sample, 3]
                sums[row, 2] += share * pixel[0]
                sums[row, 3] += share * pixel[1]
                sums[row, 4] += share * pixel[2]
                sums[row, 5] += share
            behind += opacity * (cost - behind)
            stopped += opacity * (samples[sample, 4] - stopped)
        loss += behind
    return sums, loss


@numba.njit(cache=True, inline="always")
def _line(lines: np.ndarray, ray: int) -> tuple[float, ...]:
    origin = lines[ray, 0], lines[ray, 1], lines[ray, 2]
    direction = lines[ray, 3], lines[ray, 4], lines[ray, 5]
    return (*origin, *direction, lines[ray, 6], lines[ray, 7])


@numba.njit(cache=True, inline="always", fastmath=True)
def _corner(x: float, y: float, z: float, corner: int) -> tuple[Any, ...]:
    """The indices and the share of one of the eight points round a place."""
    i, j, k = int(x) + (corner >> 2), int(y) + (corner >> 1 & 1), int(z) + (corner & 1)
    share = (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k))
    return np.uint32(i), np.uint32(j), np.uint32(k), np.float32(share)


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def stops(roads: np.ndarray, cells: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The distance at which half of each ray has been stopped, or infinity."""
    found = np.full(len(lines), np.inf, np.float32)
    for ray in range(len(lines)):
        x0, y0, z0, dx, dy, dz, distance, far = _line(lines, ray)
        light = 1.0
        while distance < far:
            x, y, z = x0 + distance * dx, y0 + distance * dy, z0 + distance * dz
            road = roads[np.uint32(x + 0.5), np.uint32(y + 0.5), np.uint32(z + 0.5)]
            if road > 0:
                logit = np.float32(0)
                for corner in range(8):
                    i, j, k, share = _corner(x, y, z, corner)
                    logit += share * cells[np.uint32(max(roads[i, j, k], 0)), 0]
                before, light = light, light / (1 + np.exp(logit))
                if light < 0.5:
                    found[ray] = distance + STEP * ((before - 0.5) / (before - light) - 0.5)
                    break
            distance += STEP * max(-road, 1)
    return found


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def pixel_lines(roads: np.ndarray, inverse: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """[row, column, 9]: each pixel's line from its first live cell, and its length for each depth.

    `inverse` is one of `ViewBatch.unprojections`, into the lattice's units. A line that meets no
    live cell ends at 0.
    """
    lines = np.zeros((wanted.size, 9), np.float32)
    for ray in range(wanted.size):
        row, column = divmod(ray, wanted.shape[1])
        for axis in range(3):
            slope = inverse[axis, 0] * (column + 0.5) + inverse[axis, 1] * (row + 0.5)
            lines[ray, axis], lines[ray, 3 + axis] = inverse[axis, 3], slope + inverse[axis, 2]
        lines[ray, 8] = np.sqrt(lines[ray, 3] ** 2 + lines[ray, 4] ** 2 + lines[ray, 5] ** 2)
        near, far = 0.0, 1e9
        for axis in range(3):
            lines[ray, 3 + axis] /= lines[ray, 8]
            slope = lines[ray, 3 + axis] if abs(lines[ray, 3 + axis]) > 1e-9 else 1e-9
            one = (0.01 - inverse[axis, 3]) / slope
            other = (roads.shape[axis] - 1.01 - inverse[axis, 3]) / slope
            near, far = max(near, min(one, other)), min(far, max(one, other))
        x0, y0, z0, dx, dy, dz, _, _ = _line(lines, ray)
        while wanted[row, column] and near < far:
            x, y, z = x0 + near * dx, y0 + near * dy, z0 + near * dz
            road = roads[np.uint32(x + 0.5), np.uint32(y + 0.5), np.uint32(z + 0.5)]
            if road > 0:
                lines[ray, 6], lines[ray, 7] = near, far
                break
            near += STEP * -road
    return lines.reshape((*wanted.shape, 9))
