"""Times commands from a new process: the demos, a refusal, two studies, and each first step.

  python benchmarks/start_up.py --scenes=DIR --shapes=DIR [--only=NAME,...]

Run it on an idle machine, from the root of the checkout that is to be timed. --scenes needs 30 test
scenes. A first step is timed to when the progress bar would show it, with batches of two for the
published presets. The first run of a command also compiles numba's kernels, so run it twice.
"""

import subprocess
import sys
import tempfile
import time

from run_harness import cli

USES_TENSORFLOW = False

# Runs a command, and ends the process as soon as a training step is recorded.
_UNTIL_THE_FIRST_STEP = """
import importlib, os, sys
from run_harness import cli
load = cli.import_tensorflow
def load_and_listen(**options):
    load(**options)
    importlib.import_module("run_harness.training.monitor").Monitor.record = lambda *_: os._exit(0)
cli.import_tensorflow = load_and_listen
commands = importlib.import_module(sys.argv[1] + ".__main__").COMMANDS
sys.exit(cli.main(sys.argv[1], commands, sys.argv[2:]) or 1)
"""
_STUDY = "--data={scenes} --out={out} --max_scenes=30 --seeds=0"
_COMMANDS = {
    "mulmon-quick": "mulmon_tf train --preset=quick --data={scenes} --run={out}",
    "ige-quick": "voxel_ige train --preset=quick --data={shapes} --run={out}",
    "ige-mn": "voxel_ige train --preset=ige-mn --data={shapes} --run={out} --batch_size=2",
    "ige-i4": "voxel_ige train --preset=ige-i4 --data={shapes} --run={out} --batch_size=2",
    "mulmon-demo": "mulmon_tf demo --out={out}",
    "ige-demo": "voxel_ige demo --out={out}",
    "refusal": "mulmon_tf infer {out}/missing --out={out}",
    "slots": f"mulmon_tf study slots {_STUDY}",
    "information-gain": f"mulmon_tf study information-gain {_STUDY}",
}


def define(flags: cli.Flags) -> None:
    cli.define(flags, "scenes", str, "A dataset of CLE-MV.", required=True)
    cli.define(flags, "shapes", str, "A dataset of shapes at 32³.", required=True)
    cli.define(flags, "only", cli.list_of(str), "Which to time.", ",".join(_COMMANDS))


def run(flags: cli.Flags) -> None:
    seconds = {}
    for name in flags.only:
        with tempfile.TemporaryDirectory() as out:
            paths = {"scenes": flags.scenes, "shapes": flags.shapes, "out": out}
            words = [word.format(**paths) for word in _COMMANDS[name].split()]
            if words[1] == "train":
                words = ["-c", _UNTIL_THE_FIRST_STEP, *words]
                words += ["--encoder_weights=none"] if "--batch_size=2" in words else []
            else:
                words = ["-m", *words]
            started = time.monotonic()
            ended = subprocess.run([sys.executable, *words], capture_output=True, text=True)
            seconds[name] = round(time.monotonic() - started, 1)
        assert ended.returncode == (2 if name == "refusal" else 0), ended.stderr[-2000:]
    cli.print_json(seconds)


if __name__ == "__main__":
    sys.exit(cli.script("start_up"))
