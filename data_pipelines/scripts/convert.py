"""Recognises scenes or shapes in another layout, and writes them as a dataset.

  data-pipelines convert SOURCE --out=DIR [--size=N] [--normalize] [--up=z] [--split_file=CSV]

Scenes: GQN or multi_object_datasets TFRecords, MulMON's HDF5 or CLEVR files, folders with
viewpoints.csv or transforms.json, COLMAP, BOP, Polycam, Stray Scanner, LLFF, IDR or TUM captures,
a folder of photos, or a video.
Shapes: ShapeNetCore, ModelNet, 3D-R2N2, folders of meshes, or posed pictures with a mesh.
"""

import logging
from pathlib import Path

import data_pipelines
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.records.builder import Job, require_complete
from run_harness import cli
from run_harness.errors import choose, require
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "The dataset folder to make.", required=True)
    cli.define(flags, "kind", str, "scenes or shapes, for posed pictures with a mesh.")
    cli.define(flags, "size", int, "Scenes: side of the pictures. Defaults to theirs, up to 128.")
    cli.define(
        flags, "normalize", bool, "Scenes only: find each one's origin, scale and up.", False
    )
    cli.define(flags, "split_file", str, "Shapes: a CSV file with the columns id and split.")
    cli.define_settings(flags, ShapeSettings)
    cli.define_settings(flags, Job)


def check(flags: cli.Flags, source: str) -> None:
    files.require_present(source, flags.split_file)
    Job(**cli.given_settings(flags, Job))
    ShapeSettings(**cli.given_settings(flags, ShapeSettings))


def run(flags: cli.Flags, source: str) -> None:
    from data_pipelines.recognition import kind_of

    job, given = Job(**cli.given_settings(flags, Job)), cli.given_settings(flags, ShapeSettings)
    if choose("--kind", flags.kind or kind_of(Path(source)), {"shapes": True, "scenes": False}):
        require(flags.size in (None, 128), "Pictures of shapes are always 128². Leave out --size.")
        if flags.normalize:
            logging.getLogger(__name__).warning("--normalize has no effect on shapes.")
        stored = data_pipelines.convert_shapes(
            source, flags.out, ShapeSettings(**given), job, flags.split_file
        )
    else:
        unused = ", ".join(f"--{name}" for name in [*given, "split_file"] if flags[name].present)
        require(not unused, f"{source} holds scenes. Leave out what is for shapes: {unused}.")
        stored = data_pipelines.convert_scenes(source, flags.out, flags.size, flags.normalize, job)
    require_complete(stored, flags.out)
