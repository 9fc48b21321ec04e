"""Finds the one object that a photo is of, without a prompt from the user."""

from typing import NamedTuple

import numpy as np

from voxel_ige.segmenter import sam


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
    embedding = sam.embed(picture)
    box = np.outer([0.05, 0.95], embedding.shape[::-1]).ravel()
    masks = sam.segment(embedding, boxes=[box])
    alpha = np.where(masks.enlarged(0) > 0, np.uint8(255), np.uint8(0))
    return Found(alpha, float(masks.ious[0, 0] * masks.stability[0, 0]))
