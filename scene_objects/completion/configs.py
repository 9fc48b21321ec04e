"""The settings of the completion model and its training."""

import dataclasses

from run_harness.cli import setting
from run_harness.config import TrainingConfig, require_at_most, require_positive

_TRAINING = TrainingConfig(
    steps=2400, learning_rate=3e-3, optimizer="muon", warmup_steps=20, clip_norm=1.0
)


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The networks."""

    width: int = setting(32, "Channels at the U-Net's finest level.")
    num_steps: int = setting(3, "Steps of descent on the energy.")

    def __post_init__(self) -> None:
        require_positive(self, "width")
        require_at_most(self, width=256, num_steps=64)


@dataclasses.dataclass(frozen=True)
class DataConfig:
    """The simulated captures."""

    shapes: int = setting(900, "Shapes to simulate three captures of. Each takes 1.3 MB.")
    meshes: str = setting("", "A folder of meshes, which are then a third of the shapes.")

    def __post_init__(self) -> None:
        require_positive(self, "shapes")


@dataclasses.dataclass(frozen=True)
class Config:
    """All that a training run depends on."""

    preset: str = "quick"
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    training: TrainingConfig = _TRAINING
