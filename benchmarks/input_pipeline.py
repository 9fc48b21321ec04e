"""Measures how many training examples a second the tf.data pipelines give.

  python benchmarks/input_pipeline.py [--scenes=DIR] [--shapes=DIR] [--seconds=10]

--scenes is a dataset, or a folder of GQN's files. An example has ten views at 64².
"""

import sys
import time
from typing import Any

import data_pipelines
from run_harness import cli

_BATCH_SIZE = 16


def define(flags: cli.Flags) -> None:
    cli.define(flags, "scenes", list, "A source of scenes.", [])
    cli.define(flags, "shapes", str, "A dataset of shapes, which is read at each resolution.")
    cli.define(flags, "seconds", float, "For each measurement.", 10.0)


def _rate(examples: Any, seconds: float) -> float:
    batches = iter(examples.batches(_BATCH_SIZE))
    next(batches)
    started, count = time.monotonic(), 0
    while time.monotonic() - started < seconds:
        next(batches)
        count += _BATCH_SIZE
    return count / (time.monotonic() - started)


def run(flags: cli.Flags) -> None:
    pipelines: dict[str, Any] = {}
    for path in flags.scenes:
        scenes = data_pipelines.open_scenes(path)
        encoding = scenes.stored_encoding if scenes.read(0).cameras is None else "camera"
        pipelines[path] = data_pipelines.SceneExamples(scenes, encoding, 64, 10, (1, 5))
    if flags.shapes:
        shapes = data_pipelines.ShapeRecords(flags.shapes)
        for size in shapes.resolutions:
            pipelines[f"{size}³"] = data_pipelines.ShapeExamples(shapes, size, augment=True)
    cli.print_json({name: _rate(each, flags.seconds) for name, each in pipelines.items()})


if __name__ == "__main__":
    sys.exit(cli.script("input_pipeline"))
