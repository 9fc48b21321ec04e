"""The flags of every command that uses a trained model."""

from typing import TYPE_CHECKING

from run_harness import cli
from run_harness.errors import require
from voxel_ige import runs, shipped

if TYPE_CHECKING:
    from voxel_ige.model import IGENet


def define_model(flags: cli.Flags) -> None:
    names = ", ".join(shipped.MODELS)
    cli.define(flags, "model", str, f"A model in the package: {names}. The first is the default.")
    cli.define(flags, "run", str, "A run folder, in place of --model.")


def model(flags: cli.Flags) -> "IGENet":
    require(not (flags.model and flags.run), "Give --model or --run, not both.")
    return runs.load(shipped.folder(flags.model) if flags.model else flags.run)
