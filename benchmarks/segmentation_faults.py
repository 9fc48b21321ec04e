"""Counts what goes wrong with each object in a MulMON's masks of the views that it observed.

  python benchmarks/segmentation_faults.py DATASET [--model=NAME | --run=DIR] [--max_scenes=N]

Each object of the validation split gets the first of these that holds:

  missed   The background's slot has over 70% of it.
  merged   Other objects make up over 25% of its best slot.
  split    Two slots each have over 20% of it.
  ground   The ground, shadows included, makes up over 30% of its best slot.
  edges    None of those.
"""

import collections
import sys
from collections.abc import Iterator

import numpy as np

from data_pipelines import open_scenes
from mulmon_tf.metrics import overlaps
from mulmon_tf.scripts import common
from run_harness import cli


def faults(truth: np.ndarray, slots: np.ndarray) -> Iterator[tuple[str, float]]:
    """Each visible object's fault, and the IoU of its best slot."""
    counts = overlaps(truth, slots).sum(0)
    areas, background = counts.sum(0), counts[0].argmax()
    for own in counts[1:][counts[1:].any(1)]:
        ious = own / (own.sum() + areas - own) * (np.arange(len(own)) != background)
        best, shares = ious.argmax(), own / own.sum()
        holds = {
            "missed": shares[background] > 0.7,
            "merged": counts[1:, best].sum() - own[best] > 0.25 * areas[best],
            "split": (np.delete(shares, background) > 0.2).sum() > 1,
            "ground": counts[0, best] > 0.3 * areas[best],
            "edges": True,
        }
        yield next(name for name in holds if holds[name]), float(ious[best])


def define(flags: cli.Flags) -> None:
    common.define_observer(flags)
    cli.define(flags, "max_scenes", int, "Use only the first scenes; 0 is all.", 0)


def run(flags: cli.Flags, dataset: str) -> None:
    from mulmon_tf import evaluation

    source = open_scenes(dataset, "validation", flags.max_scenes)
    ious_by_fault = collections.defaultdict(list)
    for each in evaluation.outcomes(common.observer(flags), source, 5):
        assert each.scene.masks is not None
        seen = each.scene.masks[each.observed], each.prediction.segmentation[each.observed]
        for name, iou in faults(*seen):
            ious_by_fault[name].append(iou)
    cli.print_json(
        {
            name: {"objects": len(ious), "iou": float(np.mean(ious))}
            for name, ious in ious_by_fault.items()
        }
    )


if __name__ == "__main__":
    sys.exit(cli.script("segmentation_faults"))
