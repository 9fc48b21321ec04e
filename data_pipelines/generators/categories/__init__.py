"""Random shapes in the 13 categories of the IGE-Net supplement's Table 6, and everyday ones.

Each faces +x, with z up, at whatever scale is convenient.
"""

from collections.abc import Callable

import numpy as np

from data_pipelines.generators.categories import (
    appliances,
    assemblies,
    belongings,
    furniture,
    seating,
    tableware,
    vehicles,
)
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part

ASSEMBLY = "assembly"
MAKERS: dict[str, Callable[[Choices], list[Part]]] = {
    "plane": vehicles.plane,
    "bench": seating.bench,
    "cabinet": furniture.cabinet,
    "car": vehicles.car,
    "telephone": appliances.telephone,
    "chair": seating.chair,
    "sofa": seating.sofa,
    "rifle": appliances.rifle,
    "lamp": furniture.lamp,
    "monitor": appliances.monitor,
    "speaker": appliances.speaker,
    "table": furniture.table,
    "watercraft": vehicles.watercraft,
    "mug": tableware.mug,
    "cup": tableware.cup,
    "bowl": tableware.bowl,
    "jug": tableware.jug,
    "bottle": tableware.bottle,
    "can": tableware.can,
    "carton": tableware.carton,
    "fruit": tableware.fruit,
    "tool": belongings.tool,
    "toy": belongings.toy,
    "shoe": belongings.shoe,
    "bag": belongings.bag,
    "stool": belongings.stool,
    "machine": belongings.machine,
}
# Real ones are round, which a random stretch would undo.
ROUND = ("mug", "cup", "bowl", "jug", "bottle", "can", "fruit")


def draw_shape(category: str, random: np.random.Generator) -> list[Part]:
    """Returns a coloured shape, centred, with a bounding-box diagonal of 1."""
    dice = Choices(random)
    parts = (assemblies.assembly if category == ASSEMBLY else MAKERS[category])(dice)
    stretch = np.exp(random.normal(0, 0.1, 3)) if category not in ROUND else 1.0
    return dice.textured(mesh.normalized([part.scaled(stretch) for part in parts]))
