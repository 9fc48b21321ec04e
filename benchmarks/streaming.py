"""Measures the time and peak memory of each command on some data, and on ten times as much.

  python benchmarks/streaming.py [--shapes=100] [--scenes=20]

Every command is a process of its own, so each time includes a start-up that does not grow.
Training takes one pass over the data. The last row is inference on ten times the views.
"""

import os
import subprocess
import sys
import tempfile
import time

from run_harness import cli

USES_TENSORFLOW = False

_SPLITS = "--train={0} --validation=0 --test={0} --workers=1"
_SHAPES, _SCENES = "--views=1 --resolutions=32", "--size=32 --views=2 --samples=16"
_ONE_PASS = "--preset=tiny --batch_size=2 --validation_examples=0"
_VIEWS = """
import sys, numpy, data_pipelines, mulmon_tf
observer = mulmon_tf.Observer(mulmon_tf.load())
for view in range(int(sys.argv[1])):
    observer.observe(numpy.full((64, 64, 3), 0.6), data_pipelines.Cameras.orbit(view, 20, 10, 49))
"""


def define(flags: cli.Flags) -> None:
    cli.define(flags, "shapes", int, "In each split of the smaller dataset.", 100)
    cli.define(flags, "scenes", int, "In each split of the smaller dataset.", 20)


def _commands(shapes: int, scenes: int) -> dict[str, list[str]]:
    lines = {
        "build shapes": f"data_pipelines shapes --out=a {_SHAPES} {_SPLITS.format(shapes)}",
        "train IGE-Net": f"voxel_ige train --data=a --run=b {_ONE_PASS} --steps={shapes // 2}",
        "evaluate IGE-Net": "voxel_ige evaluate --data=a --run=b",
        "build scenes": f"data_pipelines scenes --out=c {_SCENES} {_SPLITS.format(scenes)}",
        "train MulMON": f"mulmon_tf train --data=c --run=d {_ONE_PASS} --steps={scenes // 2}",
        "evaluate MulMON": "mulmon_tf evaluate --data=c --run=d --observed=1",
    }
    commands = {name: ["-m", *line.split()] for name, line in lines.items()}
    return {**commands, "observe views": ["-c", _VIEWS, str(5 * scenes)]}


def _measure(words: list[str], folder: str) -> dict[str, float]:
    started, silent = time.monotonic(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=silent, stderr=silent)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"This failed: {words}")
    return {"seconds": time.monotonic() - started, "peak_gb": usage.ru_maxrss * 1024 / 1e9}


def run(flags: cli.Flags) -> None:
    results: dict[str, dict[str, object]] = {}
    for factor in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            for name, words in _commands(factor * flags.shapes, factor * flags.scenes).items():
                results.setdefault(name, {})[f"x{factor}"] = _measure(words, folder)
    cli.print_json(results)


if __name__ == "__main__":
    sys.exit(cli.script("streaming"))
