"""The settings of the completion model and its training, and the shipped weights."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from run_harness.cli import setting
from run_harness.config import TrainingConfig, require_at_most, require_positive
from run_harness.registry import resolved
from run_harness.storage.runs import Runs, ShippedModel

if TYPE_CHECKING:
    from scene_objects.completion.model import CompletionModel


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
    meshes: str = setting("", "A folder of meshes, which are then a fifth of the shapes.")

    def __post_init__(self) -> None:
        require_positive(self, "shapes")


@dataclasses.dataclass(frozen=True)
class Config:
    """All that a training run depends on."""

    preset: str = "quick"
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    training: TrainingConfig = _TRAINING


_SHIPPED = ShippedModel(
    Path(__file__).with_name("pretrained"),
    use="Completes the shape of one object from its silhouettes and depths.",
    network="A 3D U-Net at 32³, and three steps of descent on a learned energy.",
    trained_on="Simulated captures of generated shapes and artists' meshes.",
    limits="What no camera saw is a smooth guess.",
    credits="Meshes by Quaternius (CC0), by Soji Yamakawa for YSFlight (BSD-3-Clause), and from "
    "Sweet Home 3D's libraries: Blend Swap contributors (CC0 and CC BY 3.0), Andrew Kator and "
    "Jennifer Legaz, and Emmanuel Puybaret of eTeks with Scopia Visual Interfaces Systems "
    "(CC BY 3.0).",
)
RUNS: "Runs[CompletionModel]" = Runs(
    "scene-objects",
    Config,
    {"quick": Config()},
    lambda _: resolved("scene_objects.completion.model:CompletionModel"),
    {"completion": _SHIPPED},
)
