"""How a program finds, opens and packs its runs, and the models that ship with it."""

import dataclasses
import functools
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from run_harness import cli
from run_harness.cli.flags import fields_of
from run_harness.config import with_settings
from run_harness.errors import choose, require
from run_harness.storage import run_folder
from run_harness.storage.files import PathLike
from run_harness.storage.run_folder import RunFolder

Model = TypeVar("Model")

_COMPILED = "the usual one with a compiled loss"


@dataclasses.dataclass(frozen=True)
class ShippedModel:
    """A run in the package, with a short card. docs/model-cards.md has its recipe and figures."""

    folder: Path
    use: str
    network: str
    trained_on: str
    limits: str
    credits: str = ""

    def card(self) -> str:
        lines = []
        for field, text in list(vars(self).items())[1:]:
            label = f"  {field.replace('_', ' ').capitalize():<12}"
            lines += textwrap.wrap(text, 100, initial_indent=label, subsequent_indent=" " * 14)
        return "\n".join(lines)


@dataclasses.dataclass(frozen=True)
class Runs(Generic[Model]):
    """The runs of the command `kind`. The first `shipped` model is its default."""

    kind: str
    config_class: type
    presets: Mapping[str, Any]
    class_of: Callable[[Any], Any]  # The model's class, given its config.
    shipped: Mapping[str, ShippedModel]

    def folder(self, run: PathLike | None) -> RunFolder:
        """A run's folder, or a shipped model's by name. None and "pretrained" are the default."""
        if isinstance(run, str) and run in self.shipped and not Path(run).exists():
            return RunFolder(self.shipped[run].folder, self.kind)
        return RunFolder.named(run, self.kind, next(iter(self.shipped.values())).folder)

    def create(self, config: Any, precision: str = "float32") -> Model:
        """Makes the usual model of a config, with random weights."""
        return self.class_of(config)(config, precision)

    def load(self, run: PathLike | None = None, model: Any = None) -> Model:
        """Returns the model of a run's newest checkpoint, or a shipped one, by name or default.

        `model` is the class to make, or an instance to load into, if the run trained your own.
        """
        return self.folder(run).load(self._maker(run, model), self.config_class)

    def pack(self, run: PathLike, out: PathLike, model: type | None = None) -> None:
        """Copies a run to hand on: without its optimizer and history, and with 16-bit kernels."""
        self.folder(run).pack(out, self._maker(run, model), self.config_class)

    def _maker(self, run: PathLike | None, model: Any) -> Callable[[Any], Model]:
        if model is not None:
            return model if isinstance(model, type) else lambda _: model
        name = self.folder(run).model_class
        require(
            not self.is_subclassed(run),
            f"{run} was trained as your own class {name}. Open it in Python, with "
            f"load(run, model={name}).",
        )
        return self.create

    def is_subclassed(self, run: PathLike | None) -> bool:
        """Whether a run trained a class of the user's own."""
        return self.folder(run).model_class not in ("", _COMPILED)

    def with_model(self, config: Any, model: Any, settings: Mapping[str, Any], parent: Any) -> Any:
        """Gives a job's config the settings of an instance that the user handed to `train`."""
        if model is None or isinstance(model, type):
            return config
        require(
            isinstance(getattr(model, "config", None), fields_of(self.config_class)["model"][1]),
            f"model= takes a model of `{self.kind}` or its class, not a {type(model).__name__}.",
        )
        own = {**vars(model.config), "precision": model.precision}
        others = [name for name in settings if own.get(name, settings[name]) != settings[name]]
        others += ["init_from"] if parent else []
        require(
            not others,
            f"The model has its own settings and weights. Leave out {', '.join(others)}, or give "
            "its class.",
        )
        return with_settings(config, **own)

    def training_model(self, config: Any, model: Any) -> tuple[Callable[[str], Any], str]:
        """The `create` and the `model_class` of a `loop.Task`, given `train`'s argument."""
        usual = self.class_of(config)
        kind = usual if model is None else model if isinstance(model, type) else type(model)
        require(issubclass(kind, usual), f"With these settings, model= must be a {usual.__name__}.")
        name = kind.__name__
        if kind is usual:
            name = _COMPILED if getattr(model, "loss", None) else ""
        return (lambda _: model) if isinstance(model, kind) else functools.partial(
            kind, config
        ), name

    def trained(self, run: PathLike, model: Any, config_elsewhere: Any) -> Model:
        """What `train` returns. A machine that wrote no run gets a model of the config alone."""
        if config_elsewhere is None:
            return self.load(Path(run), model)
        return self.training_model(config_elsewhere, model)[0]("float32")

    def starting_config(self, run: PathLike, preset: str | None, init_from: PathLike | None) -> Any:
        """See `run_folder.resolve`."""
        own, parent = RunFolder(Path(run), self.kind), self.folder(init_from) if init_from else None
        return run_folder.resolve(self.presets, self.config_class, preset, own, parent)

    def define_choice(self, flags: cli.Flags) -> None:
        """Declares the flags of a command that uses a trained model."""
        cli.define(flags, "model", str, f"A model in the package: {', '.join(self.shipped)}.")
        cli.define(flags, "run", str, "A run folder, in place of the first of those.")

    def chosen(self, flags: cli.Flags) -> RunFolder:
        """The run that those flags name, which must exist."""
        require(not (flags.model and flags.run), "Give --model or --run, not both.")
        name = choose("model", flags.model, self.shipped).folder if flags.model else flags.run
        folder = self.folder(name)
        folder.read_config(self.config_class)
        return folder

    def load_choice(self, flags: cli.Flags) -> Model:
        return self.load(self.chosen(flags).path)

    def define_training(self, flags: cli.Flags, data: str, kind: type = str) -> None:
        """Declares the flags of `train`, given the help for --data and its kind."""
        presets = ", ".join(self.presets)
        cli.define(flags, "preset", str, f"One of {presets}. A new run defaults to quick.")
        cli.define(flags, "data", kind, data, required=True)
        cli.define(flags, "run", str, "The run folder.", required=True)
        cli.define(flags, "init_from", str, "A run, or a shipped model's name, to start from.")
        cli.define_settings(flags, self.config_class)
