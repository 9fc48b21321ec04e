"""What a user sees of training: the progress bar and TensorBoard."""

import collections
import contextlib
import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from run_harness.checkpoints import Progress
from run_harness.config import TrainingConfig
from run_harness.errors import writing

_WRITE_STEPS, _WRITE_SECONDS = 100, 15


@dataclasses.dataclass(frozen=True)
class Summary:
    """Numbers, and uint8 [height, width, 3] pictures, by name. The bar shows `headline`."""

    scalars: Mapping[str, float | None]
    pictures: Mapping[str, np.ndarray]
    headline: tuple[str, ...] = ()


class Monitor:
    """Writes the means of the training scalars now and then, and each validation."""

    def __init__(self, folder: Path, config: TrainingConfig, progress: Progress) -> None:
        self._config, self._folder = config, folder
        with writing(folder):
            self._writers = {
                name: tf.summary.create_file_writer(str(folder / name))
                for name in ("train", "validation")
            }
        self._recent: dict[str, list[float]] = collections.defaultdict(list)
        self._written = time.monotonic()
        self._step = progress.step
        self._shown: dict[str, str] = {}
        self._bar = tqdm(
            total=1.0,
            initial=min(config.progress(progress.step, progress.seconds), 1.0),
            bar_format="{percentage:3.0f}%|{bar:12}| {remaining} left{postfix}",
            mininterval=1,
            smoothing=0.05,
        )

    def record(self, progress: Progress, scalars: Mapping[str, float]) -> None:
        """Notes one training step."""
        self._step = progress.step
        for name, value in scalars.items():
            self._recent[name].append(value)
        overdue = time.monotonic() - self._written > _WRITE_SECONDS
        self._shown.update(step=str(progress.step), loss=f"{np.mean(self._recent['loss']):.5g}")
        self._bar.set_postfix(self._shown, refresh=False)
        spent = min(self._config.progress(progress.step, progress.seconds), 1.0)
        self._bar.update(spent - self._bar.n)
        if overdue or progress.step % _WRITE_STEPS == 0:
            self._write_recent()

    def report(self, step: int, summary: Summary) -> None:
        """Writes a validation."""
        scalars = {name: value for name, value in summary.scalars.items() if value is not None}
        self._write("validation", step, Summary(scalars, summary.pictures))
        self._shown.update({n: f"{scalars[n]:.3f}" for n in summary.headline if n in scalars})
        self._bar.set_postfix(self._shown)

    def close(self) -> None:
        with writing(self._folder), contextlib.ExitStack() as stack:
            for each in (self._bar, *self._writers.values()):
                stack.callback(each.close)
            self._write_recent()

    def _write_recent(self) -> None:
        means = {name: float(np.mean(values)) for name, values in self._recent.items()}
        self._write("train", self._step, Summary(means, {}))
        self._recent.clear()
        self._written = time.monotonic()

    def _write(self, split: str, step: int, summary: Summary) -> None:
        with writing(self._folder), self._writers[split].as_default(step):
            for name, value in summary.scalars.items():
                tf.summary.scalar(name, value)
            for name, picture in summary.pictures.items():
                tf.summary.image(name, picture[None])
            self._writers[split].flush()
