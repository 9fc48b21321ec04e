"""Voxelizes one mesh exactly.

  data-pipelines voxelize MESH --resolution=N --out=FILE [--nofill]

The mesh keeps its axes. Its bounding box is centred, and scaled to a diagonal of 1, in the cube
[-0.5, 0.5]³. The ending of --out chooses npy, binvox, h5, obj, ply, stl, glb or off.
"""

from pathlib import Path

from run_harness import cli
from run_harness.storage import files

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    cli.define(flags, "resolution", int, "Voxels along each side, up to 512.", 32)
    cli.define(flags, "out", str, "A new file.", required=True)
    cli.define(flags, "fill", bool, "Fill what the surface encloses along all six axis rays.", True)


def check(flags: cli.Flags, mesh: str) -> None:
    files.require_present(mesh)


def run(flags: cli.Flags, mesh: str) -> None:
    from data_pipelines.formats import grids, meshes
    from data_pipelines.geometry import voxels
    from data_pipelines.geometry.mesh import join, normalized

    grids.require_suffix(Path(flags.out).suffix)
    voxels.require_resolution(flags.resolution)
    with files.new_file(flags.out) as out:
        whole = join(normalized(meshes.read(mesh)))
        grids.write(out, voxels.voxelize(whole.vertices, whole.faces, flags.resolution, flags.fill))
    cli.announce(flags.out)
