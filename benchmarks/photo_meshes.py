"""Measures the meshes that IGE-Net makes of photos.

  python benchmarks/photo_meshes.py views MESHES    F-score from 1, 2, 4 and 8 posed views
  python benchmarks/photo_meshes.py standing        20 generated chairs and tables
  python benchmarks/photo_meshes.py speed PHOTOS    24 photos, after start-up

MESHES is a folder of meshes with z up. They are drawn in grey, from all round at 10° to 50°.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

from data_pipelines import Cameras, voxelize
from data_pipelines.formats import meshes
from data_pipelines.generators import appearance
from data_pipelines.generators.categories import draw_shape
from data_pipelines.geometry import distances, mesh, standing
from data_pipelines.rendering.shading import Renderer
from run_harness import cli
from run_harness.storage import files
from voxel_ige.runs import RUNS

AZIMUTHS = np.array([0, 90, 180, 270, 45, 225, 135, 315])


def define(flags):
    RUNS.define_choice(flags)


def photos(parts, cameras, random):
    whole, renderer = mesh.join(parts), Renderer(parts)
    grid, pictures = voxelize(whole.vertices, whole.faces, 64), []
    for view in range(len(cameras)):
        seen = renderer.g_buffer(cameras[view], 320)
        pictures.append(appearance.lit(seen, seen.colors, grid, cameras[view], random))
    return pictures


def views(model, folder):
    from voxel_ige import reconstruct

    random, scores = np.random.default_rng(0), {count: [] for count in (1, 2, 4, 8)}
    for path in files.children(Path(folder), meshes.SUFFIXES):
        parts = mesh.normalized(meshes.read(path))
        cameras = Cameras.orbit(
            AZIMUTHS + random.uniform(-15, 15, 8), random.uniform(10, 50, 8), 2.2, 32
        )
        pictures = photos(parts, cameras, random)
        for count, own in scores.items():
            predicted = reconstruct(model, pictures[:count], cameras=cameras[:count]).mesh
            own.append(distances.compare_shapes(predicted, mesh.join(parts)))
    return {
        f"{count} views": dict(zip(distances.SurfaceScore._fields, np.mean(own, 0), strict=True))
        for count, own in scores.items()
    }


def stand(model):
    """A mesh stands if it can tip by 2° on the vertices within 0.2% of its size from the floor."""
    from voxel_ige import ViewSettings, reconstruct

    random, whole, stood = np.random.default_rng(0), 0, 0
    for category in ["chair", "table"] * 10:
        camera = Cameras.orbit([random.uniform(0, 360)], random.uniform(5, 45), 2.2, 32)
        picture = photos(draw_shape(category, random), camera, random)[0]
        part = reconstruct(model, picture, ViewSettings(up="z")).mesh
        solid = trimesh.Trimesh(part.vertices, part.faces)
        feet = solid.vertices[solid.vertices[:, 2] < solid.bounds[0, 2] + 0.002]
        is_whole = bool(solid.is_watertight and solid.body_count == 1)
        whole += is_whole
        stood += is_whole and standing.tipping_angle(feet, solid.center_mass) > 2
    return {"shapes": 20, "in one closed piece": whole, "and standing": stood}


def speed(model, folder):
    from voxel_ige import reconstruct_files
    from voxel_ige.photo import inputs

    paths = list(itertools.islice(itertools.cycle(inputs.find([folder])), 24))
    with tempfile.TemporaryDirectory() as out:
        reconstruct_files(model, paths[:4], Path(out, "start-up"))
        began = time.monotonic()
        reconstruct_files(model, paths, Path(out, "timed"))
        return {
            "seconds": time.monotonic() - began,
            "page bytes": Path(out, "timed/index.html").stat().st_size,
        }


def run(flags, measure, *folder):
    measures = {"views": views, "standing": stand, "speed": speed}
    cli.print_json(measures[measure](RUNS.load_choice(flags), *folder))


if __name__ == "__main__":
    sys.exit(cli.script("photo_meshes.py"))
