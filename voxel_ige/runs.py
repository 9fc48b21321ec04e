"""IGE-Net's runs and shipped models. TensorFlow is imported only once a model is needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from run_harness.config import warn_ignored, with_settings
from run_harness.registry import resolved
from run_harness.storage.files import PathLike
from run_harness.storage.runs import Runs, ShippedModel
from voxel_ige.configs import PRESETS, Config, at_resolution

if TYPE_CHECKING:
    from voxel_ige.model import IGENet

KIND = "voxel-ige"
_FOLDER = Path(__file__).with_name("pretrained")
_PHOTO_MESHES = (
    "Meshes by Quaternius (CC0), and from Sweet Home 3D's libraries: Blend Swap contributors (CC0 "
    "and CC BY 3.0), Andrew Kator and Jennifer Legaz, Reallusion, and Emmanuel Puybaret of eTeks "
    "with Scopia Visual Interfaces Systems (CC BY 3.0)."
)
_PHOTO = ShippedModel(
    _FOLDER / "photo",
    use="Photos of everyday objects. It estimates the camera. It downloads DINOv2 (88 MB) once.",
    network="MobileNetV2 and frozen DINOv2, with the lean networks: 64³, two inner steps.",
    trained_on="Generated shapes, scans and artists' meshes, like photos, from -8° to 70° above.",
    limits="Detail below a fiftieth of the object is lost, and the hidden side is a guess.",
    credits="timm's MobileNetV2, Meta's DINOv2 and Vikash Kumar's object_sim (Apache-2.0). "
    f"YSFlight's meshes by Soji Yamakawa (BSD-3-Clause). {_PHOTO_MESHES}",
)
_PHOTO_SMALL = ShippedModel(
    _FOLDER / "photo-small",
    use="The same photos, with no download and less accuracy.",
    network="IGE-MN from ImageNet, with the lean networks: 64³, two inner steps.",
    trained_on="Generated shapes and artists' meshes, drawn like photos, from -8° to 70° above.",
    limits="It misjudges an object's depth more often than `photo` does.",
    credits=f"timm's MobileNetV2 (Apache-2.0). {_PHOTO_MESHES}",
)
_QUICK = ShippedModel(
    _FOLDER / "quick",
    use="Clean renderings of furniture and vehicles, in the style of ShapeNet's.",
    network="The small encoder from nothing, with the published networks: 64³, two inner steps.",
    trained_on="Generated shapes in 13 categories, flat-shaded, from 22° to 33° above.",
    limits="It takes the camera to be 27.5° above, and knows neither photos nor hollow things.",
)
_IGE_MN = ShippedModel(
    _FOLDER / "ige-mn",
    use="Renderings of objects in the paper's 13 categories, like ShapeNet's.",
    network="IGE-MN as published, from ImageNet's MobileNetV2: 256³, four inner steps.",
    trained_on="Generated shapes and artists' meshes, flat-shaded, from 24° to 31° above.",
    limits="It takes the camera to be 27.5° above. Thin parts break up, and edges are rounded.",
    credits="timm's MobileNetV2 (Apache-2.0). Meshes by Quaternius (CC0), by Soji Yamakawa for "
    "YSFlight (BSD-3-Clause), and from Sweet Home 3D's libraries: Blend Swap contributors (CC0 and "
    "CC BY 3.0), Andrew Kator and Jennifer Legaz, and Emmanuel Puybaret of eTeks with Scopia "
    "Visual Interfaces Systems (CC BY 3.0).",
)
MODELS = {"photo": _PHOTO, "photo-small": _PHOTO_SMALL, "ige-mn": _IGE_MN, "quick": _QUICK}


RUNS: "Runs[IGENet]" = Runs(
    KIND, Config, PRESETS, lambda _: resolved("voxel_ige.model:IGENet"), MODELS
)
folder, load, pack = RUNS.folder, RUNS.load, RUNS.pack


def resolve(
    run: PathLike, preset: str | None, init_from: PathLike | None, **settings: Any
) -> Config:
    """The config of a training job, given the arguments of `train`."""
    config = RUNS.starting_config(run, preset, init_from)
    if preset or not folder(Path(run)).has_checkpoint():
        config = at_resolution(config, settings.get("resolution", config.model.resolution))
    config = with_settings(config, **settings)
    warn_ignored(settings, config.model.ignored, "With its other settings, this IGE-Net")
    return config
