"""Mending a field never loses its largest piece."""

import numpy as np
import pytest
from scipy import ndimage

from data_pipelines.geometry import pieces
from data_pipelines.geometry.fields import Field


def assert_keeps_the_largest(solid):
    labels, _ = ndimage.label(solid)
    largest = labels == np.bincount(labels[solid]).argmax()
    mended = pieces.one_piece(Field(np.where(solid, 1.0, -1.0), np.zeros(3), 1.0), widest_gap=1)
    assert ndimage.label(mended.field.values > 0)[1] == 1
    assert (mended.field.values[largest] > 0).all()
    return mended


@pytest.mark.parametrize("places", [(3, 4), (2, 3), (0, 7), (6, 7)])
def test_two_single_cells(places):
    solid = np.zeros((8, 8, 8), bool)
    solid[places, places, places] = True
    assert assert_keeps_the_largest(solid).joined == 1


@pytest.mark.parametrize("seed", range(12))
def test_scattered_cells(seed):
    random = np.random.default_rng(seed)
    solid = random.random(random.integers(4, 10, 3)) < 0.03
    solid[-1, -1, -1] = True
    assert_keeps_the_largest(solid)
