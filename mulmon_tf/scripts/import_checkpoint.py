"""Makes a run of a checkpoint from the authors' PyTorch code.

mulmon import CHECKPOINT.pth --run=DIR
"""

import mulmon_tf
from run_harness import cli
from run_harness.storage import files


def define(flags: cli.Flags) -> None:
    cli.define(flags, "run", str, "A new run folder.", required=True)
    cli.define(flags, "num_slots", int, "K, which the checkpoint does not record.", 7)


def check(flags: cli.Flags, checkpoint: str) -> None:
    files.require_present(checkpoint)
    files.require_vacant(flags.run)


def run(flags: cli.Flags, checkpoint: str) -> None:
    mulmon_tf.import_checkpoint(checkpoint, flags.run, flags.num_slots)
    cli.announce(flags.run)
