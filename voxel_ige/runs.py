"""IGE-Net's runs. TensorFlow is imported only once a model is needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from run_harness import run_folder
from run_harness.config import with_settings
from run_harness.files import PathLike
from run_harness.run_folder import RunFolder
from voxel_ige import shipped
from voxel_ige.configs import PRESETS, Config, at_resolution

if TYPE_CHECKING:
    from voxel_ige.model import IGENet

KIND = "voxel-ige"


def folder(run: PathLike | None) -> RunFolder:
    """A run's folder, or a shipped model's by its name. None and "pretrained" are the default."""
    if isinstance(run, str) and run in shipped.MODELS and not Path(run).exists():
        return RunFolder(shipped.folder(run), KIND)
    return RunFolder.named(run, KIND, shipped=shipped.folder())


def resolve(
    run: PathLike, preset: str | None, init_from: PathLike | None, **settings: Any
) -> Config:
    """The config of a training job, given the arguments of `train`."""
    own = RunFolder(Path(run), KIND)
    parent = folder(init_from) if init_from else None
    config = run_folder.resolve(PRESETS, Config, preset, own, parent)
    if preset or not own.has_checkpoint():
        config = at_resolution(config, settings.get("resolution", config.model.resolution))
    return with_settings(config, **settings)


def load(run: PathLike | None = None) -> "IGENet":
    """Returns the model of a run's newest checkpoint, or a shipped one: "photo" by default."""
    from voxel_ige.model import IGENet

    return folder(run).load(IGENet, Config)


def pack(run: PathLike, out: PathLike) -> None:
    """Copies a run to hand on: without its optimizer and history, and with 16-bit kernels."""
    from voxel_ige.model import IGENet

    folder(run).pack(out, IGENet, Config)
