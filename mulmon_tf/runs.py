"""Makes models, and opens trained ones. TensorFlow is imported only once a model is needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mulmon_tf.configs import PRESETS, Config, ModelConfig
from run_harness.config import warn_ignored, with_settings
from run_harness.files import PathLike
from run_harness.registry import resolved
from run_harness.runs import Runs, ShippedModel

if TYPE_CHECKING:
    from data_pipelines.cameras import Cameras
    from mulmon_tf.scene_model import SceneModel

KIND = "mulmon"
MODELS = {
    "clevr": ShippedModel(
        Path(__file__).with_name("pretrained"),
        use="Up to six plain objects on a grey ground.",
        network="The quick variant: 64², seven slots.",
        trained_on="Generated scenes, from about 10.5 away and 17° to 22° above.",
        limits="Outlines are soft, and it knows no other ground or cameras.",
    )
}


def create(config: ModelConfig, precision: str = "float32") -> "SceneModel":
    """Makes the model of a config's variant, with random weights."""
    return resolved(config.record.model)(config, precision)


RUNS = Runs(KIND, Config, PRESETS, create, MODELS)
folder, load, pack = RUNS.folder, RUNS.load, RUNS.pack


def fitting(cameras: "Cameras | None") -> str:
    """The first shipped model that trained on such cameras, or else the last and most general."""
    for name, model in MODELS.items():
        trained_on = folder(model.folder).description()["dataset"]["cameras"]
        if cameras is None or not cameras.outside(trained_on):
            return name
    return list(MODELS)[-1]


def resolve(
    run: PathLike, preset: str | None, init_from: PathLike | None, **settings: Any
) -> Config:
    """The config of a training job, given the arguments of `train`, before it sees the data."""
    config = with_settings(RUNS.starting_config(run, preset, init_from), **settings)
    record = config.model.record
    warn_ignored(settings, vars(config.model).keys() - record.settings, f"--variant={record.name}")
    return config
