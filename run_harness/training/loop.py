"""The training loop of both models."""

import contextlib
import dataclasses
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf

from run_harness.config import TrainingConfig
from run_harness.errors import UserError, require, user_errors_of_graphs
from run_harness.storage import checkpoints
from run_harness.storage.checkpoints import Progress
from run_harness.storage.run_folder import RunFolder
from run_harness.training import devices
from run_harness.training.adam import Adam
from run_harness.training.monitor import Monitor, Summary
from run_harness.training.muon import Muon, SphericalMuon
from run_harness.training.soap import Soap
from run_harness.training.trainable import TrainableModel
from run_harness.training.update import Examples, Updater

_LOG = logging.getLogger(__name__)
_CHECKPOINT_SECONDS = 300
_OPTIMIZERS = {"adam": Adam, "muon": Muon, "spherical-muon": SphericalMuon, "soap": Soap}
_VALIDATIONS = 10
_MOST_SKIPPED_IN_A_ROW = 20


@dataclasses.dataclass(frozen=True)
class Task:
    """What a model's package gives the loop.

    Attributes:
        config: The resolved config, with sections `model`, `data` and `training`.
        dataset: What identifies the training data, so that a run resumes only on the same.
        create: Makes the model, in a precision.
        initialize: Sets the weights of a new run, if they are not to be random.
        examples: The training data.
        validate: Scores the model on held-out data.
        model_class: The name of the user's own subclass, if `create` makes one.
    """

    config: Any
    dataset: Mapping[str, Any]
    create: Callable[[str], TrainableModel]
    initialize: Callable[[Any], None]
    examples: Examples
    validate: Callable[[Any], Summary]
    model_class: str = ""


def train(run: RunFolder, task: Task, strategy: tf.distribute.Strategy) -> Progress:
    """Trains until the budget is spent, going on from the run's newest checkpoint if it has one.

    Raises:
        KeyboardInterrupt: After saving, on Ctrl-C or SIGTERM.
    """
    started, config = time.monotonic(), task.config.training
    chief = devices.is_chief(strategy)
    identity = task.config, task.dataset, task.model_class
    run.require_resumable(*identity)
    with contextlib.ExitStack() as stack:
        if chief:
            stack.enter_context(run.locked())
            run.require_resumable(*identity)  # Another job may have just ended.
        with strategy.scope():
            model, progress = _start(run, task)
            updater = Updater(model, task.examples, config, strategy, progress.step)
        clock = _Clock(strategy, progress, started, stack.enter_context(_stop_signals()))
        stop = clock.agree(progress)
        writer = _RunWriter(run, task, model, updater, progress, stack) if chief else None
        good = dataclasses.replace(progress)  # As of the last update.
        try:
            while not stop and config.progress(progress.step, progress.seconds) < 1:
                if writer:
                    writer.monitor.before_step(progress.step + 1)
                with tf.profiler.experimental.Trace("train", step_num=progress.step + 1, _r=1):
                    scalars, applied = _step(updater, config.rate(progress.step, progress.seconds))
                progress.step += 1
                progress.skipped += not applied
                stop = clock.agree(progress)
                if applied:
                    good = dataclasses.replace(progress)
                    if writer:
                        writer.after_step(progress, scalars)
                elif progress.step - good.step >= _MOST_SKIPPED_IN_A_ROW:
                    _undo_if_ruinous(updater, good, writer)
                    raise _not_finite(run, progress, good)
        except Exception:
            if writer and updater.is_whole:
                writer.keep(good)
            raise
        if progress.step > good.step:
            _undo_if_ruinous(updater, good, writer)
        if writer:
            writer.finish(progress, validate=not stop)
    _LOG.info(
        "%s is at step %d after %.1f minutes (%d steps skipped as not finite).",
        run.path,
        progress.step,
        progress.seconds / 60,
        progress.skipped,
    )
    if stop:
        raise KeyboardInterrupt
    return progress


def _start(run: RunFolder, task: Task) -> tuple[TrainableModel, Progress]:
    keras.utils.set_random_seed(task.config.training.seed)
    precision = devices.precision(task.config.training.precision)
    model = task.create(precision)
    _LOG.info("Training on %s, in %s.", devices.description(), model.precision)
    model.require_no_compiled_training()
    require(
        model.distribute_strategy is tf.distribute.get_strategy(),
        "This model was made outside the strategy of these devices. Give train its class instead.",
    )
    resuming = run.has_checkpoint()
    if not resuming:
        task.initialize(model)
    model.optimizer = _OPTIMIZERS[task.config.training.optimizer]()
    model.optimizer.rate_factors = model.rate_factors()
    model.optimizer.build(model.trainable_weights)
    return model, run.restore(model) if resuming else Progress()


