"""Opens trained MulMON models."""

from pathlib import Path

from mulmon_tf.configs import Config
from mulmon_tf.model import MulMON
from run_harness.files import PathLike
from run_harness.run_folder import RunFolder

KIND = "mulmon"


def folder(run: PathLike | None) -> RunFolder:
    """A run's folder. None and "pretrained" are the model that ships in the package."""
    shipped = run is None or run == "pretrained"
    return RunFolder(Path(__file__).with_name("pretrained") if shipped else Path(run or ""), KIND)


def load(run: PathLike | None = None) -> MulMON:
    """Returns the model of a run's newest checkpoint, or by default the shipped one."""
    source = folder(run)
    model = MulMON(source.read_config(Config).model)
    model.origin = source.origin(model.origin, source.restore(model))
    return model
