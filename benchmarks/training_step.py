"""Times a preset's training step on real data, and reports its peak memory.

  python benchmarks/training_step.py mulmon|voxel-ige --data=DIR --preset=P [--set=batch_size=2 ...]

It trains in a temporary folder, and reads the times that training itself logs. The first step
includes tracing and compiling; the others give the means.
"""

import ast
import importlib
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np

from run_harness import cli
from run_harness.errors import choose


def define(flags: cli.Flags) -> None:
    cli.define(flags, "data", str, "The dataset.", required=True)
    cli.define(flags, "preset", str, "The preset.", "quick")
    cli.define(flags, "steps", int, "Steps to time after the first two.", 10)
    cli.define(flags, "set", list, "NAME=VALUE of a setting, with VALUE in Python's syntax.", [])


def run(flags: cli.Flags, program: str) -> None:
    from run_harness.monitor import Monitor

    package = choose("program", program, {"mulmon": "mulmon_tf", "voxel-ige": "voxel_ige"})
    pairs = [each.split("=", 1) for each in flags.set]
    settings = {name: ast.literal_eval(value) for name, value in pairs}
    steps, record = [], Monitor.record

    def keep(monitor, progress, scalars):
        steps.append((scalars["time/step"], scalars["time/waiting_for_data"], progress.seconds))
        record(monitor, progress, scalars)

    Monitor.record = keep
    with tempfile.TemporaryDirectory() as folder:
        importlib.import_module(package).train(
            flags.data,
            Path(folder),
            flags.preset,
            steps=flags.steps + 2,
            validation_examples=0,
            **settings,
        )
    step, waiting, _ = np.mean(steps[2:], 0)
    cli.print_json(
        {
            "seconds_to_first_step": steps[0][2],
            "seconds_per_step": step,
            "share_waiting_for_data": waiting / step,
            "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        }
    )


if __name__ == "__main__":
    sys.exit(cli.script("training_step"))
