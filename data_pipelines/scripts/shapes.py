"""Renders and voxelizes a dataset of shapes for IGE-Net.

  data-pipelines shapes --out=DIR [--meshes=DIR] [--train=N --views=V --resolutions=32,64 ...]

Without --meshes it generates shapes in 13 categories. If the build is stopped, the same command
resumes it. Each split has up to 10,000,000 shapes.
"""

import data_pipelines
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.records.builder import Job, require_complete
from run_harness import cli
from run_harness.errors import require
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "The dataset folder to make.", required=True)
    cli.define(flags, "meshes", str, "A folder of CATEGORY/NAME.obj, ShapeNetCore, ModelNet, ...")
    cli.define(flags, "split_file", str, "A CSV file with the columns id and split, for --meshes.")
    cli.define_settings(flags, ShapeSettings)
    cli.define_settings(flags, Job)


def check(flags: cli.Flags) -> None:
    files.require_present(flags.meshes, flags.split_file)
    Job(**cli.given_settings(flags, Job))
    ShapeSettings(**cli.given_settings(flags, ShapeSettings))


def run(flags: cli.Flags) -> None:
    settings = ShapeSettings(**cli.given_settings(flags, ShapeSettings))
    job = Job(**cli.given_settings(flags, Job))
    if flags.meshes:
        stored = data_pipelines.convert_shapes(
            flags.meshes, flags.out, settings, job, flags.split_file
        )
        require_complete(stored, flags.out)
    else:
        require(not (flags.split_file or flags.up), "--split_file and --up need --meshes.")
        data_pipelines.generate_shapes(flags.out, settings, job)
