"""The progress bar of an extraction, and the time that each stage takes."""

import itertools
import time
from collections.abc import Callable

from tqdm import tqdm

# The share of the time that each stage usually takes.
_SHARES = {"cameras": 8, "stereo": 14, "segmenter": 30, "objects": 18, "meshes": 30}


class Progress:
    """Follows the stages of `_SHARES`, in that order. It may go back to an earlier one."""

    def __init__(self) -> None:
        shape = "{desc:<9} {percentage:3.0f}%|{bar:20}| {elapsed}"
        self._bar = tqdm(total=sum(_SHARES.values()), bar_format=shape, mininterval=1)
        self._starts: list[tuple[str, float]] = []

    def begin(self, stage: str, steps: int = 1) -> Callable[[], object]:
        """Returns what to call after each of the stage's steps."""
        self._bar.set_description_str(stage, refresh=False)
        earlier = itertools.takewhile(stage.__ne__, _SHARES)
        self._bar.update(sum(_SHARES[done] for done in earlier) - self._bar.n)
        self._starts.append((stage, time.monotonic()))
        return lambda: self._bar.update(_SHARES[stage] / (steps + 1))

    def finish(self) -> dict[str, float]:
        """Returns the seconds of each stage."""
        self._bar.update(self._bar.total - self._bar.n)
        seconds = dict.fromkeys(_SHARES, 0.0)
        for (stage, start), (_, end) in itertools.pairwise([*self._starts, ("", time.monotonic())]):
            seconds[stage] += end - start
        return {stage: round(total, 1) for stage, total in seconds.items()}

    def close(self) -> None:
        self._bar.close()
