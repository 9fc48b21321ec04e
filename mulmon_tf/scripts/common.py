"""The flags of every command that uses a trained model."""

from typing import TYPE_CHECKING

from run_harness import cli

if TYPE_CHECKING:
    from mulmon_tf.online import Observer


def define_observer(flags: cli.Flags) -> None:
    cli.define(flags, "run", str, "The run folder. Defaults to the model in the package.")
    cli.define(flags, "seed", int, "With the same seed, the result repeats exactly.", 0)
    cli.define(flags, "num_slots", int, "K, if not as trained.")
    cli.define(flags, "num_steps", int, "L, if not as trained.")
    cli.define(flags, "information_gain", float, "α_IG, if not as trained.")


def observer(flags: cli.Flags) -> "Observer":
    from mulmon_tf.online import Observer
    from mulmon_tf.runs import load

    return Observer(
        load(flags.run), flags.num_slots, flags.num_steps, flags.information_gain, flags.seed
    )
