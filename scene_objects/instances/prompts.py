"""Prompts SAM in one view: first for whatever stands there, and then for each object's outline."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from PIL import Image
from scipy import ndimage

from data_pipelines import segmentation
from data_pipelines.segmentation import regions
from data_pipelines.segmentation.sam import Masks
from scene_objects.calibration.photos import ViewBatch, crop
from scene_objects.instances.surface import NO_DEPTH, OUTSIDE, SUPPORT, Surface

_BATCH = 4
_DOUBT = -2.0  # A logit.


@dataclasses.dataclass(frozen=True)
class PromptConfig:
    """How SAM is asked, and which of its masks are used.

    Attributes:
        size: The side of the picture that it sees.
        most_prompts: Point prompts for the proposals of one view.
        patience: It stops earlier, once so many batches of four prompts have added nothing.
        least_iou: The IoU that SAM predicts for a proposal.
        unsure_iou: The same for a mask that only labels what no such proposal covers.
        least_stability: Its stability score.
        least_raised: Of a proposal's pixels with a depth, the share that is on the surface.
        least_measured: The share of all its pixels that is on the surface.
        most_framed: The share of its outline that is the picture's frame.
        most_pieces: A prompt on a plain background can give a mask of scattered specks.
        good_match: An outline that matches the object's points less well is asked for again.
        box_margin: It is then prompted with its points' box too, widened on each side by this
            share. SAM cuts a mask off at the box, and some of an object usually has no points.
        least_match: An outline that matches them less well than this is not used.
        least_contrast: A pixel is plain if the greys of the 3×3 round it span less. Stereo spreads
            an object's edge over a plain background in every view alike.
    """

    size: int = 448
    most_prompts: int = 64
    patience: int = 2
    least_iou: float = 0.6
    unsure_iou: float = 0.25
    least_stability: float = 0.8
    least_raised: float = 0.7
    least_measured: float = 0.15
    most_framed: float = 0.45
    most_pieces: int = 25
    good_match: float = 0.75
    box_margin: float = 0.4
    least_match: float = 0.4
    least_contrast: float = 0.008


class Proposals(NamedTuple):
    """What SAM sees on the surface in one view.

    Attributes:
        points: The surface's point at each pixel, as in `Surface.pixels`.
        labels: Masks numbered from 1. Of nested ones, the largest that is confident wins.
        masks: Every mask that lies on the surface, confident or not.
        ious: The IoU that SAM predicts for each of those.
        segment: Answers further prompts: [prompt, point, 2], as x and y from 0 to 1.
    """

    points: Int[np.ndarray, "row column"]
    labels: Int[np.ndarray, "row column"]
    masks: Bool[np.ndarray, "mask row column"]
    ious: Float[np.ndarray, " mask"]
    segment: Callable[[np.ndarray], Masks]


class Outline(NamedTuple):
    """An object's mask in one view, and its IoU with the object's points there."""

    logits: Float[np.ndarray, "row column"]
    match: float


class Prompter:
    """One view, cropped to the surface and turned upright. Its maps are as large as SAM's masks."""

    def __init__(
        self, photos: ViewBatch, surface: Surface, view: int, config: PromptConfig = PromptConfig()
    ) -> None:
        self._photo, self._config, self._side = photos[[view]], config, config.size // 4
        self._turns = round(float(photos.cameras[view].roll) / 90) % 4
        # The crop reaches down to the support, as the lower parts of objects often have no depths.
        points = surface.points[:: 1 + len(surface.points) // 5000]
        drops = np.clip(points[:, 2:], 0, 0.4 * np.ptp(points[:, 2])) * [0, 0, 1]
        places, is_within = self._photo.project(np.r_[points, points - drops])
        places = places[is_within][:, :2] if is_within.sum() > 1 else np.array([[0, 0], [1e9] * 2])
        low, high = np.quantile(places, [0.002, 0.998], axis=0)
        margin = 0.12 * (high - low).max() + 8
        box = np.clip([low - margin, high + margin], 0, photos.size[::-1])
        self._box = box.round().astype(int).reshape(1, 4)
        self._spacing, self.points = surface.spacing, self._resampled(surface.pixels[view])
        fractions = tuple(self._box[0] / (photos.size[::-1] * 2))
        lens = photos.lens(view).resized(config.size, config.size, fractions)
        picture = np.rot90(photos.originals[view].through(lens), self._turns)
        self._embedding = segmentation.embed(np.ascontiguousarray(picture), config.size)
        self._proposals: Proposals | None = None

    @property
    def proposals(self) -> Proposals:
        """Computed once. In Python 3.11, `cached_property` would make all views share one lock."""
        if self._proposals is None:
            self._proposals = self._propose()
        return self._proposals

    def _propose(self) -> Proposals:
        """Prompts with single points, each deep inside what no mask covers yet."""
        config, labels = self._config, np.zeros(self.points.shape, np.int32)
        untried, failures = ndimage.binary_closing(self._measured >= 0), 0
        masks, ious, priorities = [], [], []
        for _ in range(config.most_prompts // _BATCH):
            prompts = _peaks(untried & ~regions.grown(labels > 0, 1), untried)
            if not prompts or failures == config.patience:
                break
            answer = segmentation.segment(self._embedding, 4 * np.array(prompts)[:, None] + 2)
            is_sure = (answer.ious > config.least_iou) & (answer.stability > config.least_stability)
            for place in np.ndindex(answer.ious.shape):
                if place[1] and self._is_thing(mask := answer.logits[place] > 0):
                    masks.append(mask)
                    ious.append(answer.ious[place])
                    priorities.append(is_sure[place] * mask.sum() * ious[-1] ** 4)
            covered, labels[:] = np.count_nonzero(labels), 0
            for index in np.argsort(priorities)[::-1][: np.count_nonzero(priorities)]:
                if (labels[masks[index]] > 0).mean() < 0.3:
                    labels[masks[index] & (labels == 0)] = labels.max() + 1
            failures += int(np.count_nonzero(labels) <= covered + 4)
        # SAM is unsure of an intricate whole, but its mask still ties the confident parts together.
        for index in np.argsort(ious)[::-1]:
            is_left = masks[index] & ~regions.grown(labels > 0, 1)
            if ious[index] > config.unsure_iou and is_left.sum() > 0.2 * masks[index].sum():
                labels[masks[index] & (labels == 0)] = labels.max() + 1
        stacked = np.array(masks, bool).reshape(-1, *labels.shape)
        return Proposals(self._measured, labels, stacked, np.array(ious), self._segment)

    def _segment(self, points: np.ndarray) -> Masks:
        return segmentation.segment(self._embedding, self._config.size * points)

    def clicked(self, place: np.ndarray) -> Bool[np.ndarray, "row column"]:
        """The best mask at an x and y of the view."""
        prompt = 4 * self._cells(place[None])[:, None, ::-1] + 2
        masks = segmentation.segment(self._embedding, prompt)
        things = np.array([self._is_thing(logits > 0) for logits in masks.logits[0]])
        return masks.logits[0, (masks.ious[0] + things).argmax()] > 0

    def outlines(
        self, points: np.ndarray, owners: np.ndarray, earlier: dict[int, Outline]
    ) -> dict[int, Outline]:
        """Each visible object's outline, given points of all objects and the outlines so far."""
        expected = self._splatted(points, owners)
        is_other = (expected > 0) | (self.points == SUPPORT) | (self.points == OUTSIDE)
        outlines = {}
        expected *= self._enclosed
        for number in np.flatnonzero(np.bincount(expected[expected > 0]) >= 6).tolist():
            own = expected == number
            # A pixel of which nothing is known counts a little against a mask that takes it in.
            # So does the support within a rim, as it may be the floor of a dish.
            costs = np.where(is_other & ~(_filled(own) & (self.points == SUPPORT)), 1, 0.1)
            prompt = self._config.size * regions.spread_points(own, 4)[None]
            tried = [earlier[number].logits] if number in earlier else []
            corners = regions.box(own).reshape(2, 2)
            corners += self._config.box_margin * (corners - corners[::-1])
            for box in (None, self._config.size * corners.clip(0, 1).reshape(1, 4)):
                best = _best(tried, own, costs)
                if best.match < self._config.good_match:
                    masks = segmentation.segment(self._embedding, prompt, boxes=box)
                    tried += list(masks.logits[0][masks.ious[0] > masks.ious.max() - 0.15])
            if (best := _best(tried, own, costs)).match > self._config.least_match:
                outlines[number] = best
        return outlines

    def labels(self, outlines: dict[int, Outline]) -> Int[np.ndarray, "row column"]:
        """The object at each pixel of the whole view."""
        left, top, right, bottom = self._box[0]
        labels = np.zeros(self._photo.size, np.uint8)
        highest = np.zeros((bottom - top, right - left), np.float32)
        for number, (logits, _) in outlines.items():
            # A wide region of doubt is taken in: other views can carve, but restore nothing.
            logits = np.where(ndimage.minimum_filter(logits, 3) > _DOUBT, logits.clip(0.5), logits)
            is_speck = (logits > 0) & ~regions.without_specks(logits > 0, 0.03)
            small = Image.fromarray(np.rot90(np.where(is_speck, -1, logits), -self._turns))
            large = np.asarray(small.resize(highest.shape[::-1], Image.Resampling.BICUBIC))
            labels[top:bottom, left:right][large > highest] = number
            highest = np.maximum(highest, large)
        return labels

    @functools.cached_property
    def textured(self) -> Bool[np.ndarray, "row column"]:
        """Where the picture has some contrast."""
        contrast = ndimage.morphological_gradient(self._photo.colors[0].mean(-1), 3)
        return self._resampled(contrast) >= self._config.least_contrast

    @functools.cached_property
    def _enclosed(self) -> Bool[np.ndarray, "row column"]:
        """What no edge encloses is a plain background, whatever points fall on it."""
        return _filled(self.textured)

    @functools.cached_property
    def _measured(self) -> Int[np.ndarray, "row column"]:
        """`points` without those on a plain background, which would make it pass for a thing."""
        return np.where(self._enclosed | (self.points < 0), self.points, NO_DEPTH)

    def misses(self, labels: np.ndarray, points: np.ndarray) -> Bool[np.ndarray, " point"]:
        """Which points fall on a map of labels where it has none."""
        places, is_within = self._photo.project(points)
        cells = self._cells(places[0, :, :2]).clip(0, self._side - 1)
        return is_within[0] & ~regions.grown(labels > 0, 1)[tuple(cells.T)]

    def _is_thing(self, mask: np.ndarray) -> bool:
        # The floor of a dish is as low as the support.
        is_floor = _filled(mask & (self._measured >= 0)) & (self._measured == SUPPORT)
        points, config = self._measured[mask & ~is_floor], self._config
        raised = np.count_nonzero(points >= 0)
        return bool(
            raised > config.least_raised * np.count_nonzero(points != NO_DEPTH)
            and raised > config.least_measured * len(points)
            and regions.framed(mask) < config.most_framed
            and ndimage.label(mask)[1] <= config.most_pieces
        )

    def _resampled(self, layer: np.ndarray) -> np.ndarray:
        return np.rot90(crop(layer[None], self._box, (self._side,) * 2)[0], self._turns)

    def _cells(self, places: np.ndarray) -> np.ndarray:
        """The rows and columns, in the maps, of places in the view."""
        x, y = ((places - self._box[0, :2]) / (self._box[0, 2:] - self._box[0, :2])).T
        for _ in range(self._turns):
            x, y = y, 1 - x
        return np.floor(np.c_[y, x] * self._side).astype(int)

    def _splatted(self, points: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """The object that each cell is expected to show, by a z-buffer of the points."""
        places, is_within = self._photo.project(points)
        measured = self._photo.look_up(self._photo.depths, places)[0]
        depths, cells = places[0, :, 2], self._cells(places[0, :, :2])
        is_drawn = is_within[0] & ((cells >= 0) & (cells < self._side)).all(1)
        is_drawn &= (measured == 0) | (np.abs(depths - measured) < 4 * self._spacing)
        order = np.flatnonzero(is_drawn)[np.argsort(-depths[is_drawn])]
        labels, nearest = np.zeros(self.points.shape, int), np.full(self.points.shape, np.inf)
        labels[tuple(cells[order].T)], nearest[tuple(cells[order].T)] = owners[order], depths[order]
        return labels * (nearest < ndimage.minimum_filter(nearest, 3) + 10 * self._spacing)


def _filled(rim: np.ndarray) -> np.ndarray:
    """A rim and what it closes in, across small gaps."""
    return ndimage.binary_fill_holes(regions.grown(rim, 1))


def _peaks(uncovered: np.ndarray, untried: np.ndarray) -> list[tuple[int, int]]:
    """The x and y of a few points that are deep inside a region. They are cleared in `untried`."""
    depths, peaks = ndimage.distance_transform_edt(uncovered), list[tuple[int, int]]()
    rows, columns = np.indices(depths.shape)
    while len(peaks) < _BATCH and (depth := depths.max()) > 1.4:
        row, column = divmod(int(depths.argmax()), depths.shape[1])
        distances = np.hypot(rows - row, columns - column)
        depths[distances < 2 * depth + 2] = 0
        untried[distances < depth / 2 + 1] = False
        peaks.append((column, row))
    return peaks


def _best(tried: list[np.ndarray], own: np.ndarray, costs: np.ndarray) -> Outline:
    """The mask with the best soft IoU with `own`. Each pixel outside `own` has a cost."""
    outlines = [Outline(own * 0.0, 0.0)]
    for logits in tried:
        # What SAM is unsure of counts against a mask on either side.
        shared, added = ((logits > 1) & own).sum(), costs[(logits > -1) & ~own].sum()
        outlines.append(Outline(logits, shared / (own.sum() + added)))
    return max(outlines, key=lambda each: each.match)
