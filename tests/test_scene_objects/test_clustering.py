"""Clustering, on walls of points whose masks are known."""

import itertools

import numpy as np
import pytest

from data_pipelines.segmentation.sam import Masks
from scene_objects.instances import clustering
from scene_objects.instances.cues import CueReader
from scene_objects.instances.pair_prompts import PairPrompter
from scene_objects.instances.patches import Patches
from scene_objects.instances.prompts import Proposals
from scene_objects.instances.surface import Surface


def wall(shape, moved=lambda points: 0):
    x, z = np.indices(shape)
    points = np.c_[x.ravel(), 0 * x.ravel(), z.ravel()] + 0.5
    return Surface(points + moved(points), 1.0, np.arange(x.size).reshape(1, *shape))


def segmenter(labels, whole_iou, stability):
    """Its first mask has the labels under a prompt's points, and its second may be everything.

    `stability` is that of a first mask with two labels.
    """
    is_stable = np.arange(labels.shape[1]) < stability * labels.shape[1]

    def segment(prompts):
        columns, rows = np.moveaxis(prompts * labels.shape[::-1], -1, 0).astype(int)
        logits, ious = [], []
        for own in labels[rows, columns]:
            sureness = np.where(is_stable | (own[0] == own[1]), 6, 1)
            first = np.where(np.isin(labels, own), sureness, -6)
            logits.append([first, np.full(labels.shape, 6) if whole_iou > 0.5 else first])
            ious.append([0.8, whole_iou])
        return Masks(np.array(logits), np.array(ious), labels.shape)

    return segment


def proposed(surface, labels_by_view, whole_iou, stability=0.6):
    """Each view has a confident mask for each of its labels, and one mask round everything."""
    pixels, proposals = surface.pixels[0], []
    for view in range(9):
        labels = np.asarray(labels_by_view(view, *np.indices(pixels.shape)), int)
        masks = np.array([labels > 0, *(labels == number for number in np.unique(labels))])
        ious = np.r_[whole_iou, np.full(len(masks) - 1, 0.8)]
        proposals.append(
            Proposals(pixels, labels, masks, ious, segmenter(labels, whole_iou, stability))
        )
    return proposals


def grouped(surface, labels_by_view, whole_iou=0.0, has_support=True, count=0, stability=0.6):
    proposals = proposed(surface, labels_by_view, whole_iou, stability)
    return clustering.by_masks(surface, proposals, has_support, count)[surface.pixels[0]]


def side_by_side(view, x, z):
    return 1 + (x >= 50)


def stacked(view, x, z):
    return 1 + (z >= 50)


def test_masks_group_a_surface_although_some_are_wrong():
    def labels(view, x, z):
        return [1 + 0 * x, 1 + (x >= 10)][view] if view < 2 else side_by_side(view, x, z)

    owners = grouped(wall((90, 30)), labels, stability=0.3)
    assert (owners[:50] == 1).all()
    assert (owners[50:] == 2).all()


def test_a_part_that_rests_on_another_joins_it_whatever_the_masks_say():
    assert grouped(wall((30, 90)), stacked).max() == 1


@pytest.mark.parametrize(("aside", "objects"), [(0, 1), (60, 2)])
def test_a_floating_part_joins_only_what_is_beneath_it(aside, objects):
    def lifted(points):
        return (points[:, 2:] > 50) * [aside, 0, 20]

    assert grouped(wall((20, 70), lifted), stacked, whole_iou=0.1).max() == objects


@pytest.mark.parametrize(("has_support", "objects"), [(False, 1), (True, 2)])
def test_without_a_support_what_touches_is_one_object(has_support, objects):
    assert grouped(wall((90, 30)), side_by_side, has_support=has_support).max() == objects


@pytest.mark.parametrize(("iou", "objects"), [(0.8, 1), (0.1, 2)])
def test_parts_join_if_the_views_have_a_plausible_mask_round_both(iou, objects):
    assert grouped(wall((70, 30)), side_by_side, iou).max() == objects


@pytest.mark.parametrize(("iou", "objects"), [(0.8, 1), (0.1, 2)])
def test_tracked_objects_are_merged_by_the_masks_and_keep_their_numbers(iou, objects):
    surface = wall((90, 30))
    owners = np.where(surface.points[:, 0] < 50, 7, 3)
    merged = clustering.revised(surface, proposed(surface, side_by_side, iou), owners)
    np.testing.assert_array_equal(merged, owners if objects == 2 else 7)


