"""Times a preset's training step on real data, and reports its peak memory.

  python benchmarks/training_step.py mulmon|voxel-ige --data=DIR --preset=P [--set=batch_size=2 ...]

It trains in a temporary folder, and reads the times that training itself logs. The first step
includes tracing and compiling; those after the second give the means.
"""

import importlib
import json
import resource
import sys
import tempfile
from collections.abc import Mapping
from typing import Any
from unittest import mock

import numpy as np

from run_harness import cli
from run_harness.errors import choose


def define(flags: cli.Flags) -> None:
    cli.define(flags, "data", str, "The dataset.", required=True)
    cli.define(flags, "preset", str, "The preset.", "quick")
    cli.define(flags, "steps", int, "Steps to time after the first two.", 10)
    cli.define(flags, "set", list, "NAME=VALUE of a setting.", [])


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def run(flags: cli.Flags, program: str) -> None:
    from run_harness.monitor import Monitor

    package = choose("program", program, {"mulmon": "mulmon_tf", "voxel-ige": "voxel_ige"})
    settings = {name: _value(text) for name, text in (each.split("=", 1) for each in flags.set)}
    settings.update(steps=flags.steps + 2, validation_examples=0)
    times = []

    def keep(_: Monitor, progress: Any, scalars: Mapping[str, float]) -> None:
        times.append((scalars["time/step"], scalars["time/waiting_for_data"], progress.seconds))

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Monitor, "record", keep):
        importlib.import_module(package).train(flags.data, folder, flags.preset, **settings)
    step, waiting, _ = np.mean(times[2:] or times[1:], 0)
    cli.print_json(
        {
            "seconds_before_the_first_step": times[0][2] - step,
            "seconds_per_step": step,
            "share_waiting_for_data": waiting / step,
            "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        }
    )


if __name__ == "__main__":
    sys.exit(cli.script("training_step"))
