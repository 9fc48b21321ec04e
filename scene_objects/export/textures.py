"""Bakes the objects' textures from the full-size photos, and compares them with one photo."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image

from data_pipelines import images
from data_pipelines.assets import texturing
from data_pipelines.assets.texturing import Photo
from data_pipelines.captures.capture import View
from data_pipelines.geometry.mesh import Part
from scene_objects import threads
from scene_objects.meshing import drawing
from scene_objects.result import Comparison, Extraction, SceneObject

_COMPARED_SIDE = 1024
_BACKDROP = 238


def textured(result: Extraction, hidden: Sequence[Part] = ()) -> Extraction:
    """Gives a texture to each object that has none, from the photos that were fitted.

    Args:
        result: Its comparison is rendered again.
        hidden: Meshes that stand in the photos, but are not among the objects.
    """
    bare = [each for each in result.objects if each.texture is None]
    views = [view for view in result.capture if bare and view.name in result.fitted_views]
    views = views[:: len(views) // (texturing.MOST_PHOTOS + 1) + 1]
    crops = threads.each(lambda view: _crops(view, bare), views)

    def bake(one: SceneObject) -> SceneObject:
        if one.texture:
            return one
        photos = [crop for each in crops if (crop := each[one.name])]
        others = [*hidden, *(each.mesh for each in result.objects if each is not one)]
        texture = texturing.bake(one.mesh, one.colors, photos, result.stage.up, others)
        return dataclasses.replace(one, texture=texture)

    objects, comparison = threads.each(bake, result.objects), result.comparison
    for view in result.capture:
        if view.name == comparison.name:
            comparison = _compared(objects, view, comparison.is_held_out)
    return dataclasses.replace(result, objects=objects, comparison=comparison)


def _crops(view: View, objects: Sequence[SceneObject]) -> dict[str, Photo | None]:
    pixels = view.pixels()
    if (usable := view.usable()) is not None:
        pixels = images.with_alpha(pixels) * usable[..., None]
    return {each.name: Photo(pixels, view.lens, view.pose).cropped(each.mesh) for each in objects}


def _compared(objects: Sequence[SceneObject], view: View, is_held_out: bool) -> Comparison:
    lens = view.lens.shrunk(_COMPARED_SIDE)
    whole = Image.fromarray(images.flatten(view.pixels()))
    photo = np.asarray(whole.resize((lens.width, lens.height), reducing_gap=2))
    textures = [each.texture for each in objects if each.texture]
    drawn = drawing.draw([each.mesh for each in objects], lens, view.pose, textures=textures)
    errors = (drawn.colors - photo.astype(float))[drawn.ids > 0]
    psnr = float(10 * np.log10(255**2 / max(np.mean(errors**2), 1e-6))) if errors.size else None
    rendering = np.where(drawn.ids[..., None] > 0, drawn.colors, np.uint8(_BACKDROP))
    photo, rendering = (np.rot90(each, view.quarter_turns) for each in (photo, rendering))
    return Comparison(view.name, is_held_out, photo, rendering, psnr)
