"""Makes models, and opens trained ones. TensorFlow is imported only once a model is needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mulmon_tf.configs import PRESETS, Config, ModelConfig
from run_harness import run_folder
from run_harness.config import with_settings
from run_harness.files import PathLike
from run_harness.run_folder import RunFolder

if TYPE_CHECKING:
    from mulmon_tf.scene_model import SceneModel

KIND = "mulmon"


def create(config: ModelConfig, precision: str = "float32") -> "SceneModel":
    """Makes the model of a config's variant, with random weights."""
    from mulmon_tf.baselines.gqn import GQN
    from mulmon_tf.baselines.iodine import IODINE
    from mulmon_tf.model import MulMON

    baselines: dict[str, type[SceneModel]] = {"iodine": IODINE, "gqn": GQN}
    return baselines.get(config.variant, MulMON)(config, precision)


def folder(run: PathLike | None) -> RunFolder:
    """A run's folder. None and "pretrained" are the model that ships in the package."""
    return RunFolder.named(run, KIND, shipped=Path(__file__).with_name("pretrained"))


def resolve(
    run: PathLike, preset: str | None, init_from: PathLike | None, **settings: Any
) -> Config:
    """The config of a training job, given the arguments of `train`, before it sees the data."""
    parent = folder(init_from) if init_from else None
    config = run_folder.resolve(PRESETS, Config, preset, RunFolder(Path(run), KIND), parent)
    return with_settings(config, **settings)


def load(run: PathLike | None = None) -> "SceneModel":
    """Returns the model of a run's newest checkpoint, or by default the shipped one."""
    return folder(run).load(create, Config)


def pack(run: PathLike, out: PathLike) -> None:
    """Copies a run to hand on: without its optimizer and history, and with 16-bit kernels."""
    folder(run).pack(out, create, Config)
