"""Builds a dataset folder on every core, or across machines, and resumes where it was killed."""

import dataclasses
import itertools
import json
import logging
import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from data_pipelines.records import manifest
from data_pipelines.records.shards import (
    Shard,
    Skipped,
    divide,
    is_stale,
    is_whole,
    replace_shards,
    tally_path,
    write_shards,
)
from data_pipelines.records.sources import Sources
from data_pipelines.records.tfrecords import Features
from run_harness.cli import setting
from run_harness.errors import Incomplete, UserError, WriteError, is_out_of_memory, reading, require
from run_harness.storage import files

_LOG = logging.getLogger(__name__)
_SOURCE = "source"
MAX_WORKERS = 4096


@dataclasses.dataclass(frozen=True)
class Job:
    """This process's share of a build. It has no effect on the data."""

    shard_index: int = setting(0, "Which of --shard_count jobs this is, from 0.")
    shard_count: int = setting(1, "Jobs that build into the same --out, as in a job array.")
    workers: int = setting(0, "Processes to use, up to 4,096; 0 is one for each core.")

    def __post_init__(self) -> None:
        require(
            0 <= self.shard_index < self.shard_count,
            f"--shard_index={self.shard_index} must be less than --shard_count={self.shard_count}.",
        )
        if self.workers > MAX_WORKERS:
            raise UserError(f"--workers={self.workers} is past the limit of {MAX_WORKERS:,}.")


def require_complete(stored: Mapping[str, Any] | None, out: files.PathLike) -> None:
    """Gives a command its exit status, from the manifest that `build` returned."""
    if stored and stored["skipped"]:
        listing = Path(out, manifest.FILE_NAME)
        raise Incomplete(f"Skipped {len(stored['skipped'])} of the sources. {listing} says why.")


def build(
    out: files.PathLike,
    plan: Mapping[str, Any],
    items: Mapping[str, Sequence[Any]],
    make: Callable[[str, Any], Features | Skipped],
    job: Job | None = None,
    threads: bool = False,
    sources: Sources | None = None,
) -> dict[str, Any] | None:
    """Makes a record of every item, and writes those shards that are missing, damaged or stale.

    Jobs share a folder only if they have the same plan and no shard in common.

    Args:
        out: The dataset folder.
        plan: What the manifest says of the data. A build only resumes under the same plan.
        items: For each split, what to make records of.
        make: Makes the record of a split's item, always the same. It runs in worker processes.
        job: This process's share. Defaults to all of it.
        threads: Runs `make` in threads of this process instead.
        sources: The user's files that the items are made from, if any.

    Returns:
        The manifest, or None while other jobs still have shards to write.
    """
    folder, job = Path(out), job or Job()
    has_data = any(map(len, items.values()))
    require(has_data, f"There is nothing to put in {folder}: no split has data.")
    plan = {"format_version": manifest.FORMAT_VERSION, **plan}
    whole = {**plan, **{split: len(items[split]) for split in items}}
    shards = list(divide(items, sources))
    work = f"{zlib.crc32(json.dumps(whole, sort_keys=True).encode()):08x}"
    if sources:
        whole[_SOURCE] = sources.identity(items)
    _require_same_build(folder, whole, shards)
    with files.owned(folder, work, job.shard_index, job.shard_count):
        _claim(folder, whole, shards)
        mine = [s for s in shards[job.shard_index :: job.shard_count] if not is_whole(folder, s)]
        if not mine and (folder / manifest.FILE_NAME).exists():
            _LOG.warning(
                "%s is built already, and stays as it is. To rebuild, name a new --out.", folder
            )
        stale = [shard for shard in mine if is_stale(folder, shard)]
        missing, pool = [s for s in mine if s not in stale], _pool(job.workers, threads)
        is_new = job.shard_count == 1 and files.is_vacant(folder)
        try:
            replace_shards(folder, stale, make, pool)
            write_shards(folder, missing, make, pool)
        except BaseException as error:
            # A new build of bad input leaves nothing behind. Any other keeps its shards, to go on.
            if is_new and (_blames_input(error) or files.is_vacant(folder)):
                _discard(folder, shards)
            if isinstance(error, TerminatedWorkerError):
                raise UserError(
                    "A worker process was killed, which most often means that memory ran out. "
                    "Run the command again with fewer --workers; it keeps the whole shards."
                ) from error
            raise
        if not all((folder / s.file).exists() and not is_stale(folder, s) for s in shards):
            _LOG.info("This job's shards are written. The last job to end completes %s.", folder)
            return None
        return _complete(folder, plan, shards)


def _blames_input(error: BaseException) -> bool:
    is_fault = isinstance(error, WriteError) or is_out_of_memory(error.__cause__ or error)
    return isinstance(error, UserError) and not is_fault


