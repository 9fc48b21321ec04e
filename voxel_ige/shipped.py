"""The trained models that come in the package, each with a short card."""

import dataclasses
from pathlib import Path

from run_harness.errors import choose


@dataclasses.dataclass(frozen=True)
class ShippedModel:
    """A model's name and card. docs/model-cards.md has its recipe and figures."""

    name: str
    use: str
    network: str
    trained_on: str
    limits: str
    credits: str = ""

    @property
    def folder(self) -> Path:
        return Path(__file__).with_name("pretrained") / self.name


_PHOTO = ShippedModel(
    "photo",
    use="Photos of everyday objects. It estimates the camera.",
    network="IGE-MN from ImageNet, with the lean networks: 64³, two inner steps.",
    trained_on="Generated shapes and artists' meshes, drawn like photos, from -8° to 70° above.",
    limits="Detail below a fiftieth of the object is lost, and the hidden side is a guess.",
    credits="timm's MobileNetV2 (Apache-2.0). Meshes by Quaternius (CC0), and from Sweet Home 3D's "
    "libraries: Blend Swap contributors (CC0 and CC BY 3.0), Andrew Kator and Jennifer Legaz, "
    "Reallusion, and Emmanuel Puybaret of eTeks with Scopia Visual Interfaces Systems (CC BY 3.0).",
)
_QUICK = ShippedModel(
    "quick",
    use="Clean renderings of furniture and vehicles, in the style of ShapeNet's.",
    network="The small encoder from nothing, with the published networks: 64³, two inner steps.",
    trained_on="Generated shapes in 13 categories, flat-shaded, from 22° to 33° above.",
    limits="It takes the camera to be 27.5° above, and knows neither photos nor hollow things.",
)
MODELS = {model.name: model for model in (_PHOTO, _QUICK)}
DEFAULT = _PHOTO.name


def folder(name: str = DEFAULT) -> Path:
    """The run folder of a shipped model."""
    return choose("model", name, MODELS).folder
