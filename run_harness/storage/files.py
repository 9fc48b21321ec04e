"""Reading and writing files so that nothing is half written or overwritten."""

import contextlib
import csv
import glob
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from run_harness.errors import UserError, reading, require, writing
from run_harness.storage.ownership import owned, owned_file

PathLike = str | os.PathLike[str]

_PARTIAL = ".partial-"


def children(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Lists a folder in natural order (2 before 10), without hidden files and archive litter."""
    visible = [
        path
        for path in folder.iterdir()
        if not path.name.startswith(".")
        and path.name not in ("__MACOSX", "Thumbs.db", "desktop.ini")
        and (suffixes is None or (path.suffix.lower() in suffixes and path.is_file()))
    ]
    return sorted(visible, key=lambda path: (re.sub(r"\d+", _pad, path.name), path.name))


def _pad(digits: re.Match[str]) -> str:
    return digits.group().zfill(20)


def subfolders(folder: Path) -> list[Path]:
    """Lists the visible folders in a folder."""
    return [path for path in children(folder) if path.is_dir()]


def inside(folder: Path, relative: str, named_by: object) -> Path:
    """Resolves a path that a data file names, and refuses one that leads out of `folder`.

    Links that the user put in the folder are followed; `..` and absolute paths are not.
    """
    root = os.path.abspath(folder)
    path = Path(os.path.abspath(os.path.join(root, relative.replace("\\", "/"))))
    require(
        path.is_relative_to(root) and "\0" not in relative,
        f"{named_by} names {relative!r}, which is outside {folder}. Move the file into that "
        "folder and give its path from there.",
    )
    return folder / path.relative_to(root)


def require_present(*paths: PathLike | None) -> None:
    """Refuses an input that is named but missing."""
    for path in filter(None, paths):
        require(os.path.exists(path), f"{path} does not exist. Check the path.")


def is_vacant(folder: Path) -> bool:
    """Tells whether a folder is missing, or holds nothing but hidden files."""
    return not folder.exists() or (folder.is_dir() and not children(folder))


def require_vacant(folder: PathLike | None) -> None:
    """Refuses an output folder that holds something, if one is named."""
    require(
        folder is None or is_vacant(Path(folder)),
        f"{folder} already holds something, and nothing is overwritten. "
        "Name a new or empty folder.",
    )


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path with the same ending, and renames it to `path` on success."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with writing(path, partial):
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def remove_partials(folder: Path, name: str = "") -> None:
    """Removes what a killed `atomic_file` left of the file `name`, or of any file."""
    for path in folder.glob(f"{_PARTIAL}????????-{glob.escape(name) or '*'}"):
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def new_file(path: PathLike) -> Iterator[Path]:
    """Like `atomic_file`, for a file that must not exist yet. A second writer is refused."""
    file = Path(path)
    _require_absent(file)
    with owned_file(file):
        _require_absent(file)
        remove_partials(file.parent, file.name)
        with atomic_file(file) as partial:
            yield partial
            _require_absent(file)


def _require_absent(path: Path) -> None:
    require(
        not os.path.exists(path),
        f"{path} already exists, and nothing is overwritten. Name a new file.",
    )


@contextlib.contextmanager
def staged(folder: Path, output: Path) -> Iterator[Path]:
    """Yields a hidden folder, in one that is `owned`, in which to prepare `output`."""
    staging = folder.absolute() / f"{_PARTIAL}output"
    shutil.rmtree(staging, ignore_errors=True)  # A killed job's.
    try:
        with writing(output, staging):
            staging.mkdir()
            yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextlib.contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yields a staging folder, whose contents appear in `path` only on success.

    A second writer is refused.
    """
    folder = Path(path)
    require_vacant(path)
    with owned(folder), staged(folder, folder) as staging:
        require_vacant(path)  # Another job may have ended in between.
        yield staging
        _move_all(staging, staging.parent)


def _move_all(source: Path, target: Path) -> None:
    """Moves the whole contents of a folder, or none."""
    names = sorted(os.listdir(source))
    for name in names:
        require(
            not os.path.lexists(target / name),
            f"{target / name} appeared meanwhile, and nothing is overwritten. "
            "Name a new or empty folder.",
        )
    try:
        for name in names:
            (source / name).rename(target / name)
    except BaseException:
        for name in set(names) - set(os.listdir(source)):
            (target / name).rename(source / name)
        raise


def read_json(path: Path) -> dict[str, Any]:
    """Reads a file that holds one JSON object."""
    with reading(path, "JSON"):
        content = json.loads(path.read_bytes())
    require(isinstance(content, dict), f"{path} must hold a JSON object, in braces.")
    return content


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    """Reads one of our own JSON files, and refuses a format newer than `newest`."""
    content = read_json(path)
    version = content.get("format_version")
    if not isinstance(version, int):
        raise UserError(f"{path} has no format_version: it was not written by this package.")
    require(
        version <= newest,
        f"{path} has format version {version}, and this release reads up to {newest}. "
        "Upgrade inverse-graphics-tf.",
    )
    return content


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Writes a JSON object, whole or not at all."""
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describes each entry in which two nested settings differ, as they would be stored."""
    changes = []
    for key in {**old, **new}:
        before, after = json.loads(json.dumps([old.get(key), new.get(key)]))
        if isinstance(before, dict) and isinstance(after, dict):
            changes += differences(before, after)
        elif before != after:
            changes.append(f"{key} was {before}, now {after}")
    return list(dict.fromkeys(changes))


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes a table in which no text can be taken for a spreadsheet formula."""
    table = list(rows)
    columns = list({column: None for row in table for column in row})
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in table)


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + cell
    return cell
