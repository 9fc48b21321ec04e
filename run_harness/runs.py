"""How a program finds, opens and packs its runs, and the models that ship with it."""

import dataclasses
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from run_harness import cli, run_folder
from run_harness.errors import choose, require
from run_harness.files import PathLike
from run_harness.run_folder import RunFolder

Model = TypeVar("Model")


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
    create: Callable[[Any], Model]
    shipped: Mapping[str, ShippedModel]

    def folder(self, run: PathLike | None) -> RunFolder:
        """A run's folder, or a shipped model's by name. None and "pretrained" are the default."""
        if isinstance(run, str) and run in self.shipped and not Path(run).exists():
            return RunFolder(self.shipped[run].folder, self.kind)
        return RunFolder.named(run, self.kind, next(iter(self.shipped.values())).folder)

    def load(self, run: PathLike | None = None) -> Model:
        """Returns the model of a run's newest checkpoint, or a shipped one, by name or default."""
        return self.folder(run).load(self.create, self.config_class)

    def pack(self, run: PathLike, out: PathLike) -> None:
        """Copies a run to hand on: without its optimizer and history, and with 16-bit kernels."""
        self.folder(run).pack(out, self.create, self.config_class)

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

    def define_training(self, flags: cli.Flags, data: str) -> None:
        """Declares the flags of `train`, given the help for --data."""
        presets = ", ".join(self.presets)
        cli.define(flags, "preset", str, f"One of {presets}. A new run defaults to quick.")
        cli.define(flags, "data", str, data, required=True)
        cli.define(flags, "run", str, "The run folder.", required=True)
        cli.define(flags, "init_from", str, "A run, or a shipped model's name, to start from.")
        cli.define_settings(flags, self.config_class)
