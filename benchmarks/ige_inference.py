"""Times IGE-MN's inference and its baseline decoder's, in one run.

  python benchmarks/ige_inference.py [--resolutions=32,128] [--batch_size=1]

Each time is the median of 15 calls. The weights are random, which changes no time.
"""

import statistics
import sys
import timeit

from run_harness import cli


def define(flags: cli.Flags) -> None:
    cli.define(flags, "resolutions", cli.list_of(int), "Of the grids.", "32,128")
    cli.define(flags, "batch_size", int, "Pictures in a call.", 1)


def _seconds(preset: str, resolution: int, batch_size: int) -> float:
    import tensorflow as tf

    from voxel_ige import PRESETS, IGENet
    from voxel_ige.configs import at_resolution

    model = IGENet(at_resolution(PRESETS[preset], resolution).model)
    pictures = tf.random.stateless_uniform([batch_size, 128, 128, 3], [0, 0])
    times = timeit.repeat(lambda: model.infer(pictures)[-1].numpy(), number=1, repeat=17)
    return statistics.median(times[2:])


def run(flags: cli.Flags) -> None:
    results = {}
    for size in flags.resolutions:
        ige, baseline = (
            _seconds(name, size, flags.batch_size) for name in ("ige-mn", "baseline-mn")
        )
        results[str(size)] = {"ige": ige, "baseline": baseline, "ratio": ige / baseline}
    cli.print_json(results)


if __name__ == "__main__":
    sys.exit(cli.script("ige_inference"))
