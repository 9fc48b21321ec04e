"""Asks SAM directly whether two groups of patches are parts of one object."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from data_pipelines.segmentation import regions
from scene_objects import threads
from scene_objects.instances.cues import Value
from scene_objects.instances.patches import Patches
from scene_objects.instances.prompts import Proposals

_VIEWS = 6  # Those that show most of both groups.
_FEWEST_PIXELS = 5
_MARGIN = 2.0  # Stability is a mask's area above this logit, over its area above the negative.


class PromptCues(NamedTuple, Generic[Value]):
    """SAM's answers to two points on the smaller group, on the larger, or one on each of both.

    A mask's coverage is the lesser of its shares of the two groups. The `stable` cues are the
    highest product of coverage and stability among a prompt's masks, and the `confident` ones that
    of coverage and the cube of the predicted IoU. `stability` is that of the first mask for both:
    SAM will outline two objects together if it is told to, but with a wide region of doubt.
    All are means over the views.
    """

    stable_from_smaller: Value
    stable_from_larger: Value
    stable_from_both: Value
    confident_from_smaller: Value
    confident_from_larger: Value
    confident_from_both: Value
    stability: Value


class PairPrompter:
    """Gives the cues of some patches' groups, and asks again once a group has grown by a third."""

    def __init__(self, patches: Patches, proposals: Sequence[Proposals]) -> None:
        self._patches, self._proposals = patches, proposals
        self._answers: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def cues(self, smaller: np.ndarray, larger: np.ndarray) -> PromptCues[np.ndarray]:
        """They are NaN for a pair that no view shows."""
        sizes = np.bincount(self._patches.groups)
        pairs = list(zip(smaller.tolist(), larger.tolist(), strict=True))
        stale = [
            pair
            for pair in pairs
            if pair not in self._answers or (sizes[[*pair]] > 4 / 3 * self._answers[pair][0]).any()
        ]
        for pair, answer in zip(stale, threads.each(self._ask, stale), strict=True):
            self._answers[pair] = sizes[[*pair]], answer
        rows = [self._answers[pair][1] for pair in pairs]
        return PromptCues(*np.reshape(rows, (-1, len(PromptCues._fields))).T)

    def _ask(self, pair: tuple[int, int]) -> np.ndarray:
        groups = np.append(self._patches.groups[self._patches.of_point], [-1, -1, -1])
        shown = np.array([np.equal.outer(pair, groups[each.points]) for each in self._proposals])
        areas = shown.sum((2, 3)).min(1)
        views = [view for view in np.argsort(-areas)[:_VIEWS] if areas[view] >= _FEWEST_PIXELS]
        if not views:
            return np.full(len(PromptCues._fields), np.nan)
        return np.mean([_answer(self._proposals[view], shown[view]) for view in views], 0)


def _answer(proposals: Proposals, shown: np.ndarray) -> np.ndarray:
    """One view's cues. `shown` is [2, row, column], the pixels of each group."""
    smaller, larger = (regions.spread_points(each, 2) for each in shown)
    masks = proposals.segment(np.array([smaller, larger, [smaller[0], larger[0]]]))
    coverage = np.min([(masks.logits[..., each] > 0).mean(-1) for each in shown], 0)
    stability = masks.stability_at(_MARGIN)
    return np.r_[(coverage * stability).max(1), (coverage * masks.ious**3).max(1), stability[2, 0]]
