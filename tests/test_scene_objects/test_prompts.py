"""Which of SAM's masks become proposals, with a segmenter whose answer is known."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from data_pipelines import Cameras, segmentation
from data_pipelines.segmentation.sam import Masks
from scene_objects.calibration.photos import Original, ViewBatch
from scene_objects.instances.prompts import Prompter
from scene_objects.instances.surface import SUPPORT, Surface

SIDE = 112
ROWS, COLUMNS = np.indices((SIDE, SIDE))
SQUARE = (np.abs(ROWS - 56) < 30) & (np.abs(COLUMNS - 30) < 20)


def prompter(is_support=False):
    """A textured square on a plain background. Stereo has given all of the picture a depth."""
    greys = np.where(SQUARE, np.random.default_rng(0).random((SIDE, SIDE)), 0.5)
    colors, depths = greys[None, ..., None].repeat(3, -1), np.full((1, SIDE, SIDE), 3.0)
    cameras = Cameras.orbit(np.zeros(1), np.zeros(1), 3, 40)
    photos = ViewBatch(["a"], colors, depths > 0, cameras, depths, np.zeros(depths.shape, int))
    original = Original(photos.lens(0), Image.fromarray(np.uint8(255 * colors[0])))
    points = photos.points(0, depths[0], depths[0] > 0)
    pixels = np.where(is_support, SUPPORT, np.arange(SIDE**2).reshape(depths.shape))
    surface = Surface(points, 0.02, pixels)
    return Prompter(dataclasses.replace(photos, originals=[original]), surface, 0)


def answer_with(mask, monkeypatch):
    def segment(embedding, points):
        logits = np.tile(np.where(mask, 6.0, -6.0), (len(points), 4, 1, 1))
        return Masks(logits, np.full((len(points), 4), 0.9), mask.shape)

    monkeypatch.setattr(segmentation, "embed", lambda picture, size: None)
    monkeypatch.setattr(segmentation, "segment", segment)


@pytest.mark.parametrize(
    ("mask", "is_proposed"),
    [
        pytest.param(SQUARE, True, id="the square"),
        pytest.param(np.fliplr(SQUARE), False, id="the plain background"),
        pytest.param(SQUARE & (ROWS % 6 < 4) & (COLUMNS % 6 < 4), False, id="specks"),
    ],
)
def test_a_proposal_is_a_coherent_mask_that_edges_enclose(monkeypatch, mask, is_proposed):
    answer_with(mask, monkeypatch)
    np.testing.assert_array_equal(prompter().proposals.labels, mask & is_proposed)


@pytest.mark.parametrize(("top", "is_dish"), [(32, True), (0, False)])
def test_a_mask_may_take_in_the_support_only_inside_a_closed_rim(monkeypatch, top, is_dish):
    answer_with(SQUARE, monkeypatch)
    is_low = (top < ROWS) & (ROWS < 80) & (np.abs(COLUMNS - 30) < 15)
    np.testing.assert_array_equal(prompter(is_low).proposals.labels, SQUARE & is_dish)
