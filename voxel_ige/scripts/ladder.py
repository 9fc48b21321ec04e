"""Trains at 32³, 64³, 128³ and 256³, each from the one below, and prints the supplement's Table 6.

  voxel-ige ladder --preset=ige-mn --data=DIR --out=DIR
  voxel-ige ladder --preset=ige-mn-cpu --data=endless --test_data=DIR --out=DIR --minutes=M

Run it again to go on where it stopped. The flags of `train` apply to every resolution, except that
--resolution is the last one, and --minutes is the budget of all together.
"""

import voxel_ige
from run_harness import cli
from run_harness.config import with_settings
from run_harness.errors import choose
from run_harness.storage import files
from voxel_ige.configs import ENDLESS, PRESETS, Config, at_resolution

USES_TENSORFLOW = False  # `run` imports it.


def define(flags: cli.Flags) -> None:
    cli.define(flags, "preset", str, f"One of {', '.join(PRESETS)}.", "ige-mn")
    cli.define(flags, "data", str, "A dataset of shapes, or endless.", required=True)
    cli.define(flags, "test_data", str, "The dataset whose test split is scored, if not --data.")
    cli.define(flags, "out", str, "A folder for the runs, the table and its plot.", required=True)
    cli.define(flags, "max_shapes", int, "Score only the first shapes; 0 is all.", 0)
    cli.define(flags, "max_views", int, "Score only the first views of each; 0 is all.", 0)
    cli.define(flags, "encoder_weights", str, "imagenet (if the encoder has any), none, or a file.")
    cli.define_settings(flags, Config)


def run(flags: cli.Flags) -> None:
    settings = cli.given_settings(flags, Config)
    preset = choose("preset", flags.preset, PRESETS)
    finest = with_settings(at_resolution(preset, settings.get("resolution", 256)), **settings)
    files.require_present(None if flags.data == ENDLESS else flags.data, flags.test_data)
    cli.import_tensorflow(onednn=not finest.training.has_batches_of_one)
    scoring = flags.test_data, flags.max_shapes, flags.max_views
    print(
        voxel_ige.train_ladder(
            flags.data, flags.out, flags.preset, *scoring, flags.encoder_weights, **settings
        )
    )
    cli.announce(flags.out, "table-6.png")
