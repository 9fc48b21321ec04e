"""Finds the one object that a photo is of, without a prompt from the user."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from voxel_ige.segmenter import edges, regions, sam

_SIZE = 320
_FRAME = [(x, y) for x in (0.02, 0.5, 0.98) for y in (0.02, 0.5, 0.98) if (x, y) != (0.5, 0.5)]
_CORNERS = [(x, y) for x in (0.04, 0.96) for y in (0.04, 0.96)]
_CENTRAL_BOXES = [(0.1, 0.1, 0.9, 0.9), (0.25, 0.25, 0.75, 0.75)]


class Found(NamedTuple):
    """A photo's main object.

    Attributes:
        alpha: uint8 [height, width], 255 on the object.
        confidence: From 0 to 1, low when the mask is doubtful.
    """

    alpha: np.ndarray
    confidence: float


def find_object(picture: np.ndarray) -> Found:
    """Cuts the main object out of a uint8 [height, width, 3] picture.

    Raises:
        Unavailable: If the weights cannot be had.
    """
    embedding = sam.embed(picture, _SIZE)._replace(shape=(1, 1))
    foreground = _foreground(embedding)
    solid = ndimage.binary_opening(foreground > 0.5, np.ones((2, 2)))
    blobs = regions.pieces(solid, 3)
    boxes = [*_CENTRAL_BOXES, *map(regions.box, blobs)]
    candidates = _candidates(sam.segment(embedding, boxes=boxes), foreground)
    seeds = [*blobs[:2], *(c.mask for c in _distinct(candidates, 2))]
    if seeds:
        candidates += _candidates(_ask_again(embedding, seeds), foreground)
    if not candidates:
        return Found(np.zeros(picture.shape[:2], np.uint8), 0.0)
    best = max(candidates, key=lambda c: c.score)
    return Found(edges.matte(picture, best.logits), best.quality)


class _Candidate(NamedTuple):
    logits: np.ndarray
    mask: np.ndarray
    quality: float
    score: float


def _foreground(embedding: sam.Embedding) -> np.ndarray:
    masks = sam.segment(embedding, [_FRAME])
    return 0.5 - 0.5 * np.tanh(masks.logits[0, 0] / 2)


def _ask_again(embedding: sam.Embedding, seeds: list[np.ndarray]) -> sam.Masks:
    points = [regions.spread_points(seed, 4) for seed in seeds]
    return sam.segment(embedding, points, boxes=[regions.box(seed) for seed in seeds])


def _candidates(masks: sam.Masks, foreground: np.ndarray) -> list[_Candidate]:
    found = []
    qualities = masks.ious * masks.stability
    for logits, quality in zip(np.concatenate(masks.logits), qualities.ravel(), strict=True):
        mask = regions.without_specks(logits > 0)
        if mask.any():
            score = quality * regions.prominence(mask) * foreground[mask].mean()
            found.append(_Candidate(logits, mask, float(quality), score))
    return found


def _distinct(candidates: list[_Candidate], count: int) -> list[_Candidate]:
    kept: list[_Candidate] = []
    for candidate in sorted(candidates, key=lambda c: -c.score):
        if len(kept) < count and all(regions.iou(candidate.mask, k.mask) < 0.7 for k in kept):
            kept.append(candidate)
    return kept
