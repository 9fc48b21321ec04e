"""Measures, in the proposals and the surface, the evidence that two groups are one object."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from scene_objects.instances.patches import Coverage, Patches
from scene_objects.instances.prompts import Proposals

Value = TypeVar("Value", float, np.ndarray)

_INSIDE, _OUTSIDE = 0.6, 0.2  # The shares of a group's pixels at which a mask has it, or lacks it.
_OVER = 0.5  # The `overlap` from which one group may rest wholly on another.
_LARGE = 300  # Patches. Beyond this, a size tells only how near the cameras were.
_LEAST_CUE = 0.1  # A pair that does not touch needs this much of `together` or of `overlap`.


class Cues(NamedTuple, Generic[Value]):
    """The features of some pairs of groups, or the weight of each feature.

    The first three are the IoU that SAM predicts for its best mask of a kind, or 0 if it offers
    none. They are means over the views, weighted by how much each shows of both groups.

    Attributes:
        together: The mask has both groups.
        smaller_alone: It has the smaller group, and lacks the larger.
        larger_alone: It has the larger, and lacks the smaller.
        overlap: The greater share of either one's footprint that the other's covers.
        larger_size: The logarithm of the larger group's number of patches, up to a limit.
    """

    together: Value
    smaller_alone: Value
    larger_alone: Value
    overlap: Value
    larger_size: Value


class Candidates(NamedTuple):
    """The pairs of groups that may be one object.

    Attributes:
        carried: Up to 1, how far one rests on the other and not on the support, or lies along it
            with over half of its patches. Without a support, it is 1 for groups that touch.
    """

    smaller: Int[np.ndarray, " pair"]
    larger: Int[np.ndarray, " pair"]
    cues: Cues[np.ndarray]
    carried: Float[np.ndarray, " pair"]


class CueReader:
    """Gives the cues of some patches' groups, as those are at the time."""

    def __init__(self, patches: Patches, proposals: Sequence[Proposals], has_support: bool) -> None:
        points = [each.points for each in proposals]
        self._patches, self._has_support = patches, has_support
        self._masks = Coverage.of(patches, points, [each.masks for each in proposals])
        self._shown = Coverage.of(patches, points, [each[None] >= 0 for each in points]).pixels
        self._ious = np.concatenate([each.ious for each in proposals])

    def candidates(self, fewest: float) -> Candidates:
        """Among the groups of at least so many patches."""
        patches, sizes = self._patches, np.bincount(self._patches.groups)
        groups = np.argsort(sizes, kind="stable")[np.sort(sizes) >= fewest]
        members, (a, b) = patches.members()[groups], np.triu_indices(len(groups), 1)
        neighbours = (members @ patches.adjacency > 0).T.tocsr().astype(float)
        contact = (members @ neighbours).toarray() / sizes[groups, None]
        touches = contact > 0
        footprints = (members @ patches.columns > 0) * 1.0
        overlap = (footprints @ footprints.T).toarray() / footprints.sum(1)[:, None]
        overlap = np.maximum(overlap, overlap.T)
        # A group whose foot is merely hidden by its neighbour is beside that one, and not over it.
        rests = _carried(patches, members, neighbours) * np.minimum(overlap / _OVER, 1)
        carried = np.maximum(rests if self._has_support else touches, 2 * contact - 1)
        together, smaller_alone, larger_alone = self._best_masks(members, a, b)
        size = np.log(sizes[groups[b]].clip(max=_LARGE))
        cues = np.array([together, smaller_alone, larger_alone, overlap[a, b], size])
        is_near = touches[a, b] | (np.maximum(together, overlap[a, b]) > _LEAST_CUE)
        a, b, carried = a[is_near], b[is_near], np.maximum(carried, carried.T)
        return Candidates(groups[a], groups[b], Cues(*cues[:, is_near]), carried[a, b])

    def objectness(self) -> Float[np.ndarray, " group"]:
        """Up to 1, how well and how surely SAM outlines each group by itself.

        In a view, it is the highest product of a mask's predicted IoU and the square of its IoU
        with the group. The views are weighted as for the cues.
        """
        groups, masks = np.unique(self._patches.groups), self._masks
        members = self._patches.members()[groups]
        shown, covered = ((members @ each).toarray() for each in (self._shown, masks.pixels))
        unions = masks.pixels.sum(0) + shown @ masks.views.T - covered
        scores = self._ious * (covered / unions.clip(1)) ** 2
        best = np.transpose([scores[:, is_own].max(1, initial=0) for is_own in masks.views.T > 0])
        means = (np.sqrt(shown) * best).sum(1) / (np.sqrt(shown).sum(1) + 1e-9)
        return np.bincount(groups, means)

    def _best_masks(self, members: sparse.csr_array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """[3, pair]: the cues from the masks."""
        shown, covered = ((members @ each).toarray() for each in (self._shown, self._masks.pixels))
        weights, totals = np.sqrt(np.minimum(shown[a], shown[b])), np.zeros((3, len(a)))
        for view, is_own in enumerate(self._masks.views.T > 0):
            has = covered[:, is_own] > _INSIDE * shown[:, view, None]
            lacks = covered[:, is_own] < _OUTSIDE * shown[:, view, None]
            kinds = np.array([has[a] & has[b], has[a] & lacks[b], lacks[a] & has[b]])
            totals += weights[:, view] * (kinds * self._ious[is_own]).max(-1, initial=0)
        return totals / (weights.sum(1) + 1e-9)


def _carried(
    patches: Patches, members: sparse.csr_array, neighbours: sparse.csr_array
) -> np.ndarray:
    """[group, group], up to 1: how much of the first one's underside touches the second.

    It is 0 for a group that reaches the support. `neighbours` is [patch, group].
    """
    undersides = members.copy()
    for span in map(slice, members.indptr[:-1], members.indptr[1:]):
        heights = patches.cubes[members.indices[span], 2]
        low, high = np.sort(heights)[[len(heights) // 30, -1 - len(heights) // 30]]
        is_lifted = low > 1 + 0.2 * (high - low)  # No camera sees the bottom of a round object.
        is_low = heights <= low + 0.25 * (high - low)
        undersides.data[span] = is_lifted * is_low / is_low.sum()
    return np.minimum(4 * (undersides @ neighbours).toarray(), 1)
