"""Opens trained IGE-Net models."""

from pathlib import Path

from run_harness.files import PathLike
from run_harness.run_folder import RunFolder
from voxel_ige.configs import Config
from voxel_ige.model import IGENet

KIND = "voxel-ige"


def folder(run: PathLike | None) -> RunFolder:
    """A run's folder. None and "pretrained" are the model that ships in the package."""
    return RunFolder.named(run, KIND, shipped=Path(__file__).with_name("pretrained"))


def load(run: PathLike | None = None) -> IGENet:
    """Returns the model of a run's newest checkpoint, or by default the shipped one."""
    return folder(run).load(IGENet, Config)


def pack(run: PathLike, out: PathLike) -> None:
    """Copies a run to hand on: without its optimizer and history, and with 16-bit kernels."""
    folder(run).pack(out, IGENet, Config)
