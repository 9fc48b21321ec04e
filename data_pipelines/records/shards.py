"""Writes a dataset's shards, each with a tally of what it skipped and what it was made from."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from data_pipelines.records import manifest, tfrecords
from data_pipelines.records.sources import Sources
from data_pipelines.records.tfrecords import Features
from run_harness.errors import UserError, require
from run_harness.storage import files

_LOG = logging.getLogger(__name__)
_SHARD_RECORDS = 50


@dataclasses.dataclass(frozen=True)
class Skipped:
    """What a record maker returns for a source that it cannot use."""

    source: str
    reason: str


@dataclasses.dataclass(frozen=True)
class Shard:
    split: str
    file: str
    items: Sequence[Any]
    fingerprint: str | None = None  # Of the files that its records are made from.


def is_stale(folder: Path, shard: Shard) -> bool:
    """Tells whether a shard is there, but was made from other files than today's."""
    if shard.fingerprint is None or not (folder / shard.file).exists():
        return False
    tally = tally_path(folder, shard)
    return not tally.exists() or files.read_json(tally).get("sources") != shard.fingerprint


def is_whole(folder: Path, shard: Shard) -> bool:
    """Tells whether a shard is there, and each of its records passes its checksum."""
    path = folder / shard.file
    if not path.exists() or is_stale(folder, shard):
        return False
    with contextlib.suppress(UserError):
        expected = len(shard.items) - len(files.read_json(tally_path(folder, shard))["skipped"])
        records = tfrecords.RecordFiles([path])
        for index in range(len(records)):
            records.serialized(index)
        if len(records) == expected:
            return True
    _LOG.warning("%s is damaged, and is built again.", path)
    return False


def divide(items: Mapping[str, Sequence[Any]], sources: Sources | None) -> Iterator[Shard]:
    for split, members in items.items():
        for number, start in enumerate(range(0, len(members), _SHARD_RECORDS)):
            file = f"{split}-{number:05}.tfrecord"
            own = members[start : start + _SHARD_RECORDS]
            yield Shard(split, file, own, sources.fingerprint(own) if sources else None)


def write_shards(
    folder: Path,
    shards: Sequence[Shard],
    make: Callable[..., Features | Skipped],
    parallel: joblib.Parallel,
) -> None:
    total = sum(len(shard.items) for shard in shards)
    if not total:
        return
    tasks = (joblib.delayed(make)(shard.split, item) for shard in shards for item in shard.items)
    made = parallel(tasks)
    try:
        with tqdm(made, total=total, unit="record", desc=folder.name) as progress:
            results = iter(progress)
            for shard in shards:
                _write_shard(folder, shard, itertools.islice(results, len(shard.items)))
            collections.deque(results)  # Lets joblib and the bar see the end.
    finally:
        with warnings.catch_warnings(action="ignore"):  # After a failure, of the unused results.
            made.close()


def replace_shards(
    folder: Path,
    stale: Sequence[Shard],
    make: Callable[..., Features | Skipped],
    parallel: joblib.Parallel,
) -> None:
    """Builds shards again on the side, so that a failure leaves a whole dataset as it was."""
    if not stale:
        return
    _LOG.warning("The sources of %d shards have changed. They are built again.", len(stale))
    staging = folder / manifest.BUILD_FOLDER / "again"
    write_shards(staging, [s for s in stale if not is_whole(staging, s)], make, parallel)
    if (folder / manifest.FILE_NAME).exists():
        known = {entry["source"] for entry in manifest.read(folder)["skipped"]}
        for shard in stale:
            for entry in files.read_json(tally_path(staging, shard))["skipped"]:
                require(
                    entry["source"] in known,
                    f"{entry['source']} can no longer be used ({entry['reason']}), so {folder} "
                    "stays as it is. Mend that source, or name a new --out.",
                )
    (folder / manifest.FILE_NAME).unlink(missing_ok=True)
    for shard in stale:
        (staging / shard.file).replace(folder / shard.file)
        tally_path(staging, shard).replace(tally_path(folder, shard))


def _write_shard(folder: Path, shard: Shard, results: Iterator[Features | Skipped]) -> None:
    skipped: list[dict[str, str]] = []
    categories: set[str] = set()

    def examples() -> Iterator[Features]:
        for result in results:
            if isinstance(result, Skipped):
                skipped.append(dataclasses.asdict(result))
            else:
                categories.update(name.decode() for name in result.get("category", ()))
                yield result

    files.remove_partials(folder, shard.file)
    with files.atomic_file(folder / shard.file) as partial:
        tfrecords.write(partial, examples())
        (folder / shard.file).unlink(missing_ok=True)  # A stale one must not get the new tally.
        tally = {"categories": sorted(categories), "skipped": skipped, "sources": shard.fingerprint}
        files.write_json(tally_path(folder, shard), tally)


def tally_path(folder: Path, shard: Shard) -> Path:
    return folder / manifest.BUILD_FOLDER / f"{shard.file}.json"
