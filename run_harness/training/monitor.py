"""What a user sees of training: the progress bar and TensorBoard."""

import collections
import contextlib
import dataclasses
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from run_harness.config import TrainingConfig
from run_harness.errors import writing
from run_harness.storage.checkpoints import Progress

_WRITE_STEPS, _WRITE_SECONDS = 100, 15
_MESH_SCENE = {
    "material": {"cls": "MeshStandardMaterial", "color": 0x739ED9, "flatShading": True},
    "lights": [
        {"cls": "AmbientLight", "color": "#ffffff", "intensity": 0.5},
        {"cls": "DirectionalLight", "color": "#ffffff", "intensity": 0.7, "position": [1, 3, 2]},
    ],
}


class Mesh(NamedTuple):
    """[vertices, 3] positions with y up, and [faces, 3] indices."""

    vertices: np.ndarray
    faces: np.ndarray


@dataclasses.dataclass(frozen=True)
class Summary:
    """What to show, by name. Pictures are uint8 [height, width, 3]. The bar shows `headline`."""

    scalars: Mapping[str, float | None]
    pictures: Mapping[str, np.ndarray]
    headline: tuple[str, ...] = ()
    histograms: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    meshes: Mapping[str, Mesh] = dataclasses.field(default_factory=dict)


class Monitor:
    """Writes the means of the training scalars now and then, and each validation.

    Args:
        folder: A run's `tensorboard`.
        settings: The run's whole config, for the table of hyperparameters.
        progress: Where this job starts.
    """

    def __init__(self, folder: Path, settings: Any, progress: Progress) -> None:
        from tensorboard.plugins.hparams import summary_v2 as hparams  # Only training needs it.

        config: TrainingConfig = settings.training
        self._config, self._folder = config, folder
        self._profiler = contextlib.ExitStack()
        self._is_profiling = False
        with writing(folder):
            writer = tf.summary.create_file_writer(str(folder))
            with contextlib.closing(writer), writer.as_default():
                values = dict(_flattened(dataclasses.asdict(settings)))
                hparams.hparams(values, trial_id=str(folder.parent))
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

    def before_step(self, step: int) -> None:
        """Starts or stops the profiler, given the number of the step that is next."""
        first, last = self._config.profile_steps or (0, 0)
        if step > last:
            with writing(self._folder):
                self._profiler.close()
        elif step >= first and not self._is_profiling:
            self._profiler.enter_context(tf.profiler.experimental.Profile(str(self._folder)))
            self._is_profiling = True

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
        self._write("validation", step, dataclasses.replace(summary, scalars=scalars))
        self._shown.update({n: f"{scalars[n]:.3f}" for n in summary.headline if n in scalars})
        self._bar.set_postfix(self._shown)

    def report_distributions(self, step: int, values: Mapping[str, tf.Tensor]) -> None:
        """Writes histograms of the training itself."""
        self._write("train", step, Summary({}, {}, histograms=values))

    def close(self) -> None:
        with writing(self._folder), contextlib.ExitStack() as stack:
            for each in (self._bar, self._profiler, *self._writers.values()):
                stack.callback(each.close)
            self._write_recent()

    def _write_recent(self) -> None:
        means = {name: float(np.mean(values)) for name, values in self._recent.items()}
        self._write("train", self._step, Summary(means, {}))
        self._recent.clear()
        self._written = time.monotonic()

    def _write(self, split: str, step: int, summary: Summary) -> None:
        from tensorboard.plugins.mesh import summary_v2 as meshes

        with writing(self._folder), self._writers[split].as_default(step):
            for name, value in summary.scalars.items():
                tf.summary.scalar(name, value)
            for name, picture in summary.pictures.items():
                tf.summary.image(name, picture[None])
            for name, values in summary.histograms.items():
                tf.summary.histogram(name, tf.boolean_mask(values, tf.math.is_finite(values)))
            for name, mesh in summary.meshes.items():
                vertices, faces = (
                    mesh.vertices[None].astype(np.float32),
                    mesh.faces[None].astype(np.int32),
                )
                meshes.mesh(name, vertices, faces, config_dict=_MESH_SCENE)
            self._writers[split].flush()


def _flattened(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The fields of all sections, by the names of their flags."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value)
        else:
            yield name, ",".join(map(str, value)) if isinstance(value, tuple) else value
