"""Makes models, and opens trained ones. TensorFlow is imported only once a model is needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mulmon_tf.configs import PRESETS, Config
from mulmon_tf.model_configs import ModelConfig
from run_harness.cli.flags import fields_of
from run_harness.config import warn_ignored, with_settings
from run_harness.registry import resolved
from run_harness.storage.files import PathLike
from run_harness.storage.runs import Runs, ShippedModel

if TYPE_CHECKING:
    from mulmon_tf.scene_model import SceneModel

KIND = "mulmon"
_FOLDER = Path(__file__).with_name("pretrained")
MODELS = {
    "fused": ShippedModel(
        _FOLDER / "fused",
        use="Up to six plain or textured objects, on any plain or grained ground.",
        network="The fused variant, with wide layers: 64² or 128², seven slots.",
        trained_on="Generated scenes, from 9 to 12 away and 15° to 60° above, with varied lenses.",
        limits="Thin parts blur. Small objects, and those coloured like the ground, get lost.",
    ),
    "paper": ShippedModel(
        _FOLDER / "paper",
        use="Up to six cubes, spheres and cylinders on a grey ground, as in the paper.",
        network="The appendix's networks and loss, at their published widths: 64², seven slots.",
        trained_on="Generated CLE-MV, from its ring of cameras.",
        limits="It is told only a camera's azimuth. Objects are soft, and cubes are rounded.",
    ),
    "quick": ShippedModel(
        _FOLDER / "quick",
        use="Up to six plain objects on a grey ground.",
        network="The quick variant: 64², seven slots.",
        trained_on="Generated scenes, from about 10.5 away and 17° to 22° above.",
        limits="Outlines are soft, and it knows no other ground or cameras.",
    ),
    "clevr": ShippedModel(
        _FOLDER / "clevr",
        use="Up to six cubes, spheres and cylinders on a grey ground.",
        network="The fused variant: 64², seven slots.",
        trained_on="Generated scenes, from about 10.5 away and 19° to 20° above.",
        limits="It has seen few other shapes, and knows no other ground or cameras.",
    ),
    "everyday": ShippedModel(
        _FOLDER / "everyday",
        use="Up to six textured, everyday objects on any plain or grained ground.",
        network="The fused variant: 64², seven slots.",
        trained_on="Generated scenes, from 9 to 12 away and 15° to 60° above, with varied lenses.",
        limits="Objects come out as soft ovals. Small ones, and those like the ground, get lost.",
    ),
}


RUNS: "Runs[SceneModel]" = Runs(
    KIND, Config, PRESETS, lambda config: resolved(config.record.model), MODELS
)
create, folder, load, pack = RUNS.create, RUNS.folder, RUNS.load, RUNS.pack


def resolve(
    run: PathLike, preset: str | None, init_from: PathLike | None, **settings: Any
) -> Config:
    """The config of a training job, given the arguments of `train`, before it sees the data."""
    config = with_settings(RUNS.starting_config(run, preset, init_from), **settings)
    record = config.model.record
    read = {"variant", "sizes", *(record.settings or vars(config.model))}
    warn_ignored(settings, fields_of(ModelConfig).keys() - read, f"--variant={record.name}")
    return config
