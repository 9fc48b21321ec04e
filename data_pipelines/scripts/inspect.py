"""Prints a JSON summary of scenes or shapes, and draws a contact sheet.

  data-pipelines inspect PATH [--out=SHEET.png]

PATH is a dataset, or anything that `convert` takes.
"""

from pathlib import Path

from run_harness import cli
from run_harness.errors import choose, require
from run_harness.storage import files

USES_TENSORFLOW = False  # A scene folder needs none.


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new picture file for the sheet.")
    cli.define(flags, "kind", str, "scenes or shapes, for posed pictures with a mesh.")
    cli.define(flags, "normalize", bool, "Scenes: show them as `convert --normalize` would.", False)
    cli.define(flags, "up", str, "Shapes: the meshes' up axis, as for `convert`.", "")


def check(flags: cli.Flags, path: str) -> None:
    files.require_present(path)


def run(flags: cli.Flags, path: str) -> None:
    from data_pipelines import images, inspection, recognition
    from data_pipelines.formats.camera_files import scene_folders

    require(
        not flags.out or Path(flags.out).suffix.lower() in images.WRITTEN_SUFFIXES,
        f"--out={flags.out} must end like a picture file, such as .png.",
    )
    kinds = {
        "scenes": lambda: inspection.inspect_scenes(path, flags.normalize),
        "shapes": lambda: inspection.inspect_shapes(path, flags.up),
    }
    kind = flags.kind or recognition.kind_of(Path(path))
    if kind == "shapes" or not scene_folders.camera_files(Path(path)):
        cli.import_tensorflow()
    result = choose("--kind", kind, kinds)()
    if flags.out:
        with files.new_file(flags.out) as out:
            images.write(out, result.sheet)
        cli.announce(flags.out)
    cli.print_json(result.summary)
