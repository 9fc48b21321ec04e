"""Merges the groups of patches that a cascade of two logistic regressions takes for one object."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from scene_objects.instances.cues import CueReader, Cues
from scene_objects.instances.pair_prompts import PairPrompter, PromptCues
from scene_objects.instances.patches import Patches
from scene_objects.instances.prompts import Proposals


class Regression(NamedTuple):
    """The weights and the intercept that give the log-odds that two groups are one object."""

    cues: Cues[float]
    bias: float
    prompt_cues: PromptCues[float] | tuple[()] = ()

    def log_odds(self, *cues: np.ndarray) -> np.ndarray:
        return np.dot([*self.cues, *self.prompt_cues], cues) + self.bias


# `benchmarks/clustering_weights.py` fits both.
_FROM_PROPOSALS = Regression(
    Cues(
        together=9.7,
        smaller_alone=-1.54,
        larger_alone=-3.13,
        overlap=5.9,
        larger_size=-1.46,
    ),
    bias=7.03,
)
_WITH_PROMPTS = Regression(
    Cues(
        together=7.34,
        smaller_alone=-1.13,
        larger_alone=-3.49,
        overlap=4.73,
        larger_size=-1.15,
    ),
    bias=2.26,
    prompt_cues=PromptCues(
        stable_from_smaller=3.77,
        stable_from_larger=5.35,
        stable_from_both=8.33,
        confident_from_smaller=-2.57,
        confident_from_larger=-2.97,
        confident_from_both=-6.51,
        stability=5.86,
    ),
)


@dataclasses.dataclass(frozen=True)
class MergingConfig:
    """When two groups of patches are one object.

    Attributes:
        first: It needs only the masks that SAM has proposed.
        second: It also needs SAM's answers to new prompts, and so decides only doubtful pairs.
        carried: What a group that another one wholly carries adds to the log-odds. It is set and
            not fitted, as the generated objects seldom have such parts in contrasting paint.
        doubt: A pair is doubtful if the first regression's log-odds are nearer to 0 than this.
        least: The log-odds above which a pair is merged. No merge is ever undone, so the doubtful
            ones wait until tracking has given the groups more of their points.
        sure: A known number of objects decides the pairs whose log-odds are nearer to 0 than this.
        fewest_patches: A smaller group is not merged.
    """

    first: Regression = _FROM_PROPOSALS
    second: Regression = _WITH_PROMPTS
    carried: float = 5.0
    doubt: float = 4.5
    least: float = 1.5
    sure: float = 4.0
    fewest_patches: int = 6


class Pairs(NamedTuple):
    """The pairs of groups that may be one object. `prompt_cues` are NaN unless SAM was asked."""

    smaller: Int[np.ndarray, " pair"]
    larger: Int[np.ndarray, " pair"]
    cues: Cues[np.ndarray]
    prompt_cues: Float[np.ndarray, "cue pair"]
    log_odds: Float[np.ndarray, " pair"]


class Merger:
    """Merges some patches' groups in place. Without a support, nothing rests by itself."""

    def __init__(
        self,
        patches: Patches,
        proposals: Sequence[Proposals],
        has_support: bool,
        config: MergingConfig = MergingConfig(),
    ) -> None:
        self._patches, self._config = patches, config
        self.reader = CueReader(patches, proposals, has_support)
        self._prompter = PairPrompter(patches, proposals)

    def pairs(self, asks_at_once: bool = False) -> Pairs:
        """Unless `asks_at_once`, SAM is asked only when no pair is left that is clearly one."""
        config = self._config
        smaller, larger, cues, carried = self.reader.candidates(config.fewest_patches)
        first = config.first.log_odds(*cues) + config.carried * carried
        is_asked = (np.abs(first) < config.doubt) & (asks_at_once or (first < config.doubt).all())
        answers = np.full((len(PromptCues._fields), len(smaller)), np.nan)
        answers[:, is_asked] = self._prompter.cues(smaller[is_asked], larger[is_asked])
        second = config.second.log_odds(*cues, *answers) + config.carried * carried
        return Pairs(smaller, larger, cues, answers, np.where(np.isnan(second), first, second))

    def merge(self, count: int = 0) -> None:
        """Merges the likeliest pair again and again. `count` is the number of objects, or 0."""
        while len((pairs := self.pairs()).log_odds):
            least = self._config.least
            if count:
                sizes = np.bincount(self._patches.groups)
                are_too_many = (sizes > 0.01 * sizes.sum()).sum() > count
                least = -self._config.sure if are_too_many else self._config.sure
            if pairs.log_odds[best := pairs.log_odds.argmax()] <= least:
                break
            self._patches.merge(pairs.smaller[best], into=pairs.larger[best])
