"""Turns pictures of objects into closed meshes and voxel grids.

  voxel-ige reconstruct IMAGE... --out=DIR [--run=DIR] [--formats=obj,npy] [--elevation=DEGREES]

An IMAGE may be a folder of them. The result fills the cube [-0.5, 0.5]³, upright, with y up and the
camera on the +x side.
"""

from run_harness import cli
from voxel_ige.configs import ViewSettings


def define(flags: cli.Flags) -> None:
    cli.define(flags, "run", str, "The run folder. Defaults to the model in the package.")
    cli.define(flags, "out", str, "A new folder for the results.", required=True)
    cli.define(
        flags, "formats", cli.list_of(str), "obj, ply, stl, glb, off, npy, binvox, h5.", "obj,npy"
    )
    cli.define_settings(flags, ViewSettings)


def run(flags: cli.Flags, image: str, *more: str) -> None:
    from voxel_ige.reconstruction import reconstruct_files
    from voxel_ige.runs import load

    view = ViewSettings(**cli.given_settings(flags, ViewSettings))
    reconstruct_files(load(flags.run), [image, *more], flags.out, flags.formats, view)
    cli.announce(flags.out, "index.html")
