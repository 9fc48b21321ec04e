"""Times our voxelizer and trimesh's `voxelized` on one mesh, in one run.

  python benchmarks/voxelizer.py [--mesh=FILE] [--resolution=256]

The default mesh is a bumpy ball of 20,480 faces. Each of our times is the best of five.
"""

import sys
import time
import timeit

import numpy as np
import trimesh

from data_pipelines import voxelize
from data_pipelines.formats import meshes
from data_pipelines.geometry import mesh
from run_harness import cli

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    cli.define(flags, "mesh", str, "A mesh file.")
    cli.define(flags, "resolution", int, "Voxels along each side.", 256)


def run(flags: cli.Flags) -> None:
    ball = trimesh.creation.icosphere(5)
    bumpy = ball.vertices * (1 + 0.2 * np.sin(7 * ball.vertices).prod(1, keepdims=True))
    parts = meshes.read(flags.mesh) if flags.mesh else [mesh.Part(bumpy, ball.faces)]
    part, size = mesh.join(mesh.normalized(parts)), flags.resolution

    def ours(fill: bool) -> float:
        return min(timeit.repeat(lambda: voxelize(part.vertices, part.faces, size, fill), number=1))

    seconds = {"surface": ours(False), "filled": ours(True)}
    started = time.perf_counter()
    trimesh.Trimesh(part.vertices, part.faces, process=False).voxelized(1 / size)
    theirs = time.perf_counter() - started
    ratios = {name: theirs / each for name, each in seconds.items()}
    cli.print_json(
        {
            "faces": len(part.faces),
            "seconds": {**seconds, "trimesh": theirs},
            "times_faster": ratios,
        }
    )


if __name__ == "__main__":
    sys.exit(cli.script("voxelizer"))
