"""Asks the 2D segmenter about the fitted surface: first what is on it, then for outlines."""

import numpy as np
from scipy import ndimage

from data_pipelines import images, segmentation
from scene_objects.calibration.photos import ViewBatch, farthest

_PROMPTS = 24
_SURE, _STABLE = 0.6, 0.8
_AGREES = 0.55  # The IoU with the fitted outline, from which a mask is believed.


class Prompter:
    """One view, cropped to the fitted surface so that small objects get more pixels."""

    def __init__(self, photos: ViewBatch, view: int, covered: np.ndarray) -> None:
        rows, columns = np.flatnonzero(covered.any(1)), np.flatnonzero(covered.any(0))
        margin = max(covered.shape) // 20
        self._crop = tuple(
            slice(max(span[0] - margin, 0), span[-1] + margin + 1) if len(span) else slice(None)
            for span in (rows, columns)
        )
        self._covered = covered
        self._embedding = segmentation.embed(images.to_bytes(photos.colors[view][self._crop]))

    def things(self) -> np.ndarray:
        """Numbers the whole things on the surface from 1. A part is painted over by its whole."""
        covered, found = self._covered[self._crop], np.zeros(self._covered.shape, np.int32)
        inner = np.argwhere(ndimage.binary_erosion(covered, iterations=2))[::3, ::-1] + 0.5
        if not len(inner):
            return found
        masks = segmentation.segment(self._embedding, inner[farthest(inner, _PROMPTS), None])
        small = ndimage.zoom(covered, np.divide(masks.logits.shape[2:], covered.shape), order=0)
        areas = (masks.logits > 0).sum((2, 3))
        is_good = (masks.ious > _SURE) & (masks.stability > _STABLE)
        is_good &= ((masks.logits > 0) & small).sum((2, 3)) > 0.7 * areas
        is_good[:, 0] = False
        labels, claimed = found[self._crop], np.zeros(small.shape, bool)
        for prompt, index in np.argwhere(is_good)[np.argsort(-(areas * masks.ious**4)[is_good])]:
            mask = masks.logits[prompt, index] > 0
            if claimed[mask].mean() < 0.3:
                labels[(masks.enlarged(prompt, index) > 0) & (labels == 0)] = labels.max() + 1
                claimed |= mask
        return found

    def outlines(self, fitted: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Redraws a map of object ids. Also returns the ids whose masks are believed."""
        own, found = fitted[self._crop], np.zeros_like(fitted)
        ids = [int(each) for each in np.flatnonzero(np.bincount(own[own > 0]) >= 30)]
        if not ids:
            return found, []
        points, boxes = [], []
        for number in ids:
            mask = ndimage.binary_opening(own == number)
            mask = mask if mask.any() else own == number
            pixels, depth = np.argwhere(mask)[:, ::-1], ndimage.distance_transform_edt(mask)[mask]
            deep = pixels[np.argsort(-depth)[: max(len(depth) // 4, 1)]] + 0.5
            points.append(np.resize(deep[farthest(deep, 3)], (3, 2)))
            boxes.append([*pixels.min(0), *(pixels.max(0) + 1)])
        masks = segmentation.segment(self._embedding, points, boxes=boxes)
        best, believed = np.zeros(own.shape, np.float32), []
        for prompt, number in enumerate(ids):
            logits, mask = masks.enlarged(prompt), own == number
            if ((logits > 0) & mask).sum() > _AGREES * ((logits > 0) | mask).sum():
                logits = np.where(_is_crumb(logits > 0), -1, logits)
                found[self._crop][logits > best] = number
                best = np.maximum(best, logits)
                believed.append(number)
        return found, believed


def _is_crumb(mask: np.ndarray) -> np.ndarray:
    labels = ndimage.label(mask, np.ones((3, 3)))[0]
    areas = np.bincount(labels[mask])
    return mask & (areas < 0.05 * areas.max())[labels]
