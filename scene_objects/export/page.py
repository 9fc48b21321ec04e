"""One page that needs no network: the scene in 3D, the scores, and the photos with their masks."""

import base64
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import images, sheets
from data_pipelines.assets.bodies import Body
from data_pipelines.captures.capture import View
from data_pipelines.geometry import meshing
from run_harness.report import data_url, fill_template
from scene_objects import threads
from scene_objects.calibration.support import Similarity
from scene_objects.meshing import drawing
from scene_objects.result import Extraction, SceneObject

_MOST_PHOTOS = 24
_PHOTO_SIDE = 480
_TEXTURE_SIDE = 1024


def write(path: Path, result: Extraction, bodies: Sequence[Body]) -> None:
    """All text is escaped."""
    stage, views = result.stage, result.capture.views
    views = views[:: len(views) // (_MOST_PHOTOS + 1) + 1]
    x, y, _ = stage.of_points(views[0].pose[:, 3]) if views else (0, -1, 0)
    rows = [
        {
            "object": each,
            "centimetres": 100 * np.ptp(body.mesh.vertices, axis=0),
            "mass": body.mass,
            "color": _tint(number).tolist(),
        }
        for number, (each, body) in enumerate(zip(result.objects, bodies, strict=True), 1)
    ]
    photos = threads.each(lambda view: _photo(view, result), views)
    meshes = [_packed(each, number, stage) for number, each in enumerate(result.objects, 1)]
    scene = {"azimuth": float(np.arctan2(y, x)), "meshes": meshes}
    fill_template(
        path, "scene_objects.export", result=result, rows=rows, photos=photos, scene=scene
    )


def _tint(number: int) -> np.ndarray:
    return sheets.color_labels(np.array(number))


def _photo(view: View, result: Extraction) -> dict[str, Any]:
    """A photo the right way up, with its masks, and where each object's number goes."""
    lens, turns = view.lens.shrunk(_PHOTO_SIDE), view.quarter_turns
    whole = Image.fromarray(images.flatten(view.pixels()))
    photo = np.rot90(np.asarray(whole.resize((lens.width, lens.height), reducing_gap=2)), turns)
    ids = np.rot90(drawing.draw([each.mesh for each in result.objects], lens, view.pose).ids, turns)
    is_rim = ndimage.minimum_filter(ids, 3) != ndimage.maximum_filter(ids, 3)
    share = ((ids > 0) * np.where(is_rim, 1, 0.4))[..., None]
    margins, numbers = (
        ndimage.distance_transform_cdt(np.pad(~is_rim, 1))[1:-1, 1:-1],
        np.unique(ids),
    )
    places = ndimage.maximum_position(margins, ids, numbers)
    return {
        "name": view.name,
        "quoted": shlex.quote(view.name),
        "size": whole.size[:: -1 if turns % 2 else 1],
        "pixels": (photo * (1 - share) + sheets.color_labels(ids) * share).astype(np.uint8),
        "labels": {
            int(number): 100 * np.divide(place, ids.shape)
            for number, place in zip(numbers, places, strict=True)
            if number
        },
    }


def _packed(one: SceneObject, number: int, stage: Similarity) -> dict[str, Any]:
    """A mesh in the stage's frame, as the bytes of WebGL's buffers."""
    assert one.texture
    part, image = stage.of_mesh(one.mesh), Image.fromarray(one.texture.image)
    originals, uv, faces = one.texture.split(part.faces)
    arrays = {
        "position": part.vertices[originals].astype("<f4"),
        "normal": (127 * meshing.vertex_normals(part)[originals]).astype(np.int8),
        "uv": (65535 * uv + 0.5).astype("<u2"),
        "faces": faces.astype("<u4"),
    }
    image.thumbnail((_TEXTURE_SIDE,) * 2)
    return {
        **{name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()},
        "texture": data_url(np.asarray(image)),
        "centre": part.vertices.mean(0).tolist(),
        "tint": (_tint(number) / 255).tolist(),
    }
