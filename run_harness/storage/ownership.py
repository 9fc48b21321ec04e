"""Gives each output one writer, by hidden lock files. A lock dies with its process."""

import contextlib
import math
import re
from collections.abc import Iterator
from pathlib import Path

from run_harness.errors import UserError, writing

_SHARE = re.compile(r"\.lock-(\w*)-(\d+)-of-(\d+)")
_GATE_SECONDS = 60


class Taken(UserError):
    """Another process is writing to the same place."""


@contextlib.contextmanager
def owned(folder: Path, work: str = "", index: int = 0, count: int = 1) -> Iterator[None]:
    """Keeps other writers out of a folder. If it is new, a failure that leaves it empty removes it.

    Args:
        folder: The output.
        work: A word that identifies what is written. Jobs of the same work may share the folder.
        index: This job writes the parts index, index + count, and so on, and no other job may.
        count: See `index`.
    """

    def is_rival(path: Path) -> bool:
        match = _SHARE.fullmatch(path.name)
        return match is not None and (
            match[1] != work or (int(match[2]) - index) % math.gcd(int(match[3]), count) == 0
        )

    with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as stack:
        with writing(folder):
            if not folder.is_dir():
                folder.mkdir(parents=True, exist_ok=True)
                on_failure.callback(_remove_if_empty, folder)
            # Jobs enter one at a time, so that of two that start together exactly one gets in.
            with _lock(folder / ".lock", folder, _GATE_SECONDS):
                for rival in filter(is_rival, list(folder.iterdir())):
                    with _lock(rival, folder):  # Succeeds only if its job is dead.
                        pass
                stack.enter_context(_lock(folder / f".lock-{work}-{index}-of-{count}", folder))
        yield
        on_failure.pop_all()


@contextlib.contextmanager
def owned_file(path: Path) -> Iterator[None]:
    """Keeps other writers from one file."""
    with contextlib.ExitStack() as stack:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_lock(path.with_name(f".lock.{path.name}"), path))
        yield


@contextlib.contextmanager
def _lock(path: Path, output: Path, seconds: float = 0) -> Iterator[None]:
    import filelock

    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=seconds)
    except filelock.Timeout:
        raise Taken(
            f"Another job is writing to {output}. Stop it, or name another place for this one."
        ) from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()  # While it is held: filelock never settles for a removed file.
        lock.release()


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
