"""Opens trained MulMON models."""

from pathlib import Path

from mulmon_tf.configs import Config
from mulmon_tf.model import MulMON
from run_harness.files import PathLike
from run_harness.run_folder import RunFolder

KIND = "mulmon"


def folder(run: PathLike | None) -> RunFolder:
    """A run's folder. None and "pretrained" are the model that ships in the package."""
    return RunFolder.named(run, KIND, shipped=Path(__file__).with_name("pretrained"))


def load(run: PathLike | None = None) -> MulMON:
    """Returns the model of a run's newest checkpoint, or by default the shipped one."""
    return folder(run).load(MulMON, Config)


def pack(run: PathLike, out: PathLike) -> None:
    """Copies a run to hand on: without its optimizer and history, and with 16-bit kernels."""
    folder(run).pack(out, MulMON, Config)
