"""The progress bar of an extraction, and the time that each stage takes."""

import time
from collections.abc import Callable

from tqdm import tqdm

# The share of the time that each stage usually takes.
_SHARES = {"cameras": 8, "stereo": 14, "segmenter": 30, "objects": 18, "meshes": 30}


class Progress:
    """Follows the stages of `_SHARES`, in that order."""

    def __init__(self) -> None:
        shape = "{desc:<9} {percentage:3.0f}%|{bar:20}| {elapsed}"
        self._bar = tqdm(total=sum(_SHARES.values()), bar_format=shape, mininterval=1)
        self._starts: dict[str, float] = {}

    def begin(self, stage: str, steps: int = 1) -> Callable[[], object]:
        """Returns what to call after each of the stage's steps."""
        self._bar.set_description_str(stage, refresh=False)
        self._bar.update(sum(_SHARES[done] for done in self._starts) - self._bar.n)
        self._starts[stage] = time.monotonic()
        return lambda: self._bar.update(_SHARES[stage] / (steps + 1))

    def finish(self) -> dict[str, float]:
        """Returns the seconds of each stage."""
        self._bar.update(self._bar.total - self._bar.n)
        ends = [*list(self._starts.values())[1:], time.monotonic()]
        pairs = zip(self._starts.items(), ends, strict=True)
        return {stage: round(end - start, 1) for (stage, start), end in pairs}

    def close(self) -> None:
        self._bar.close()
