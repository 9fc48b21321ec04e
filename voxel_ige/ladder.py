"""Section 8.2's protocol: trains at 32³ and then at each doubled resolution, and scores each."""

import logging
import os
from pathlib import Path
from typing import Any

from data_pipelines.records.shapes import ShapeRecords
from run_harness.errors import require
from run_harness.storage import checkpoints, files
from run_harness.storage.files import PathLike
from voxel_ige import evaluation, runs, table_6, training
from voxel_ige.configs import ENDLESS, Config

_LOG = logging.getLogger(__name__)
_TIME_SHARES = {32: 0.3, 64: 0.4, 128: 0.2, 256: 0.1}
_RESULTS = ("scores", "table-6.csv", "table-6.png")


def train_ladder(
    data: PathLike,
    out: PathLike,
    preset: str = "ige-mn",
    test_data: PathLike | None = None,
    max_shapes: int = 0,
    max_views: int = 0,
    encoder_weights: str | None = None,
    **settings: Any,
) -> table_6.Table:
    """Trains one run for each resolution, each from the one below, and returns their Table 6.

    Called again, it goes on where it stopped. A run stays as it is once the next has started.

    Args:
        data: A dataset of shapes, or "endless".
        out: Gets the runs `32`, `64` and so on, their `scores`, and `table-6.csv` and `.png`.
        preset: One of `PRESETS`.
        test_data: The dataset whose test split is scored. Defaults to `data`.
        max_shapes: Scores only the first shapes, unless 0.
        max_views: Scores only the first views of each shape, unless 0.
        encoder_weights: As for `train`.
        **settings: As for `train`, for every run. `resolution` is the last run's, `minutes` is the
            budget of all together, and each run's `seed` is one more than the last's.
    """
    folder, finest = Path(out), settings.pop("resolution", table_6.RESOLUTIONS[-1])
    require(finest in table_6.RESOLUTIONS, "A ladder's --resolution is 32, 64, 128 or 256.")
    sizes = [size for size in table_6.RESOLUTIONS if size <= finest]
    is_endless = training.is_endless(data)
    require(test_data or not is_endless, f"--data={ENDLESS} has no test split. Give --test_data.")
    # What would stop a later run is refused now, and not after days of training.
    _require_ladder(folder)
    test = ShapeRecords(test_data or data, "test", max_shapes or None)
    scored_at = test.finest_up_to(table_6.RESOLUTIONS[-1])
    test.require_resolution(scored_at)
    for size in () if is_endless else sizes:
        ShapeRecords(data, "train", 1).require_resolution(size)

    summaries, parent = {}, None
    for number, size in enumerate(sizes):
        run = folder / str(size)
        if not runs.folder(folder / str(2 * size)).has_checkpoint():
            own = {**settings, "resolution": size, "seed": settings.get("seed", 0) + number}
            if settings.get("minutes"):
                own["minutes"] *= _TIME_SHARES[size] / sum(_TIME_SHARES[each] for each in sizes)
            _LOG.info("Training at %d³.", size)
            training.run_training(data, run, preset, parent, encoder_weights, **own)
        summaries[size], parent = _scores(run, test, scored_at, max_views), run
    table = table_6.Table(summaries, runs.folder(parent).read_config(Config).model.encoder)
    with files.atomic_file(folder / "table-6.csv") as partial:
        files.write_csv(partial, table.rows())
    with files.atomic_file(folder / "table-6.png") as partial:
        table.plot(partial)
    return table


def _require_ladder(folder: Path) -> None:
    """Refuses a folder that holds anything but a ladder."""
    own = {*map(str, table_6.RESOLUTIONS), *_RESULTS}
    is_begun = (folder / str(table_6.RESOLUTIONS[0])).is_dir()
    if not is_begun or any(path.name not in own for path in files.children(folder)):
        files.require_vacant(folder)


def _scores(run: Path, test: ShapeRecords, resolution: int, max_views: int) -> dict[str, Any]:
    """Scores a run, unless its stored scores are of the same weights and shapes."""
    path = run.parent / "scores" / f"{run.name}.json"
    checkpoint = checkpoints.find(runs.folder(run).checkpoint_folder)[-1]
    scored = {
        "checkpoint": [checkpoint.name, os.path.getmtime(checkpoint)],
        "dataset": test.description(),
        "resolution": resolution,
        "max_views": max_views,
    }
    if not path.exists() or files.differences(files.read_json(path).get("scored", {}), scored):
        _LOG.info("Scoring %s at %d³.", run, resolution)
        summary = evaluation.evaluate_iou(runs.load(run), test, resolution, max_views)
        files.write_json(path, {"scored": scored, **summary})
    return files.read_json(path)
