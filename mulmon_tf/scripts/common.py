"""The flags of every command that uses a trained model."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mulmon_tf.configs import Config
from mulmon_tf.runs import RUNS
from run_harness import cli
from run_harness.config import with_settings
from run_harness.errors import require

if TYPE_CHECKING:
    from data_pipelines.scenes.scene import SceneSource
    from mulmon_tf.observer import Observer
    from run_harness.storage.run_folder import RunFolder

_LOG = logging.getLogger(__name__)


def define_observer(flags: cli.Flags) -> None:
    RUNS.define_choice(flags)
    cli.define(flags, "seed", int, "With the same seed, the result repeats exactly.", 0)
    cli.define(flags, "num_slots", int, "K, if not as trained; up to 64.")
    cli.define(flags, "num_steps", int, "L, if not as trained; up to 1,000.")
    cli.define(flags, "information_gain", float, "α_IG, if not as trained.")
    cli.define(flags, "smooth", bool, "Revisit the views. The default for quick and fused only.")
    cli.define(flags, "image_size", int, "quick, fused: the pictures' side, if not as trained.")


def check_observer(flags: cli.Flags) -> None:
    config = RUNS.chosen(flags).read_config(Config)
    names = ("num_slots", "num_steps", "information_gain", "image_size")
    with_settings(config, **{name: flags[name].value for name in names if flags[name].present})


def observer(flags: cli.Flags) -> "Observer":
    from mulmon_tf.observer import Observer

    model = RUNS.load_choice(flags)
    model = model.at_size(flags.image_size) if flags.image_size else model
    settings = flags.num_slots, flags.num_steps, flags.information_gain
    return Observer(model, *settings, flags.seed, flags.smooth)


def scored_split(
    flags: cli.Flags, data: str, runs: Sequence["RunFolder"], max_views: int = 0
) -> tuple[str, "SceneSource"]:
    """Opens the scenes to score, and names their split: "all" if the data is not divided.

    Unless --split insists, data without test scenes gives its next best, with a warning. Scenes
    that one of the runs was trained on are scored only with --split=train.
    """
    from data_pipelines.scenes.sources import find_scenes
    from mulmon_tf.training import trained_on

    collection, split = find_scenes(data), flags.split
    if collection.divided and not flags["split"].present:
        split = next((s for s in ("test", "validation", "train") if s in collection.openers), split)
    source = collection.open(split, flags.max_scenes, max_views)
    if flags.split != "train" and (split == "train" or not collection.divided):
        for run in runs:
            require(
                not trained_on(run, collection),
                f"{run.path} was trained on the scenes of {data}, which has no others. Give other "
                "data, or --split=train to score the training scenes.",
            )
    caveat = "If the model trained on them, these are not test scores."
    if split != flags.split:
        _LOG.warning("%s has no test split, so its %s scenes are scored. %s", data, split, caveat)
    elif not collection.divided and split != "train":
        _LOG.warning("%s is not divided into splits, so all scenes are scored. %s", data, caveat)
    return split if collection.divided else "all", source
