"""Scores the guesses that ignore their input, to set beside a model's figures.

  python benchmarks/trivial_baselines.py DATASET [--split=test] [--resolution=32] [--size=N]

Scenes: the `rmse` of the mean training image. Shapes: the IoU of the best constant frustum grid,
and of each category's mean world grid. Thresholds are chosen on the training split.
"""

import collections
import sys
from pathlib import Path

import numpy as np

from data_pipelines import ShapeRecords, images, open_scenes
from data_pipelines.records import manifest
from run_harness import cli

_FITTED = 1300
_THRESHOLDS = np.arange(0.1, 0.7, 0.05)


def mean_image(data: str, split: str, size: int | None) -> dict[str, float]:
    from mulmon_tf.metrics import rmse

    def pictures(name: str, limit: int) -> list[np.ndarray]:
        source = open_scenes(data, name, limit)
        return [images.to_floats(source.read(i, size=size).images) for i in range(len(source))]

    mean = np.mean([each.mean(0) for each in pictures("train", 200)], 0)
    errors = [rmse(each, np.broadcast_to(mean, each.shape)) for each in pictures(split, 0)]
    return {"mean_image_rmse": float(np.mean(errors))}


def constant_shapes(data: str, split: str, resolution: int) -> dict[str, object]:
    from data_pipelines.geometry import frustum

    def load(name: str) -> dict[str, list[tuple[np.ndarray, ...]]]:
        source, by_category = ShapeRecords(data, name, _FITTED), collections.defaultdict(list)
        for index in range(len(source)):
            shape = source.read(index, lambda _: [0], [resolution])
            grid, camera = shape.grids[resolution], shape.cameras.vectors()[0]
            weights = frustum.volume_weights(camera, resolution).numpy()
            by_category[shape.category].append(
                (grid, frustum.from_world(grid, camera).numpy(), weights)
            )
        return by_category

    def iou(a: np.ndarray, b: np.ndarray, weights: np.ndarray | int = 1) -> float:
        return float(((a & b).sum((0, 1)) * weights).sum() / ((a | b).sum((0, 1)) * weights).sum())

    def frustum_score(guess: np.ndarray, shapes: dict[str, list[tuple[np.ndarray, ...]]]) -> float:
        return float(
            np.mean([np.mean([iou(guess, f, w) for _, f, w in c]) for c in shapes.values()])
        )

    def world_score(guess: np.ndarray, members: list[tuple[np.ndarray, ...]]) -> float:
        return float(np.mean([iou(guess, grid) for grid, _, _ in members]))

    train, held_out = load("train"), load(split)
    mean = np.mean([np.mean([f for _, f, _ in members], 0) for members in train.values()], 0)
    constant = max((mean > t for t in _THRESHOLDS), key=lambda guess: frustum_score(guess, train))
    by_category = {}
    for name in sorted(train.keys() & held_out.keys()):
        mean = np.mean([grid for grid, _, _ in train[name]], 0)
        best = max((mean > t for t in _THRESHOLDS), key=lambda g: world_score(g, train[name]))
        by_category[name] = world_score(best, held_out[name])
    return {
        "constant_shape_iou": frustum_score(constant, held_out),
        "category_mean_iou": float(np.mean(list(by_category.values()))),
        "category_mean_iou_by_category": by_category,
    }


def define(flags: cli.Flags) -> None:
    cli.define(flags, "split", str, "The split to score.", "test")
    cli.define(flags, "resolution", int, "Shapes: of the grids.", 32)
    cli.define(flags, "size", int, "Scenes: side of the pictures.")


def run(flags: cli.Flags, data: str) -> None:
    if manifest.read(Path(data))["kind"] == "scenes":
        cli.print_json(mean_image(data, flags.split, flags.size))
    else:
        cli.print_json(constant_shapes(data, flags.split, flags.resolution))


if __name__ == "__main__":
    sys.exit(cli.script("trivial_baselines"))
