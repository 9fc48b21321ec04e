"""SAM 2.1's two steps: embed a picture once, then prompt it with points and boxes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from data_pipelines.segmentation import weights
from run_harness.errors import require

if TYPE_CHECKING:
    from data_pipelines.segmentation.encoder import Features

_INSIDE, _TOP_LEFT, _BOTTOM_RIGHT = 1, 2, 3  # What a prompt's point stands for.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_PROMPTS_AT_ONCE = 4  # More fall out of the processor's cache, and are slower.


class Embedding(NamedTuple):
    """What the network sees in a picture, and the picture's (height, width)."""

    features: "Features"
    shape: tuple[int, int]


class Masks(NamedTuple):
    """Four masks for each prompt.

    The first is the answer to a clear prompt: a box, or several points. The others are three
    readings of an unclear one, such as a button, a shirt and a doll for one point.

    Attributes:
        logits: [prompts, 4, side, side], positive inside. The square is stretched over the whole
            picture, and its side is a quarter of the size given to `embed`.
        ious: [prompts, 4], the network's own guess at each mask's IoU with the truth.
        shape: The picture's (height, width).
    """

    logits: np.ndarray
    ious: np.ndarray
    shape: tuple[int, int]

    @property
    def stability(self) -> np.ndarray:
        """[prompts, 4], each mask's area above a logit of 1 over its area above −1."""
        return self.stability_at(1)

    def stability_at(self, margin: float) -> np.ndarray:
        """The same between the logits `margin` and −`margin`."""
        return (self.logits > margin).sum((2, 3)) / (self.logits > -margin).sum((2, 3)).clip(1)

    def enlarged(self, prompt: int, index: int = 0) -> np.ndarray:
        """One mask's logits at the picture's size."""
        small = Image.fromarray(self.logits[prompt, index])
        return np.asarray(small.resize(self.shape[::-1], Image.Resampling.BILINEAR))


def embed(picture: np.ndarray, size: int = 448) -> Embedding:
    """Runs the costly half of the network.

    Args:
        picture: uint8 [height, width, 3].
        size: The side of the square that it is stretched to, a multiple of 32. The network was
            trained at 1024. Multiples of 224 waste no time on padded attention windows.

    Raises:
        Unavailable: If the weights cannot be had.
    """
    require(
        picture.dtype == np.uint8 and picture.ndim == 3 and picture.shape[2] == 3 and picture.size,
        f"The picture must be uint8 [height, width, 3], not {picture.dtype} {list(picture.shape)}.",
    )
    require(size > 0 and size % 32 == 0, f"The size must be a multiple of 32, not {size}.")
    square = Image.fromarray(picture).resize((size, size), Image.Resampling.BILINEAR)
    pixels = (np.asarray(square, np.float32) / 255 - _MEAN) / _DEVIATION
    return Embedding(weights.load().encode(pixels), picture.shape[:2])


def segment(
    embedding: Embedding,
    points: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    boxes: ArrayLike | None = None,
) -> Masks:
    """Answers a batch of prompts, each made of points, a box or both.

    Coordinates are in the picture's pixels, and its top left corner is (0, 0).

    Args:
        embedding: From `embed`.
        points: [prompts, points, 2], as (x, y).
        labels: [prompts, points]: 1 on the object (the default), 0 off it, −1 for padding.
        boxes: [prompts, 4], as (left, top, right, bottom).
    """
    places, kinds = _join_prompts(points, labels, boxes)
    places = places / embedding.shape[::-1]
    batches = (slice(i, i + _PROMPTS_AT_ONCE) for i in range(0, len(places), _PROMPTS_AT_ONCE))
    network = weights.load()
    answers = [network.decode(embedding.features, places[b], kinds[b]) for b in batches]
    logits, ious = map(np.concatenate, zip(*answers, strict=True))
    return Masks(logits, ious, embedding.shape)


def _join_prompts(
    points: ArrayLike | None, labels: ArrayLike | None, boxes: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns all points and what they stand for. A box is two more points."""
    places, kinds = [], []
    if points is not None:
        points = np.asarray(points, float)
        require(points.ndim == 3 and points.shape[2] == 2, "points must be [prompts, points, 2].")
        labels = np.full(points.shape[:2], _INSIDE) if labels is None else np.asarray(labels)
        are_valid = labels.shape == points.shape[:2] and np.isin(labels, (1, 0, -1)).all()
        require(are_valid, "labels must hold 1, 0 or -1 for each point.")
        places.append(points)
        kinds.append(labels.astype(int))
    if boxes is not None:
        boxes = np.asarray(boxes, float)
        require(boxes.ndim == 2 and boxes.shape[1] == 4, "boxes must be [prompts, 4].")
        places.append(boxes.reshape(-1, 2, 2))
        kinds.append(np.tile([_TOP_LEFT, _BOTTOM_RIGHT], (len(boxes), 1)))
    require(places and len(places[0]), "Give at least one prompt, as points or boxes.")
    require(len(places[0]) == len(places[-1]), "Give as many boxes as sets of points.")
    return np.concatenate(places, 1), np.concatenate(kinds, 1)
