"""Opens trained completion models. TensorFlow is imported only once a model is needed."""

from pathlib import Path
from typing import TYPE_CHECKING

from run_harness.registry import resolved
from run_harness.storage.runs import Runs, ShippedModel
from scene_objects.completion.configs import Config

if TYPE_CHECKING:
    from scene_objects.completion.model import CompletionModel

_SHIPPED = ShippedModel(
    Path(__file__).with_name("pretrained"),
    use="Completes the shape of one object from its silhouettes and depths.",
    network="A 3D U-Net at 32³, and three steps of descent on a learned energy.",
    trained_on="Simulated captures of generated shapes and artists' meshes.",
    limits="What no camera saw is a smooth guess.",
    credits="Meshes by Quaternius (CC0), by Soji Yamakawa for YSFlight (BSD-3-Clause), and from "
    "Sweet Home 3D's libraries: Blend Swap contributors (CC0 and CC BY 3.0), Andrew Kator and "
    "Jennifer Legaz, Reallusion, and Emmanuel Puybaret of eTeks with Scopia Visual Interfaces "
    "Systems (CC BY 3.0).",
)
RUNS: "Runs[CompletionModel]" = Runs(
    "scene-objects",
    Config,
    {"quick": Config()},
    lambda _: resolved("scene_objects.completion.model:CompletionModel"),
    {"completion": _SHIPPED},
)
