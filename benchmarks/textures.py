"""Scores textures and vertex colours against photos that neither was made from.

  python benchmarks/textures.py RESULT [--every=4] [--pictures=DIR]

The meshes are those of RESULT, which `scene-objects extract` wrote. Some of its photos are held
out, and both kinds of colour are computed from the others. It also times the decomposition.
"""

import dataclasses
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.metrics import structural_similarity

from data_pipelines import images
from data_pipelines.assets import collision
from data_pipelines.assets.texturing import Photo
from data_pipelines.captures.capture import View
from data_pipelines.geometry import coloring, meshing
from data_pipelines.geometry.mesh import Part
from run_harness import cli
from scene_objects.editing import stored
from scene_objects.export import textures
from scene_objects.meshing import drawing
from scene_objects.result import Extraction

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    cli.define(flags, "every", int, "Hold out one photo in so many.", 4)
    cli.define(flags, "pictures", str, "A folder for each photo beside both renderings.")


def run(flags: cli.Flags, folder: str) -> None:
    result, _ = stored.read(Path(folder))
    held_out = result.capture.views[1 :: flags.every]
    views = [view for view in result.capture if view.name not in {n.name for n in held_out}]
    bare = [dataclasses.replace(each, texture=None) for each in result.objects]
    result = dataclasses.replace(result, objects=bare, fitted_views=[view.name for view in views])
    parts, times = [each.mesh for each in bare], [time.process_time()]
    baked = [each.texture for each in textures.textured(result).objects]
    times.append(time.process_time())
    pieces = [len(collision.decomposed(part)) for part in parts]
    times.append(time.process_time())

    paints = {
        "vertex_colors": {"colors": _vertex_colors(result, views)},
        "texture": {"textures": baked},
    }
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in paints}
    for view in held_out:
        photo, renderings = images.flatten(view.pixels()), []
        for name, paint in paints.items():
            drawn = drawing.draw(parts, view.lens, view.pose, **paint)
            mask = drawn.ids > 0
            box = ndimage.find_objects(mask.astype(int))[0]
            renderings.append(np.where(mask[..., None], drawn.colors, photo)[box])
            _, ssim = structural_similarity(photo[box], renderings[-1], channel_axis=2, full=True)
            error = np.mean((drawn.colors[mask] - photo[mask].astype(float)) ** 2)
            scores[name].append((10 * np.log10(255**2 / error), ssim[mask[box]].mean()))
        if flags.pictures:
            images.write(
                Path(flags.pictures, f"{view.name}.png"), np.hstack([photo[box], *renderings])
            )
    means = {name: np.mean(scores[name], 0).tolist() for name in scores}
    cli.print_json(
        {
            **{name: {"psnr": psnr, "ssim": ssim} for name, (psnr, ssim) in means.items()},
            "convex_pieces": pieces,
            "cpu_seconds": dict(zip(("textures", "decomposition"), np.diff(times), strict=True)),
        }
    )


def _vertex_colors(result: Extraction, views: Sequence[View]) -> list[np.ndarray]:
    """From photos of 512 pixels, weighted by the angle at which each sees a vertex."""
    parts = [each.mesh for each in result.objects]

    def seen(view: View) -> list[tuple[np.ndarray, np.ndarray]]:
        lens = view.lens.shrunk(512)
        pixels = Image.fromarray(images.flatten(view.pixels())).resize((lens.width, lens.height))
        photo, drawn = (
            Photo(np.asarray(pixels), lens, view.pose),
            drawing.draw(parts, lens, view.pose),
        )
        return [sampled(part, photo, drawn, number) for number, part in enumerate(parts, 1)]

    def sampled(
        part: Part, photo: Photo, drawn: drawing.Drawing, number: int
    ) -> tuple[np.ndarray, np.ndarray]:
        x, y, depth = photo.project(part.vertices).T
        at = y.astype(int).clip(0, len(drawn.ids) - 1), x.astype(int).clip(0, photo.lens.width - 1)
        to_eye = photo.pose[:, 3] - part.vertices
        cosines = (to_eye * meshing.vertex_normals(part)).sum(1) / np.linalg.norm(to_eye, axis=1)
        shows = ndimage.minimum_filter(drawn.ids == number, 3, mode="constant")[at]
        shows &= depth < drawn.depths[at] + 0.02 / result.stage.scale
        return photo.pixels[at] / 255, np.maximum(cosines, 0) * shows

    return [
        coloring.blended(part, *map(np.array, zip(*samples, strict=True)), result.stage.up)
        for part, samples in zip(parts, zip(*map(seen, views), strict=True), strict=True)
    ]


if __name__ == "__main__":
    sys.exit(cli.script("textures"))
