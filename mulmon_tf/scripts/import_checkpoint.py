"""Makes a run of a checkpoint from the authors' PyTorch code.

mulmon import CHECKPOINT.pth --run=DIR
"""

from run_harness import cli


def define(flags: cli.Flags) -> None:
    cli.define(flags, "run", str, "A new run folder.", required=True)
    cli.define(flags, "num_slots", int, "K, which the checkpoint does not record.", 7)


def run(flags: cli.Flags, checkpoint: str) -> None:
    from mulmon_tf.torch_import import import_checkpoint

    import_checkpoint(checkpoint, flags.run, flags.num_slots)
    cli.announce(flags.run)
