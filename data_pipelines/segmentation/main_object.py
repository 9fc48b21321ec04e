"""Finds the one object that a photo is of, with or without a prompt from the user.

Points along the frame ask for the background. What that leaves over shows where to ask for objects,
and tells a whole object from a part, which has more foreground around it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from data_pipelines.segmentation import edges, regions, sam, supports
from data_pipelines.segmentation.prompt import Prompt

_SIZE = 320
_FRAME = [(x, y) for x in (0.02, 0.5, 0.98) for y in (0.02, 0.5, 0.98) if (x, y) != (0.5, 0.5)]
_CENTRAL_BOXES = np.array([(0.1, 0.1, 0.9, 0.9), (0.25, 0.25, 0.75, 0.75)])
_LEAST_IOU = 0.1  # As SAM predicts it, which is low for the whole of an intricate object.
_SAME = 0.7  # The IoU from which two masks show the same thing.
_LEFTOVER_TRUST = 0.9  # Its predicted IoU is the background's, which is the easier to get right.


class Found(NamedTuple):
    """A photo's main object.

    Attributes:
        alpha: uint8 [height, width], 255 on the object. All 0 if there is none.
        confidence: From 0 to 1. Good masks get about 0.5 to 0.8; under 0.45, look at it.
    """

    alpha: np.ndarray
    confidence: float


class _Candidate(NamedTuple):
    logits: np.ndarray
    mask: np.ndarray
    quality: float  # Predicted IoU times stability.
    contrast: float
    score: float


def find_object(picture: np.ndarray, prompt: Prompt | None = None) -> Found:
    """Cuts the main object out of a uint8 [height, width, 3] picture.

    A prompt, in fractions of the picture, chooses another.

    Raises:
        Unavailable: If the weights cannot be had.
    """
    # With this shape, prompts are in fractions of the picture.
    embedding = sam.embed(picture, _SIZE)._replace(shape=(1, 1))
    if prompt:
        return _prompted(picture, embedding, prompt)
    leftover, leftover_iou = _leftover(embedding)
    candidates = _propose(embedding, leftover, leftover_iou)
    if not candidates:
        return Found(np.zeros(picture.shape[:2], np.uint8), 0.0)
    scores = np.array([candidate.score for candidate in candidates])
    best, votes = candidates[scores.argmax()], (scores / scores.max()) ** 4
    overlaps = np.array([regions.iou(best.mask, candidate.mask) for candidate in candidates])
    logits = np.stack([candidate.logits for candidate in candidates]).clip(-8, 8)
    agreed = np.average(logits, 0, votes * (overlaps >= _SAME)).astype(np.float32)
    thing = supports.thing_on(embedding, best.mask)
    whole = agreed + _around(best.mask, leftover) / 2
    alpha = edges.matte(picture, whole if thing is None else thing)
    merit = best.quality * best.contrast * (1 - regions.framed(best.mask))
    confidence = np.sqrt(merit) * np.average(overlaps, weights=votes)
    return Found(alpha, float(confidence) if alpha.any() else 0.0)


def _prompted(picture: np.ndarray, embedding: sam.Embedding, prompt: Prompt) -> Found:
    """A box has one answer. A point gives a rough mask, whose box is then asked for."""
    points, box = [prompt.point] if prompt.point else [], np.array(prompt.box)
    if not prompt.box:
        mask = _round_point(embedding, prompt.point)
        if not mask.any():
            return Found(np.zeros(picture.shape[:2], np.uint8), 0.0)
        points, box = [*points, *regions.spread_points(mask, 3)], regions.box(mask)
    masks = sam.segment(embedding, [points] if points else None, boxes=[box])
    return Found(edges.matte(picture, masks.logits[0, 0]), float(masks.ious[0, 0]))


def _round_point(embedding: sam.Embedding, point: Sequence[float]) -> np.ndarray:
    """The largest plausible mask at a point, as SAM's first answer is often only a part.

    Points that are spread over each answer are asked in turn, and may give a larger one.
    """
    mask, points = np.zeros((_SIZE // 4,) * 2, bool), np.array([point])
    cell = tuple(np.minimum(np.multiply(point[::-1], len(mask)).astype(int), len(mask) - 1))
    for _ in range(3):
        answers = sam.segment(embedding, points[:, None])
        is_plausible = answers.ious >= min(_LEAST_IOU, answers.ious.max())
        holding = [
            m for m in answers.logits[is_plausible] > 0 if m[cell] and regions.framed(m) < 0.3
        ]
        mask = regions.without_specks(max([mask, *holding], key=np.sum))
        if not mask.any():
            return mask
        points = regions.spread_points(mask, 4)
    thing = supports.thing_on(embedding, mask)
    return thing > 0 if thing is not None and thing[cell] > 0 else mask


def _leftover(embedding: sam.Embedding) -> tuple[np.ndarray, float]:
    """The logits of all that is not background, and a guess at their IoU."""
    background = sam.segment(embedding, [_FRAME])
    # The network's outermost cells are unreliable.
    logits = np.pad(-background.logits[0, 0, 2:-2, 2:-2], 2, "edge")
    return logits, _LEFTOVER_TRUST * background.ious[0, 0]


def _around(mask: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The logits in and next to a region, and negative ones elsewhere."""
    return np.where(regions.grown(mask, 2), logits, np.minimum(logits, -2))


def _propose(embedding: sam.Embedding, leftover: np.ndarray, iou: float) -> list[_Candidate]:
    """Asks with boxes, then again with points and a box for each of the likeliest regions."""
    foreground = special.expit(leftover)
    blobs = regions.pieces(ndimage.binary_opening(leftover > 0, np.ones((2, 2))), 3)

    boxes = [*_CENTRAL_BOXES, *map(regions.box, blobs)]
    candidates = _judge(sam.segment(embedding, boxes=boxes), foreground)
    if blobs:
        alone = _around(blobs[0], leftover)[None, None]
        candidates += _judge(sam.Masks(alone, np.array([[iou]]), embedding.shape), foreground)

    if seeds := blobs[:2] + _best_distinct(candidates, 2):
        points = [regions.spread_points(seed, 4) for seed in seeds]
        boxes = [regions.box(regions.grown(seed, 2)) for seed in seeds]
        candidates += _judge(sam.segment(embedding, points, boxes=boxes), foreground)
    return candidates


def _judge(masks: sam.Masks, foreground: np.ndarray) -> list[_Candidate]:
    """Scores each mask as a main object, and drops those that cannot be one."""
    candidates = []
    qualities = (masks.ious * masks.stability).ravel()
    for logits, quality in zip(np.concatenate(masks.logits), qualities, strict=True):
        mask = regions.without_specks(logits > 0)
        contrast = regions.contrast(mask, foreground) if mask.any() else 0.0
        if score := quality * contrast * regions.prominence(mask):
            candidates.append(_Candidate(logits, mask, quality, contrast, score))
    return candidates


def _best_distinct(candidates: list[_Candidate], count: int) -> list[np.ndarray]:
    masks: list[np.ndarray] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        if all(regions.iou(candidate.mask, mask) < _SAME for mask in masks):
            masks.append(candidate.mask)
    return masks[:count]
