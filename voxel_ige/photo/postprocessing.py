"""From a field of logits to a mesh that people can use."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry import coloring, meshing, pieces, standing
from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part
from voxel_ige.configs import MeshSettings
from voxel_ige.photo.outlines import FATNESS

_MESH_CELLS = 112  # Along the diagonal of the shape's box, unless the model has more.
_BLUR = 0.45  # In the model's cells.


@dataclasses.dataclass(frozen=True)
class Solid:
    """A closed mesh in one piece, sRGB colours for its vertices, and what was done to it."""

    part: Part
    colors: np.ndarray
    notes: tuple[str, ...] = ()


def lattice(coarse: Field, resolution: int, level: float = -2.0) -> Field:
    """An empty lattice for meshing, close round what is above a level in a coarse field."""
    low, high = coarse.bounds(min(level, float(coarse.values.max()) - 1))
    spacing = float(np.linalg.norm(high - low)) / max(_MESH_CELLS, resolution)
    margin = coarse.spacing + 2 * spacing
    return Field.empty(low - margin, high + margin, spacing)


def solid(
    field: Field,
    cell: float,
    pictures: Sequence[np.ndarray],
    cameras: Sequence[Cameras],
    up: np.ndarray,
    settings: MeshSettings,
    stand: bool,
) -> Solid:
    """Mends, meshes and colours a field.

    Args:
        field: Logits.
        cell: The side of one of the model's cells, in the field's unit.
        pictures: Square uint8 RGBA cut-outs.
        cameras: One for each.
        up: The direction that is up.
        settings: Its triangle budget.
        stand: Makes it stand. The field's z must then be up.
    """
    blurred = ndimage.gaussian_filter(np.clip(field.values, -8, 8), _BLUR * cell / field.spacing)
    # Blurring would wear a thin part away, so the ridge of each is kept.
    field = field.holding(np.maximum(blurred, np.minimum(field.values, 1.5) - 0.8))
    if not (field.values > 0).any():
        return Solid(meshing.surface(field), np.zeros((0, 3)))
    field, joined, dropped = pieces.one_piece(field)
    notes = [
        f"{what} {count} loose piece{'s' * (count > 1)}"
        for what, count in (("joined", joined), ("dropped", dropped))
        if count
    ]
    stands = False
    if stand:
        field, stands = standing.stood(field)
        field = pieces.without_litter(field) if stands else field
        notes += [] if stands else ["has no base to stand on"]
    rough = meshing.surface(field)
    part = meshing.smoothed(meshing.deflated(rough, field, FATNESS * cell))
    if stands:
        part = standing.with_flat_sole(part, rough)
    if settings.triangles:
        light = meshing.simplified(part, settings.triangles)
        part = standing.on_same_sole(light, part) if stands else light
        if len(part.faces) > settings.triangles:
            notes.append(f"needs {len(part.faces):,} triangles to stay closed")
    return Solid(part, coloring.vertex_colors(part, pictures, cameras, up), tuple(notes))


def placed(part: Part, up: np.ndarray, settings: MeshSettings) -> Part:
    """Scales a mesh about the origin to its real size, and puts the origin where it is wanted."""
    if not len(part.faces):
        return part
    if settings.size:
        part = part.scaled(settings.size / np.ptp(part.vertices, axis=0).max())
    if settings.height:
        part = part.scaled(settings.height / np.ptp(part.vertices @ up))
    if settings.origin == "floor":
        part = part.moved(-(part.vertices.min(0) + part.vertices.max(0)) / 2)
        part = part.moved(-(part.vertices @ up).min() * up)
    return part