def _step(updater: Updater, rate: float) -> tuple[dict[str, float], bool]:
    began = time.monotonic()
    with user_errors_of_graphs():
        batch = updater.next_batch()
    waited = time.monotonic() - began
    scalars, applied = updater.step(batch, rate)
    timing = {"time/step": time.monotonic() - began, "time/waiting_for_data": waited}
    return {**scalars, "learning_rate": rate, **timing}, applied


def _undo_if_ruinous(updater: Updater, good: Progress, writer: "_RunWriter | None") -> None:
    """After steps that were not finite, finds out whether the update before them was the cause."""
    if updater.undo_if_ruinous():
        _LOG.warning("Step %d ruined the weights, and was taken back.", good.step)
        if writer:
            writer.save(good)


def _not_finite(run: RunFolder, progress: Progress, good: Progress) -> UserError:
    kept = (
        f"{run.path} keeps the last good weights, of step {good.step}"
        if good.step
        else "No step was finite, so check the data"
    )
    return UserError(
        f"The loss was not finite {progress.step - good.step} times in a row, up to step "
        f"{progress.step}. {kept}. Go on with a lower --learning_rate, or --precision=float32."
    )


@contextlib.contextmanager
def _stop_signals() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into an event; a second has its usual effect."""
    stop = threading.Event()
    previous: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop.set()
        restore()

    if threading.current_thread() is threading.main_thread():
        for number in (int(signal.SIGINT), int(signal.SIGTERM)):
            previous[number] = signal.signal(number, handle) or signal.SIG_DFL
    try:
        yield stop
    finally:
        restore()


class _Clock:
    """Gives every machine the chief's time, and tells all of a signal that any has had."""

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        progress: Progress,
        started: float,
        stop: threading.Event,
    ) -> None:
        self._strategy, self._stop = strategy, stop
        self._origin = started - progress.seconds
        self._first = True

    def agree(self, progress: Progress) -> bool:
        """Updates the time spent, and returns whether to stop."""
        seconds = progress.seconds if self._first else time.monotonic() - self._origin
        self._first = False
        mine = tf.constant([[seconds, progress.step, self._stop.is_set()]], tf.float64)
        rows = (mine if self._strategy.num_replicas_in_sync == 1 else self._gather(mine)).numpy()
        require(
            (rows[:, 1] == progress.step).all(),
            "The machines are at different steps. Put --run on a disk that they all share.",
        )
        progress.seconds = float(rows[0, 0])
        return bool(rows[:, 2].any())

    @tf.function(autograph=False)
    def _gather(self, row: tf.Tensor) -> tf.Tensor:
        return self._strategy.gather(self._strategy.run(lambda: tf.identity(row)), axis=0)


class _RunWriter:
    """All the writing of a run, which only the chief does."""

    def __init__(
        self,
        run: RunFolder,
        task: Task,
        model: TrainableModel,
        updater: Updater,
        progress: Progress,
        stack: contextlib.ExitStack,
    ) -> None:
        self._run, self._task, self._model, self._updater = run, task, model, updater
        self._config: TrainingConfig = task.config.training
        checkpoints.set_aside_damaged(run.checkpoint_folder)
        run.describe(task.config, task.dataset, task.model_class)
        self.monitor = Monitor(run.tensorboard, task.config, progress)
        stack.callback(self.monitor.close)
        self._saved = self._validated = dataclasses.replace(progress)

    def after_step(self, progress: Progress, scalars: dict[str, float]) -> None:
        self.monitor.record(progress, {**scalars, "skipped_steps": progress.skipped})
        if every := self._config.checkpoint_every:
            save = progress.step % every == 0
        else:
            save = progress.seconds - self._saved.seconds >= _CHECKPOINT_SECONDS
        if save:
            self.save(progress)
        if every := self._config.validate_every:
            validate = progress.step % every == 0
        else:
            spent = [self._config.progress(p.step, p.seconds) for p in (self._validated, progress)]
            waited = progress.seconds - self._validated.seconds
            validate = int(spent[0] * _VALIDATIONS) < int(spent[1] * _VALIDATIONS) and waited > 30
        if validate:
            self._validate(progress)

    def finish(self, progress: Progress, validate: bool) -> None:
        if progress.step != self._saved.step or not self._run.has_checkpoint():
            self.save(progress)
        if validate and progress.step != self._validated.step:
            self._validate(progress)

    def keep(self, progress: Progress) -> None:
        """Saves what a failing job has learned since its last checkpoint."""
        if progress.step > self._saved.step:
            self.save(progress)

    def save(self, progress: Progress) -> None:
        checkpoints.save(self._run.checkpoint_folder, self._model, progress)
        self._saved = dataclasses.replace(progress)

    def _validate(self, progress: Progress) -> None:
        self.monitor.report_distributions(progress.step, self._updater.distributions())
        if self._config.validation_examples:
            self.monitor.report(progress.step, self._task.validate(self._model))
        self._validated = dataclasses.replace(progress)
