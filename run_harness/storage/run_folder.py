"""A run: a folder with `config.json`, `checkpoints/` and `tensorboard/`."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from run_harness import config
from run_harness.errors import UserError, choose, reading, require
from run_harness.storage import checkpoints, files, ownership

if TYPE_CHECKING:
    import keras

FORMAT_VERSION = 1

_LOG = logging.getLogger(__name__)

Model = TypeVar("Model")

# Training settings that decide which examples a step sees, or what a checkpoint holds.
_FIXED_TRAINING = ("seed", "batch_size", "optimizer")
_DATASET_KEYS = ("records", "checksum")


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """The files of one run of the program `kind`, which is "mulmon" or "voxel-ige"."""

    path: Path
    kind: str

    @classmethod
    def named(cls, run: files.PathLike | None, kind: str, shipped: Path) -> Self:
        """The run that a user named, where None and "pretrained" are the `shipped` one."""
        if run == "pretrained" and cls(Path(run), kind).exists():
            _LOG.warning("'pretrained' is the shipped model. Your own folder is ./pretrained.")
        return cls(shipped if run is None or run == "pretrained" else Path(run), kind)

    @property
    def config_path(self) -> Path:
        return self.path / "config.json"

    @property
    def checkpoint_folder(self) -> Path:
        return self.path / "checkpoints"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def exists(self) -> bool:
        return self.config_path.is_file()

    def has_checkpoint(self) -> bool:
        return self.exists() and bool(checkpoints.find(self.checkpoint_folder))

    def description(self) -> dict[str, Any]:
        """Reads `config.json`."""
        require(
            self.exists(),
            f"{self.path} is not a run: it has no config.json. Name a folder that "
            f"`{self.kind} train` made.",
        )
        stored = files.read_versioned_json(self.config_path, FORMAT_VERSION)
        require(
            stored.get("kind") == self.kind,
            f"{self.path} is a run of `{stored.get('kind')}`, not of `{self.kind}`.",
        )
        return stored

    def read_config(self, kind: type[config.Config]) -> config.Config:
        """Reads the run's config."""
        stored = self.description()
        with reading(self.config_path, "a run's config"):
            return config.from_dict(kind, stored["config"])

    @property
    def model_class(self) -> str:
        """The name of the user's own subclass that was trained, if any."""
        return self.description().get("model_class", "")

    def describe(self, settings: Any, dataset: Mapping[str, Any], model_class: str = "") -> None:
        """Writes `config.json`, with the resolved config and what identifies the training data."""
        content = {"kind": self.kind, "config": dataclasses.asdict(settings), "dataset": dataset}
        content.update({"model_class": model_class} if model_class else {})
        files.write_json(self.config_path, {"format_version": FORMAT_VERSION, **content})

    def require_resumable(
        self, settings: Any, dataset: Mapping[str, Any], model_class: str = ""
    ) -> None:
        """Refuses a folder that holds anything but a run of this model on this data."""
        if not self.exists():
            files.require_vacant(self.path)
            return
        stored = self.description()
        if self.has_checkpoint():
            changes = files.differences(
                _identity(self.read_config(type(settings)), stored["dataset"]),
                _identity(settings, dataset),
            )
            if model_class != self.model_class:
                names = (name or "the usual one" for name in (self.model_class, model_class))
                changes.append("the model's class was {}, and is now {}".format(*names))
            require(
                not changes,
                f"{self.path} holds a run with other settings or data: {'; '.join(changes)}. "
                "Undo that, or name a new --run (--init_from keeps the weights).",
            )

    def was_trained_on(self, dataset: Mapping[str, Any]) -> bool:
        """Whether a description of some data is that of this run's training data."""
        stored = self.description()["dataset"]
        return all(stored.get(name) == dataset[name] for name in _DATASET_KEYS)

    def restore(self, model: "keras.Model") -> checkpoints.Progress:
        """Loads the newest whole checkpoint into a built model."""
        return checkpoints.load_newest(self.checkpoint_folder, model)

    def load(self, create: Callable[[Any], Model], kind: type) -> Model:
        """Creates the model of the run's config, of the class `kind`, and restores it."""
        model: Any = create(self.read_config(kind).model)
        progress, dataset = self.restore(model), self.description()["dataset"]
        model.origin = dataclasses.replace(
            model.origin,
            run=self.path.resolve().name,
            step=progress.step,
            camera_ranges=dataset.get("cameras") or {},
            viewpoints=dataset.get("viewpoints", ()),
        )
        return model

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other jobs out. The lock dies with its process."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(ownership.owned(self.path))
            except ownership.Taken:
                raise UserError(
                    f"Another job is writing to {self.path}. Stop it, or name another --run."
                ) from None
            files.remove_partials(self.checkpoint_folder)
            yield

    def pack(self, out: files.PathLike, create: Callable[[Any], Any], kind: type) -> None:
        """Copies the newest checkpoint's model into a new run, with 16-bit kernels. See `load`."""
        model = create(self.read_config(kind).model)
        progress = self.restore(model)
        with files.new_folder(out) as folder:
            packed = RunFolder(folder, self.kind)
            packed.describe(self.read_config(kind), self.description()["dataset"], self.model_class)
            checkpoints.save(packed.checkpoint_folder, model, progress, half=True)


def resolve(
    presets: Mapping[str, config.Config],
    kind: type[config.Config],
    preset: str | None,
    run: RunFolder,
    parent: RunFolder | None,
) -> config.Config:
    """Returns the config that a training job starts from, before the user's own settings.

    Args:
        presets: By name.
        kind: The class of the config.
        preset: The one named. If none is, a resumed run keeps its config, a run that starts from
            another takes that one's preset, and any other is `quick`.
        run: The job's folder.
        parent: The run to start from. Its model replaces the preset's, with a warning if the
            preset was named and has another.
    """
    stored: Any = run.read_config(kind) if run.has_checkpoint() else None
    if stored and preset is None:
        return stored
    if parent is None:
        return choose("preset", preset or "quick", presets)
    earlier: Any = stored or parent.read_config(kind)
    chosen: Any = choose("preset", preset or earlier.preset, presets)
    if preset and (changes := _disagreements(earlier.model, chosen.model)):
        _LOG.warning(
            "--preset=%s and --init_from disagree on the model. That of --init_from is used, as "
            "far as no flag changes it: %s. The preset gives only the other settings; to train "
            "its model, leave out --init_from.",
            preset,
            "; ".join(changes),
        )
    return dataclasses.replace(chosen, model=earlier.model)


def _disagreements(used: Any, preset: Any) -> list[str]:
    """A model's config may name the fields that its presets leave to the data."""
    open_fields = getattr(preset, "LEFT_TO_DATA", ())
    return [
        f"{field.name} {getattr(used, field.name)}, not {wanted}"
        for field in dataclasses.fields(preset)
        if (wanted := getattr(preset, field.name)) != getattr(used, field.name, wanted)
        and field.compare
        and not (field.name in open_fields and wanted == field.default)
    ]


def _identity(settings: Any, dataset: Mapping[str, Any]) -> dict[str, Any]:
    compared = [field.name for field in dataclasses.fields(settings.model) if field.compare]
    return {
        "model": {name: getattr(settings.model, name) for name in compared},
        "data": vars(settings.data),
        "training": {name: getattr(settings.training, name) for name in _FIXED_TRAINING},
        "dataset": {f"the dataset's {name}": dataset.get(name) for name in _DATASET_KEYS},
    }
