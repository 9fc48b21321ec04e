"""Fits opacities and colours to the photos, coarse to fine."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import ndimage

from data_pipelines.geometry.fields import Field
from scene_objects import threads
from scene_objects.calibration.photos import UNKNOWN, ViewBatch
from scene_objects.volume import background, ray_marching
from scene_objects.volume.ray_marching import UNEXPLAINED, Rays

_CLEAR, _SOLID = -7.0, 2.5  # The range of a cell's logit.
_FOG = -4.5
_RATE = 14.0
_SMOOTHING = 0.35
_OBJECT_COST = 0.05  # Of two explanations that are as good, the background is the simpler.
_FIRMNESS = 0.03
_MASK_COST = 0.5


@dataclasses.dataclass(frozen=True)
class Volume:
    """Opacity and colour on those points of a lattice where an object may be."""

    lattice: Field
    index: np.ndarray
    cells: np.ndarray

    @classmethod
    def fog(cls, lattice: Field, allowed: np.ndarray) -> Self:
        index = np.where(allowed, np.cumsum(allowed, dtype=np.int32).reshape(allowed.shape), 0)
        cells = np.full((allowed.sum() + 1, 4), 0.5, np.float32)
        cells[0, 0], cells[1:, 0] = _CLEAR, _FOG
        return cls(lattice, index.astype(np.int32), cells)

    @property
    def logits(self) -> Field:
        return self.lattice.holding(self.cells[self.index, 0])

    def roads(self) -> np.ndarray:
        """The map by which rays skip all that is empty."""
        is_live = np.zeros(len(self.cells), bool)
        is_live[1:] = ndimage.maximum_filter(self.logits.values, 3)[self.index > 0] > _CLEAR + 1
        return ray_marching.road_map(self.index, is_live)

    def lines(self, roads: np.ndarray, photos: ViewBatch, view: int) -> np.ndarray:
        """See `ray_marching.pixel_lines`."""
        inverse = photos.unprojections()[view]
        inverse[:, 3] -= self.lattice.corner
        return ray_marching.pixel_lines(roads, inverse / self.lattice.spacing, photos.valid[view])

    def depths(self, photos: ViewBatch) -> np.ndarray:
        """[view, row, column] along the optical axis; infinite where no object is."""
        roads = self.roads()

        def of_view(view: int) -> np.ndarray:
            lines = self.lines(roads, photos, view)
            distances = ray_marching.stops(roads, self.cells, lines.reshape(-1, 9))
            return distances.reshape(photos.size) / lines[..., 8]

        return np.array(threads.each(of_view, range(len(photos))))


def fit(
    volume: Volume,
    photos: ViewBatch,
    clear: np.ndarray | None,
    hints: np.ndarray | None,
    rounds: int,
    tick: Callable[[], object] = lambda: None,
) -> None:
    """Descends the loss, and changes the volume's cells.

    Each round takes a quarter of the pixels. A colour goes straight to its robust mean, and a logit
    moves by its gradient over the light that reaches it, so that hidden cells keep pace.

    Args:
        volume: To start from.
        photos: In the stage's frame.
        clear: See `background.costs`.
        hints: [view, row, column]: above 0 where a pixel is believed to show an object, and below
            0 where not, up to ±1.
        rounds: How many.
        tick: Is called after each.
    """
    roads = volume.roads()
    quarters = _rays(volume, roads, photos, clear, hints)
    index, cells = volume.index, volume.cells
    places = np.flatnonzero(index)
    strides = np.array(index.strides) // index.itemsize
    beside = index.ravel()[np.clip(places + np.r_[strides, -strides][:, None], 0, index.size - 1)]
    slack = max(0.025 / volume.lattice.spacing, 2.0)
    floor = 0.6 - volume.lattice.corner[2] / volume.lattice.spacing
    for number in range(rounds):
        if number in (5, 9, 14):
            roads = volume.roads()
        found = ray_marching.tally(roads, cells, quarters[number % 4], slack, _FIRMNESS, floor)
        cells[:, 1:] = found.colors
        if number >= 2:  # The colours come first.
            light = found.light[1:]
            usual = np.quantile(light[::17], 0.75) if len(light) else 0
            logits = cells[1:, 0] + _RATE * found.gain[1:] / (light + 0.03 * usual + 1e-12)
            logits += _SMOOTHING * (cells[:, 0][beside].mean(0) - cells[1:, 0])
            cells[1:, 0] = np.clip(logits, _CLEAR, _SOLID)
        tick()


def _rays(
    volume: Volume,
    roads: np.ndarray,
    photos: ViewBatch,
    clear: np.ndarray | None,
    hints: np.ndarray | None,
) -> list[Rays]:
    """The rays that meet the volume, in four interleaved sets."""
    wanted = np.zeros_like(photos.valid)

    def of_view(view: int) -> np.ndarray:
        lines = volume.lines(roads, photos, view)
        wanted[view] = lines[..., 7] > 0
        return lines[wanted[view]]

    table = np.concatenate(threads.each(of_view, range(len(photos))))
    behind = np.minimum(background.costs(photos, wanted, clear), UNEXPLAINED + 0.1)
    views, rows, columns = np.nonzero(wanted)
    belief = np.zeros(len(table), np.float32) if hints is None else hints[wanted]
    masks = photos.masks[wanted]
    belief = np.where(masks == UNKNOWN, belief, np.where(masks > 0, 2, -2))
    measured = photos.depths[wanted] * table[:, 8]
    # A measured point that is in the volume is not the background, and no cell before one is full.
    layer = table[:, 2] + measured * table[:, 5]
    height = layer * volume.lattice.spacing + volume.lattice.corner[2]
    measured *= (height > 0.025) | (belief <= 0)  # What shows an object does not see the support.
    is_object = (measured > 0) & (measured < table[:, 7]) & (height > 0.025)
    not_behind = _MASK_COST * np.maximum(belief, 0) + 0.5 * is_object
    not_object = _OBJECT_COST + _MASK_COST * np.maximum(-belief, 0)
    terms = np.c_[behind + not_behind, not_object, measured, not_behind].astype(np.float32)
    colors = photos.colors[wanted]
    quarter = (rows + views) % 2 * 2 + (rows + columns + views // 2) % 2
    return [Rays(table[quarter == n], colors[quarter == n], terms[quarter == n]) for n in range(4)]


def refined(volume: Volume, kept: np.ndarray, spacing: float, margin: int) -> Volume:
    """A finer volume round some of a volume's points, that starts as it does but less sure."""
    near = volume.lattice.holding(ndimage.maximum_filter(kept, 2 * margin + 1) - 0.5)
    low, high = near.bounds()
    lattice = Field.empty(low, high, spacing)
    lowest = max(lattice.corner[2], 0) if low[2] > 0 else 0.0
    lattice = dataclasses.replace(lattice, corner=np.r_[lattice.corner[:2], lowest])
    scale, offset = spacing / near.spacing, (lattice.corner - near.corner) / near.spacing
    allowed = (
        ndimage.affine_transform(
            near.values, [scale] * 3, offset, lattice.values.shape, order=0, mode="nearest"
        )
        > 0
    )
    finer = Volume.fog(lattice, allowed)
    places = (np.argwhere(allowed) * scale + offset).T
    for channel in range(4):
        coarse = volume.cells[volume.index, channel]
        finer.cells[1:, channel] = ndimage.map_coordinates(coarse, places, order=1, mode="nearest")
    finer.cells[1:, 0] = np.clip(finer.cells[1:, 0] - 1, _FOG, 0)
    return finer
