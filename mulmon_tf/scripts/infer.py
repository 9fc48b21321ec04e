"""Finds the objects in one scene, and writes latents, masks, a sheet, an orbit and a page.

  mulmon infer SCENE --out=DIR [--run=DIR] [--views=0,3,6]

SCENE is a capture (pictures with cameras of any format, photos alone, or a video), or any source of
scenes, of which --split and --index choose one. If the model explains the observed views no better
than their mean picture does, the files are written and the exit status is 3.
"""

from pathlib import Path

import mulmon_tf
from mulmon_tf.scripts import common
from run_harness import cli
from run_harness.errors import Incomplete, require
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    common.define_observer(flags)
    cli.define(flags, "out", str, "A new folder for the results.", required=True)
    cli.define(flags, "views", cli.list_of(int), "The views to observe, from 0. Defaults to all.")
    cli.define(flags, "split", str, "Defaults to test, if SCENE has that split.")
    cli.define(flags, "normalize", bool, "Find the capture's origin, scale and up axis.", False)
    cli.define(flags, "index", int, "Which scene of the split.", 0)


def check(flags: cli.Flags, scene: str) -> None:
    files.require_vacant(flags.out)
    files.require_present(scene)
    common.check_observer(flags)


def run(flags: cli.Flags, scene: str) -> None:
    from data_pipelines.scenes.sources import find_scenes
    from mulmon_tf.reports import originals

    collection = find_scenes(scene)
    source = collection.open(flags.split or min(collection.openers, default="test"))
    require(
        flags.index < len(source), f"--index={flags.index}: {scene} has {len(source)} scenes there."
    )
    observer = common.observer(flags)
    chosen = source.read(flags.index, size=observer.config.image_size)
    pictures = originals.of_source(source, flags.index, chosen)
    mulmon_tf.infer(observer, chosen, flags.out, flags.views, flags.normalize, pictures)
    cli.announce(flags.out, "index.html")
    if files.read_json(Path(flags.out, "fit.json"))["failed"]:
        raise Incomplete(
            "The model failed on this scene. Check the cameras, try --normalize or another "
            "--model, or train on scenes like this one."
        )
