"""Cases worked by hand."""

import numpy as np
import pytest

from mulmon_tf import metrics


def views(*rows):
    return np.array(rows)[:, None]


def test_rmse_sums_over_channels():
    truth = np.zeros((1, 1, 2, 3))
    predicted = np.array([[[[0.3, 0.4, 0], [0, 0, 0]]]])
    assert metrics.rmse(truth, predicted) == pytest.approx((0.25 / 2) ** 0.5)


def test_two_objects_may_share_a_slot_only_in_the_authors_miou():
    table = metrics.ious(views([0, 0, 1, 1, 1, 2]), views([3, 3, 1, 1, 1, 1]))
    assert metrics.miou(table) == pytest.approx((1 + 3 / 4 + 1 / 4) / 3)
    assert metrics.one_to_one_miou(table) == pytest.approx((1 + 3 / 4 + 0) / 3)


def test_slots_that_swap_objects_lose_only_under_one_matching():
    truth = views([0, 1, 2], [0, 1, 2], [0, 1, 2])
    table = metrics.ious(truth, views([0, 1, 2], [0, 1, 2], [0, 2, 1]))
    assert metrics.miou(table) == metrics.one_to_one_miou(table) == 1
    assert metrics.matched_miou(table, metrics.match(table)) == pytest.approx((1 + 1 + 1 / 3) / 3)


def test_an_iou_of_a_twentieth_counts_as_nothing():
    table = metrics.ious(views([1] + [0] * 19), views([0] * 20))
    assert metrics.miou(table) == metrics.one_to_one_miou(table) == pytest.approx(0.95 / 2)


def test_an_object_out_of_sight_does_not_count_in_that_view():
    truth = views([0, 1, 2, 2], [0, 0, 2, 2])
    assert metrics.miou(metrics.ious(truth, truth)) == 1


def test_foreground_ari():
    # Of 15 pairs, 6 share an object, 3 a slot, and 2 both: (2 - 1.2) / (4.5 - 1.2).
    truth, slots = views([0, 1, 1, 1, 2, 2, 2]), views([5, 0, 0, 1, 1, 2, 2])
    assert metrics.foreground_ari(truth, slots) == pytest.approx(0.8 / 3.3)
    assert metrics.foreground_ari(views([0, 1, 1]), views([0, 3, 3])) == 1
    assert metrics.foreground_ari(views([0, 1, 1]), views([0, 3, 2])) == 0
    assert metrics.foreground_ari(views([0, 0, 0], [0, 1, 1]), views([0, 1, 2], [0, 3, 3])) == 1
    assert metrics.foreground_ari(views([0, 0]), views([0, 1])) is None


def test_inputs_are_checked():
    with pytest.raises(ValueError, match="float"):
        metrics.rmse(np.zeros((2, 3), np.uint8), np.zeros((2, 3)))
    with pytest.raises(ValueError, match="integer"):
        metrics.ious(views([0, 1]), views([0.2, 0.8]))