def test_views_from_one_side_need_more_evidence_to_merge_tracked_objects():
    surface = wall((90, 30))
    owners = np.where(surface.points[:, 0] < 50, 7, 3)
    counts = [
        [len(set(clustering.revised(surface, proposals, owners, side))) for side in (0, 1)]
        for proposals in (proposed(surface, side_by_side, iou) for iou in np.arange(1, 9) / 10)
    ]
    assert [1, 2] in counts
    assert [2, 1] not in counts


@pytest.mark.parametrize(("stability", "objects"), [(0.6, 2), (0.9, 1)])
def test_a_doubtful_pair_joins_if_a_point_on_each_gives_a_stable_mask(stability, objects):
    assert grouped(wall((90, 30)), side_by_side, 0.2, stability=stability).max() == objects


@pytest.mark.parametrize(("stability", "count"), [(0.6, 1), (0.9, 2)])
def test_a_known_count_decides_a_doubtful_pair(stability, count):
    owners = grouped(wall((90, 30)), side_by_side, 0.2, count=count, stability=stability)
    assert owners.max() == count


@pytest.mark.parametrize(
    ("is_outlined", "gap", "kept"), [(False, 0, 0), (True, 0, 3), (False, 20, 3)]
)
def test_a_fringe_that_no_mask_outlines_is_no_object(is_outlined, gap, kept):
    surface = wall((90, 30), lambda points: (points[:, :1] > 80) * [gap, 0, 0])
    proposals = proposed(surface, lambda view, x, z: 1 + (x >= 80), 0.0)
    if not is_outlined:
        proposals = [each._replace(ious=each.ious * [0, 1, 0]) for each in proposals]
    is_fringe = surface.points[:, 0] > 80
    revised = clustering.revised(surface, proposals, np.where(is_fringe, 3, 7))
    np.testing.assert_array_equal(revised, np.where(is_fringe, kept, 7))


def test_a_group_whose_foot_is_hidden_does_not_rest_on_the_one_beside_it():
    surface = wall((90, 30), lambda points: (points[:, :1] > 70) * [0, 0, 25])
    assert grouped(surface, lambda view, x, z: 1 + (x >= 70)).max() == 2


def test_the_cues_from_prompts_are_those_of_the_segmenters_masks():
    surface = wall((90, 30))
    patches = Patches(surface, 2.5, 2.3)
    patches.groups = 1 * (patches.cubes[:, 0] >= 20)
    proposals = proposed(surface, side_by_side, 0.6, stability=0.4)
    cues = PairPrompter(patches, proposals).cues(np.array([1]), np.array([0]))
    np.testing.assert_allclose(np.ravel(cues), [1, 1, 1, 0.6**3, 0.6**3, 0.8**3, 0.4])


@pytest.mark.parametrize("seed", range(3))
def test_the_cues_from_masks_match_a_count_of_pixels(seed):
    random, surface, proposals = np.random.default_rng(seed), wall((40, 10)), []
    patches = Patches(surface, 2.5, 2.3)
    patches.groups = np.digitize(patches.cubes[:, 0], [2, 5, 10])
    for _ in range(4):
        points = np.where(random.random((40, 10)) < 0.7, surface.pixels[0], -1)
        low, high = np.sort(random.integers(0, 41, (2, 12, 1, 1)), axis=0)
        masks = (low <= np.indices((40, 10))[0]) & (np.indices((40, 10))[0] < high)
        proposals.append(Proposals(points, 0 * points, masks, random.random(12), None))
    smaller, larger, cues, _ = CueReader(patches, proposals, True).candidates(1)
    assert {*itertools.pairwise(range(4))} <= {*zip(smaller, larger, strict=True)}

    for pair, both in enumerate(zip(smaller, larger, strict=True)):
        best, weights = [], []
        for points, _, masks, ious, _ in proposals:
            groups = np.where(points >= 0, patches.groups[patches.of_point[points]], -1)
            shares = np.array([masks[:, groups == group].mean(1) for group in both])
            has, lacks = shares > 0.6, shares < 0.2
            kinds = has[0] & has[1], has[0] & lacks[1], lacks[0] & has[1]
            best.append([ious[kind].max(initial=0) for kind in kinds])
            weights.append(min((groups == group).sum() for group in both) ** 0.5)
        np.testing.assert_allclose(
            np.array(cues)[:3, pair], np.average(best, 0, weights), atol=1e-6
        )
