"""Configs are frozen dataclasses in sections, and each field's name is also its flag."""

import dataclasses
import logging
import math
import typing
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from run_harness.cli.flags import fields_of, setting
from run_harness.errors import require, unknown

Config = TypeVar("Config")

MAX_BATCH_SIZE = 65_536


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    """How a model is optimised."""

    steps: int = setting(1000, "Train until this step.")
    minutes: float = setting(0.0, "Train for this long instead; the schedule follows the clock.")
    seed: int = setting(0, "Decides the first weights, the order of the data and the noise.")
    batch_size: int = setting(8, "Examples in a step, over all devices; up to 65,536.")
    micro_batch_size: int = setting(0, "Examples on a device at once, to save memory; 0 is all.")
    learning_rate: float = setting(1e-3, "The rate at its peak.")
    optimizer: str = setting("adam", "adam; or muon, spherical-muon or soap, for fewer steps.")
    schedule: str = setting("cosine", "constant, linear (to a tenth at --decay_steps) or cosine.")
    decay_steps: int = setting(600_000, "The length of the linear schedule.")
    warmup_steps: int = setting(0, "Steps over which the rate rises from zero.")
    clip_norm: float = setting(0.0, "Greatest norm of the whole gradient; 0 does not clip.")
    precision: str = setting("float32", "float32, bfloat16, or auto for bfloat16 where native.")
    xla: bool = setting(False, "Compile the gradients with XLA.")
    gpus: int = setting(1, "GPUs of this machine to use; under TF_CONFIG, it uses all.")
    checkpoint_every: int = setting(0, "Steps between checkpoints; 0 is every five minutes.")
    validate_every: int = setting(0, "Steps between validations; 0 is up to ten in a run.")
    validation_examples: int = setting(32, "Examples in each validation.")
    xla_from_step: int = setting(0, "With --xla, steps to take before waiting for the compiler.")
    profile_steps: tuple[int, ...] = setting((), "FIRST,LAST: profile these steps for TensorBoard.")

    def __post_init__(self) -> None:
        require_positive(self, "batch_size", "learning_rate", "decay_steps", "gpus")
        require_at_most(self, batch_size=MAX_BATCH_SIZE)
        for name in ("minutes", "clip_norm"):
            require(0 <= getattr(self, name) < math.inf, f"--{name} must be 0 or more.")
        require(0 <= self.seed < 2**32, "--seed must be at least 0, and below 4294967296.")
        require_one_of(self, "optimizer", ("adam", "muon", "spherical-muon", "soap"))
        steps = self.profile_steps
        require(
            not steps or (len(steps) == 2 and 1 <= steps[0] <= steps[1]),
            "--profile_steps takes the first and the last step, from 1, such as 10,15.",
        )
        require_one_of(self, "schedule", ("constant", "linear", "cosine"))
        require_one_of(self, "precision", ("float32", "bfloat16", "auto"))

    @property
    def has_batches_of_one(self) -> bool:
        """Whether a device computes one example at a time, at which oneDNN can be very slow."""
        return 1 in (self.batch_size, self.micro_batch_size)

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        if self.minutes:
            return seconds / (60 * self.minutes)
        return step / self.steps if self.steps else 1.0

    def rate(self, step: int, seconds: float) -> float:
        """The learning rate. Under `minutes`, the schedule of `steps` is run by the clock."""
        progress = min(self.progress(step, seconds), 1.0)
        decay = {
            "constant": 1.0,
            "linear": max(1 - 0.9 * progress * self.steps / self.decay_steps, 0.1),
            "cosine": 0.01 + 0.99 * (1 + math.cos(math.pi * progress)) / 2,
        }[self.schedule]
        return self.learning_rate * decay * min(1.0, (step + 1) / (self.warmup_steps + 1))


def require_positive(config: object, *names: str) -> None:
    """Refuses a field that is not a finite number above zero."""
    for name in names:
        value = getattr(config, name)
        require(0 < value < math.inf, f"--{name}={value} must be more than 0.")


def require_at_most(config: object, **limits: int) -> None:
    """Refuses a field that is past its limit."""
    for name, limit in limits.items():
        value = getattr(config, name)
        require(value <= limit, f"--{name}={value} is past the limit of {limit:,}.")


def require_one_of(config: object, name: str, options: Collection[str]) -> None:
    """Refuses a field that is not one of some names."""
    if getattr(config, name) not in options:
        raise unknown(f"--{name}", getattr(config, name), options)


def warn_ignored(settings: Iterable[str], ignored: Collection[str], model: str) -> None:
    """Says which of the settings that a user gave have no effect on a model."""
    if names := [f"--{name}" for name in settings if name in ignored]:
        logging.getLogger(__name__).warning("%s ignores %s.", model, ", ".join(names))


def from_dict(kind: type[Config], stored: Mapping[str, Any]) -> Config:
    """Undoes `dataclasses.asdict` and JSON. A field that is not stored takes its default."""
    hints = {name: hint for name, (_, hint) in fields_of(kind).items()}
    values = {}
    for name, value in stored.items():
        if name not in hints:
            raise unknown("config field", name, hints)
        if isinstance(value, Mapping):
            value = from_dict(hints[name], value)
        values[name] = tuple(value) if isinstance(value, list) else value
    return kind(**values)


def with_settings(config: Config, **settings: Any) -> Config:
    """Changes fields by name, in whichever section they are."""
    require(
        not (settings.get("steps") and settings.get("minutes")),
        "Give --steps or --minutes as the budget, not both.",
    )
    if "steps" in settings:
        settings = {"minutes": 0.0, **settings}
    sections = {
        name: fields_of(typing.cast(type, hint))
        for name, (_, hint) in fields_of(type(config)).items()
        if dataclasses.is_dataclass(hint)
    }
    known = [name for fields in sections.values() for name in fields]
    for name in settings.keys() - known:
        raise unknown("config field", name, known)
    changed = {
        name: dataclasses.replace(
            getattr(config, name), **{k: settings[k] for k in fields.keys() & settings}
        )
        for name, fields in sections.items()
    }
    return type(config)(**{**vars(config), **changed})
