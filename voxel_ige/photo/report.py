"""Pictures of a finished reconstruction: its preview sheet, and its part of the page."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from data_pipelines import sheets
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry import meshing
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering import shading
from run_harness.report import Section
from voxel_ige.photo.result import Reconstruction, Workings

_CLAY = np.array([0.62, 0.72, 0.88])
_TURN_FRAMES = 16
_SIDES = {"from the camera": 0, "from the side": 90, "from behind": 180, "from above": None}


def _cameras(workings: Workings, turns: Iterable[float | None]) -> list[Cameras]:
    """Looks from the photo's side, turned round the up axis; or for None, from above."""
    vertices, up = workings.solid.part.vertices, workings.up
    vertices = vertices if len(vertices) else np.array([[-0.3] * 3, [0.3] * 3])
    middle = (vertices.min(0) + vertices.max(0)) / 2
    distance, cameras = 3.6 * np.linalg.norm(vertices - middle, axis=1).max(), []
    for degrees in turns:
        if degrees is None:
            turn = Rotation.align_vectors(up, workings.camera.pose[:, 2])[0]
        else:
            turn = Rotation.from_rotvec(degrees * up, degrees=True)
        axes = turn.as_matrix() @ workings.camera.pose[:, :3]
        pose = np.c_[axes, middle + distance * axes[:, 2]]
        cameras.append(Cameras(pose, np.array([1.7, 1.7, 0.5, 0.5])))
    return cameras


def _drawn(part: Part, colors: np.ndarray, cameras: list[Cameras], side: int) -> list[np.ndarray]:
    """A photo's colours have its light in them already, so they get less of the lamps'."""
    if not len(part.faces):
        return [np.full((side, side, 3), 255, np.uint8)] * len(cameras)
    normals, relief = meshing.vertex_normals(part), 1.0 if colors is _CLAY else 0.35
    return [shading.preview(part, normals, colors, camera, side, relief) for camera in cameras]


def preview(result: Reconstruction, workings: Workings, title: str, side: int = 192) -> np.ndarray:
    """A column for the input, each inner step and the mesh; a row for each side."""
    cameras, solid = _cameras(workings, _SIDES.values()), workings.solid
    inputs = [result.picture, *(each.overview for each in result.cutouts), None, None]
    columns: dict[str, Sequence[np.ndarray | None]] = {"input and mask": inputs}
    for number, step in enumerate(workings.steps):
        label = f"step {number}" if number else "initial estimate"
        columns[label] = _drawn(meshing.surface(step, every_piece=True), _CLAY, cameras, side)
    columns["mesh"] = _drawn(solid.part, _CLAY, cameras, side)
    columns["coloured"] = _drawn(solid.part, solid.colors, cameras, side)
    rows = {name: [column[row] for column in columns.values()] for row, name in enumerate(_SIDES)}
    return sheets.sheet(rows, list(columns), title, side)


def section(result: Reconstruction, workings: Workings, heading: str, text: str) -> Section:
    """The photo with its mask, and the mesh turning, in colour and bare."""
    angles, solid = np.linspace(0, 360, _TURN_FRAMES, endpoint=False), workings.solid
    *cameras, above = _cameras(workings, [*angles, None])
    panels = {
        "photo and mask": [each.overview for each in result.cutouts[:_TURN_FRAMES]],
        "mesh": _drawn(solid.part, solid.colors, cameras, 224),
        "shape": _drawn(solid.part, _CLAY, cameras, 224),
        "from above": _drawn(solid.part, solid.colors, [above], 224),
    }
    distinct = dict.fromkeys(warning for each in result.cutouts for warning in each.warnings)
    steps = [f"turned {angle:.0f}°" for angle in angles]
    warnings = [f"The photo {each}." for each in distinct]
    return Section(heading, text, panels, steps, 0.25, photographic=True, warnings=warnings)
