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
    from data_pipelines.cameras.pinhole import Cameras
    from mulmon_tf.scene_model import SceneModel

KIND = "mulmon"
_FOLDER = Path(__file__).with_name("pretrained")
MODELS = {
    "quick": ShippedModel(
        _FOLDER,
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


def fitting(cameras: "Cameras | None") -> str:
    """Names the first shipped model that was trained with such cameras, or else the last."""
    for name, model in MODELS.items():
        ranges = folder(model.folder).description()["dataset"]["cameras"]
        if cameras is None or not cameras.outside(ranges):
            return name
    return list(MODELS)[-1]


def resolve(
    run: PathLike, preset: str | None, init_from: PathLike | None, **settings: Any
) -> Config:
    """The config of a training job, given the arguments of `train`, before it sees the data."""
    config = with_settings(RUNS.starting_config(run, preset, init_from), **settings)
    record = config.model.record
    read = {"variant", "sizes", *(record.settings or vars(config.model))}
    warn_ignored(settings, fields_of(ModelConfig).keys() - read, f"--variant={record.name}")
    return config
