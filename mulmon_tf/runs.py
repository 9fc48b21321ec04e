"""Makes models, and opens trained ones."""

from pathlib import Path

from mulmon_tf.baselines.gqn import GQN
from mulmon_tf.baselines.iodine import IODINE
from mulmon_tf.configs import Config, ModelConfig
from mulmon_tf.model import MulMON
from mulmon_tf.scene_model import SceneModel
from run_harness.files import PathLike
from run_harness.run_folder import RunFolder

KIND = "mulmon"


def create(config: ModelConfig, precision: str = "float32") -> SceneModel:
    """Makes the model of a config's variant, with random weights."""
    baselines: dict[str, type[SceneModel]] = {"iodine": IODINE, "gqn": GQN}
    return baselines.get(config.variant, MulMON)(config, precision)


def folder(run: PathLike | None) -> RunFolder:
    """A run's folder. None and "pretrained" are the model that ships in the package."""
    return RunFolder.named(run, KIND, shipped=Path(__file__).with_name("pretrained"))


def load(run: PathLike | None = None) -> SceneModel:
    """Returns the model of a run's newest checkpoint, or by default the shipped one."""
    return folder(run).load(create, Config)


def pack(run: PathLike, out: PathLike) -> None:
    """Copies a run to hand on: without its optimizer and history, and with 16-bit kernels."""
    folder(run).pack(out, create, Config)
