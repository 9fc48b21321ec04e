"""Turns photos of objects into closed, coloured meshes, and voxel grids.

  voxel-ige reconstruct IMAGE... --out=DIR [--formats=glb,obj] [--size=METRES] [--origin=floor]
  voxel-ige reconstruct IMAGE --out=DIR [--point=X,Y | --box=X0,Y0,X1,Y1]
  voxel-ige reconstruct [IMAGE...] --cameras=FILE --out=DIR

An IMAGE may be a folder of them. Each result fills the cube [-0.5, 0.5]³, upright, with y up and
the camera on the +x side. With --cameras, all pictures give one shape, in the cameras' own frame.
If a picture had to be skipped, the others are written and the exit status is 3.
"""

import os
from pathlib import Path

import voxel_ige
from data_pipelines.segmentation.prompt import Prompt
from run_harness import cli
from run_harness.errors import Incomplete, require
from run_harness.storage import files
from voxel_ige.configs import MeshSettings, ViewSettings
from voxel_ige.runs import RUNS


def define(flags: cli.Flags) -> None:
    RUNS.define_choice(flags)
    cli.define(flags, "out", str, "A new folder for the results.", required=True)
    cli.define(
        flags, "formats", cli.list_of(str), "obj, ply, stl, glb, off, npy, binvox, h5.", "obj,npy"
    )
    cli.define(flags, "mask", str, "A mask, a folder of them named as the pictures, or none.")
    cli.define(flags, "point", cli.list_of(float), "X,Y: a pixel of the object that is meant.")
    cli.define(flags, "box", cli.list_of(float), "X0,Y0,X1,Y1: a box of pixels round that object.")
    cli.define(flags, "cameras", str, "A transforms.json, viewpoints.csv or COLMAP model.")
    cli.define(flags, "hull", bool, "Also write a convex collision hull, as NAME.hull.*.", False)
    cli.define_settings(flags, ViewSettings)
    cli.define_settings(flags, MeshSettings)


def check(flags: cli.Flags, image: str | None = None, *more: str) -> None:
    require(image or flags.cameras, "Name an image, a folder of them, or --cameras.")
    for name in ("azimuth", "elevation", "distance", "fov", "framing") if flags.cameras else ():
        require(
            not flags[name].present, f"--cameras says where each camera is. Leave out --{name}."
        )
    files.require_vacant(flags.out)
    files.require_present(flags.cameras, None if flags.mask == "none" else flags.mask)
    if not flags.cameras and not any(map(os.path.exists, more)):  # Of several, one may be missing.
        files.require_present(image)
    Prompt(flags.point or (), flags.box or ())
    _settings(flags)
    RUNS.chosen(flags)


def _settings(flags: cli.Flags) -> tuple[ViewSettings, MeshSettings]:
    view = ViewSettings(**cli.given_settings(flags, ViewSettings))
    return view, MeshSettings(**cli.given_settings(flags, MeshSettings))


def run(flags: cli.Flags, image: str | None = None, *more: str) -> None:
    images, (view, mesh) = [image, *more] if image else [], _settings(flags)
    options = {"mask": flags.mask, "cameras": flags.cameras, "mesh": mesh, "hull": flags.hull}
    options |= {"point": flags.point or (), "box": flags.box or ()}
    model = RUNS.load_choice(flags)
    voxel_ige.reconstruct_files(model, images, flags.out, flags.formats, view, **options)
    cli.announce(flags.out, "index.html")
    about = Path(flags.out, "reconstruction.json")
    if skipped := files.read_json(about)["skipped"]:
        raise Incomplete(f"Skipped {len(skipped)} of the pictures. {about} says why.")