def _require_same_build(folder: Path, plan: Mapping[str, Any], shards: Sequence[Shard]) -> None:
    """Refuses a folder that holds anything but this plan's shards."""
    if files.is_vacant(folder):  # Asked first: another job writes its plan before any shard.
        return
    if _plan_path(folder).exists():
        stored = files.read_json(_plan_path(folder))
        # The same files may have been edited, or moved. Other files are another dataset.
        is_in_place = stored.get(_SOURCE) == plan.get(_SOURCE)
        free = dict.fromkeys([_SOURCE, "source_checksum"] if is_in_place else [_SOURCE])
        changes = files.differences({**stored, **free}, {**plan, **free})
    elif (folder / manifest.FILE_NAME).exists():
        changes = _differences_from_copy(folder, plan, shards)
    else:
        files.require_vacant(folder)
        return
    if changes:
        raise UserError(f"{folder} holds another dataset ({'; '.join(changes)}). Name a new --out.")


def _differences_from_copy(
    folder: Path, plan: Mapping[str, Any], shards: Sequence[Shard]
) -> list[str]:
    """For a dataset that was copied without its hidden folder."""
    stored = manifest.read(folder)
    with reading(folder / manifest.FILE_NAME, "a dataset's description"):
        names = [entry["file"] for split in stored["splits"].values() for entry in split]
        sources = sum(stored["counts"].values()) + len(stored["skipped"])
    settings = {key: value for key, value in plan.items() if key not in (*manifest.SPLITS, _SOURCE)}
    changes = files.differences(
        {**{key: stored.get(key) for key in settings}, "sources": sources},
        {**settings, "sources": sum(len(shard.items) for shard in shards)},
    )
    return changes or ([] if set(names) == {s.file for s in shards} else ["its splits differ"])


def _claim(folder: Path, plan: Mapping[str, Any], shards: Sequence[Shard]) -> None:
    _require_same_build(folder, plan, shards)  # Another job may have ended since it was asked.
    if (folder / manifest.FILE_NAME).exists() and not _plan_path(folder).exists():
        _restore_tallies(folder, shards)
    for shard in shards:  # With no record of its sources, it is as good as the plan's checksum.
        path = tally_path(folder, shard)
        if shard.fingerprint and path.exists() and "sources" not in (own := files.read_json(path)):
            files.write_json(path, {**own, "sources": shard.fingerprint})
    files.write_json(_plan_path(folder), plan)


def _restore_tallies(folder: Path, shards: Sequence[Shard]) -> None:
    """Undoes `_complete`."""
    stored = manifest.read(folder)
    skipped = iter(stored["skipped"])
    records = {e["file"]: e["records"] for split in stored["splits"].values() for e in split}
    for shard in shards:
        own = list(itertools.islice(skipped, len(shard.items) - records[shard.file]))
        tally = {"categories": stored["categories"], "skipped": own}
        files.write_json(tally_path(folder, shard), tally)


def _plan_path(folder: Path) -> Path:
    return folder / manifest.BUILD_FOLDER / "plan.json"


def _pool(workers: int, threads: bool) -> joblib.Parallel:
    processes = {"initializer": _end_with, "initargs": (os.getpid(),)}
    options = {"backend": "threading"} if threads else processes
    return joblib.Parallel(workers or -1, return_as="generator", **options)


def _complete(folder: Path, plan: Mapping[str, Any], shards: Sequence[Shard]) -> dict[str, Any]:
    splits: dict[str, list[dict[str, Any]]] = {split: [] for split in manifest.SPLITS}
    categories, skipped = set(), []
    for shard in shards:
        tally = files.read_json(tally_path(folder, shard))
        records = len(shard.items) - len(tally["skipped"])
        splits[shard.split].append({"file": shard.file, "records": records})
        categories.update(tally["categories"])
        skipped += tally["skipped"]
    for entry in skipped:
        _LOG.warning("Skipped %s: %s", entry["source"], entry["reason"])
    total = sum(len(shard.items) for shard in shards)
    if len(skipped) == total:
        _discard(folder, shards)
        raise UserError(f"All {total} sources were skipped, for the reasons above.")
    content = {**plan, "categories": sorted(categories), "skipped": skipped, "splits": splits}
    files.write_json(folder / manifest.FILE_NAME, content)
    _LOG.info("%s holds %d records; %d skipped.", folder, total - len(skipped), len(skipped))
    return manifest.read(folder)


def _discard(folder: Path, shards: Sequence[Shard]) -> None:
    for shard in shards:
        (folder / shard.file).unlink(missing_ok=True)
    shutil.rmtree(folder / manifest.BUILD_FOLDER, ignore_errors=True)


def _end_with(parent: int) -> None:
    """Makes a worker exit when the build is killed, rather than wait for work for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
