"""Times a preset's training step on real data, and reports its start-up and peak memory.

  python benchmarks/training_step.py mulmon|voxel-ige --data=DIR --preset=P [--set=batch_size=2 ...]

It runs the `train` command in a temporary folder, and reads the times that training itself logs.
Start-up covers importing, tracing and compiling. The steps after the second give the means. The
learning curve is the mean loss in each fifth of those, for comparing precisions.
"""

import importlib
import resource
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import Any
from unittest import mock

import numpy as np

from run_harness import cli
from run_harness.errors import choose, require

USES_TENSORFLOW = False  # The command imports it, with its own choice of kernels.


def define(flags: cli.Flags) -> None:
    cli.define(flags, "data", str, "The dataset.", required=True)
    cli.define(flags, "preset", str, "The preset.", "quick")
    cli.define(flags, "steps", int, "Steps to time after the first two.", 10)
    cli.define(flags, "set", list, "NAME=VALUE of another flag of the command.", [])


def run(flags: cli.Flags, program: str) -> None:
    package = choose("program", program, {"mulmon": "mulmon_tf", "voxel-ige": "voxel_ige"})
    commands = importlib.import_module(f"{package}.__main__").COMMANDS
    started, import_tensorflow, rows = time.monotonic(), cli.import_tensorflow, []

    def keep(_: Any, progress: Any, scalars: Mapping[str, float]) -> None:
        elapsed = time.monotonic() - started
        names = ("time/step", "time/waiting_for_data", "loss")
        rows.append([*(scalars[name] for name in names), elapsed])

    def import_and_listen(**options: bool) -> None:
        import_tensorflow(**options)
        mock.patch("run_harness.training.monitor.Monitor.record", keep).start()

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(cli, "import_tensorflow", import_and_listen),
    ):
        words = [f"data={flags.data}", f"preset={flags.preset}", f"run={folder}", *flags.set]
        words += [f"steps={flags.steps + 2}", "validation_examples=0"]
        status = cli.main(program, commands, ["train", *(f"--{word}" for word in words)])
    require(not status, "Training did not finish.")
    timed = np.array(rows[2:] or rows[1:])
    step, waiting, *_ = timed.mean(0)
    cli.print_json(
        {
            "seconds_before_the_first_step": rows[0][-1] - step,
            "seconds_per_step": step,
            "share_waiting_for_data": waiting / step,
            "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
            "learning_curve": [
                part.mean() for part in np.array_split(timed[:, 2], min(5, len(timed)))
            ],
        }
    )


if __name__ == "__main__":
    sys.exit(cli.script("training_step"))
