"""`dataset.json`, which describes a dataset folder and marks it as whole."""

from pathlib import Path
from typing import Any

from data_pipelines.records.tfrecords import RecordFiles
from run_harness.errors import reading, require, unknown
from run_harness.storage import files

FORMAT_VERSION = 1
FILE_NAME = "dataset.json"
BUILD_FOLDER = ".build"
SPLITS = ("train", "validation", "test")
SPLIT_FOLDERS = {"val": "validation", "valid": "validation", **{split: split for split in SPLITS}}

_READERS = {"scenes": "mulmon", "shapes": "voxel-ige"}


def is_dataset(folder: Path) -> bool:
    """Tells whether a folder is one of our datasets, whole or half built."""
    return (folder / FILE_NAME).is_file() or (folder / BUILD_FOLDER).is_dir()


def read(folder: Path, kind: str | None = None) -> dict[str, Any]:
    """Reads the manifest of a whole dataset, which must be of `kind` if that is given."""
    path = folder / FILE_NAME
    require(
        path.exists(),
        f"{folder} is only partly built. Run the command that made it again to finish it.",
    )
    manifest = files.read_versioned_json(path, FORMAT_VERSION)
    with reading(path, "a dataset's description"):
        require(
            kind in (None, manifest["kind"]),
            f"{folder} holds {manifest['kind']}, not {kind}. Give it to "
            f"`{_READERS[manifest['kind']]}`, or make {kind} with `data-pipelines {kind}`.",
        )
        manifest["counts"] = {
            split: sum(shard["records"] for shard in manifest["splits"][split]) for split in SPLITS
        }
    return manifest


def require_split(split: str) -> None:
    """Refuses a name that is not a split's."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)


def open_split(folder: Path, split: str, limit: int | None = None) -> RecordFiles:
    """Opens a split's records, and checks that each shard has as many as it should."""
    require_split(split)
    shards = read(folder)["splits"][split]
    with reading(folder / FILE_NAME, "a dataset's description"):
        paths = [files.inside(folder, shard["file"], folder / FILE_NAME) for shard in shards]
    remedy = f"Run the command that built {folder} again to mend it, or copy that file again."
    for path in paths if limit is None else paths[:1]:
        require(path.exists(), f"{path} is missing. {remedy}")
    records = RecordFiles(paths, limit, remedy=remedy)
    for path, shard, count in zip(paths, shards, records.counts, strict=False):
        require(
            count == shard["records"],
            f"{path} has {count} records where {FILE_NAME} says {shard['records']}. {remedy}",
        )
    return records


def split_folders(root: Path) -> dict[str, Path]:
    """Finds the folders in `root` that are named after a split, as other layouts have them."""
    inner = files.subfolders(root) if root.is_dir() else []
    return {SPLIT_FOLDERS[p.name.lower()]: p for p in inner if p.name.lower() in SPLIT_FOLDERS}
