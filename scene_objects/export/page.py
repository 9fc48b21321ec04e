"""One page that needs no network: the scene in 3D, the scores, and the photos with their masks."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import images, sheets
from data_pipelines.captures.capture import View
from data_pipelines.geometry import meshing
from run_harness.report import fill_template
from scene_objects import threads
from scene_objects.calibration.photos import spread
from scene_objects.calibration.support import Similarity
from scene_objects.meshing import drawing
from scene_objects.result import Extraction, SceneObject

_MOST_PHOTOS = 24
_PHOTO_SIDE = 400


def write(path: Path, result: Extraction) -> None:
    """All text is escaped."""
    stage = result.stage
    views = [result.capture[view] for view in spread(result.capture.views, _MOST_PHOTOS)]
    eye = stage.of_points(views[0].pose[:, 3])
    rows = [
        {"object": each, "size": each.box(stage.up)[1], "color": _tint(number).tolist()}
        for number, each in enumerate(result.objects, 1)
    ]
    photos = threads.each(lambda view: (view.name, _with_masks(view, result)), views)
    meshes = [_packed(each, number, stage) for number, each in enumerate(result.objects, 1)]
    scene = {"azimuth": float(np.arctan2(eye[1], eye[0])), "meshes": meshes}
    fill_template(
        path, "scene_objects.export", result=result, rows=rows, photos=photos, scene=scene
    )


def _tint(number: int) -> np.ndarray:
    return sheets.color_labels(np.array(number))


def _with_masks(view: View, result: Extraction) -> np.ndarray:
    lens = view.lens.shrunk(_PHOTO_SIDE)
    photo = Image.fromarray(images.flatten(view.pixels()))
    photo = photo.resize((lens.width, lens.height), reducing_gap=2)
    ids = drawing.draw([each.mesh for each in result.objects], lens, view.pose).ids
    is_rim = ndimage.minimum_filter(ids, 3) != ndimage.maximum_filter(ids, 3)
    share = ((ids > 0) * np.where(is_rim, 1, 0.4))[..., None]
    tinted = (np.asarray(photo) * (1 - share) + sheets.color_labels(ids) * share).astype(np.uint8)
    return np.rot90(tinted, view.quarter_turns)


def _packed(one: SceneObject, number: int, stage: Similarity) -> dict[str, Any]:
    """A mesh in the stage's frame, as the bytes of WebGL's buffers."""
    part = stage.of_mesh(one.mesh)
    arrays = {
        "positions": part.vertices.astype("<f4"),
        "normals": (127 * meshing.vertex_normals(part)).astype(np.int8),
        "colors": images.to_bytes(one.colors),
        "faces": part.faces.astype("<u4"),
    }
    packed = {name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()}
    return {**packed, "tint": (_tint(number) / 255).tolist()}
