"""Matches SIFT features between pairs of pictures, without trusting the cameras."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipelines import images
from run_harness.errors import UserError
from scene_objects import threads
from scene_objects.calibration import sift_worker
from scene_objects.calibration.photos import ViewBatch

_PARTNERS = 4
_RATIO = 0.8


class Matches(NamedTuple):
    """For each match and each of its two ends: the view, the feature's number, and its x and y."""

    views: np.ndarray
    features: np.ndarray
    places: np.ndarray

    def where(self, kept: np.ndarray) -> "Matches":
        return Matches(*(each[kept] for each in self))


def match(photos: ViewBatch) -> Matches:
    """Matches each picture with those that look most like it."""
    grey = images.to_bytes(photos.colors @ np.array([0.3, 0.55, 0.15], np.float32))
    shares = np.array_split(grey, min(threads.COUNT, len(grey)))
    found = [each for share in threads.each(_features, shares) for each in share]
    places, descriptors = [], []
    for (keypoints, vectors), valid in zip(found, photos.valid, strict=True):
        pixels = np.minimum(keypoints[:, ::-1].astype(int), np.subtract(valid.shape, 1))
        is_valid = valid[tuple(pixels.T)]
        vectors = vectors[is_valid].astype(np.float32).reshape(-1, 128)
        places.append(keypoints[is_valid])
        descriptors.append(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))
    starts, rows = np.cumsum([0, *map(len, places)]), [np.zeros((0, 4), int)]
    for one, other in _pairs(descriptors):
        here, there = _mutual(descriptors[one], descriptors[other])
        views = np.tile([one, other], (len(here), 1))
        rows.append(np.c_[views, starts[one] + here, starts[other] + there])
    table = np.concatenate(rows)
    return Matches(table[:, :2], table[:, 2:], np.concatenate(places)[table[:, 2:]])


def _features(grey: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "grey.npy"), grey)
        command = [sys.executable, "-P", sift_worker.__file__, folder]
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if ended.returncode:
            raise UserError(f"COLMAP could not find features: {ended.stderr.strip()[-200:]}")
        with np.load(Path(folder, "features.npz")) as found:
            return [(found[f"places_{n}"], found[f"descriptors_{n}"]) for n in range(len(grey))]


def _pairs(descriptors: list[np.ndarray]) -> list[tuple[int, int]]:
    """A trial on the coarsest features, which come last, tells which pictures overlap."""
    counts = np.zeros((len(descriptors),) * 2)
    for one, other in zip(*np.triu_indices(len(counts), 1), strict=True):
        common = _mutual(descriptors[one][-400:], descriptors[other][-400:])[0]
        counts[one, other] = counts[other, one] = 1 + len(common)
    best = np.argsort(-counts, axis=1)[:, : min(_PARTNERS, len(counts) - 1)]
    pairs = [(one, other) for one, row in enumerate(best.tolist()) for other in row]
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _mutual(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features that are each other's nearest, and by a clear margin."""
    if min(len(ours), len(theirs)) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    similarity, here = ours @ theirs.T, np.arange(len(ours))
    there = similarity.argmax(1)
    best = similarity[here, there]
    is_mutual = similarity.max(0)[there] == best
    similarity[here, there] = -1
    kept = is_mutual & (1 - best < _RATIO**2 * (1 - similarity.max(1)))
    return here[kept], there[kept]
