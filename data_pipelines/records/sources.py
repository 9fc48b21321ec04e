"""Tells whether the files that a dataset is built from have changed."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from data_pipelines.records import manifest


class Sources:
    """The files under `root`, each known by its name, size and time of change.

    Args:
        root: A file or a folder. Hidden files and our own datasets inside it do not count.
        paths_of: The files and folders that an item is made from. Defaults to all of `root`.
    """

    def __init__(self, root: Path, paths_of: Callable[[Any], Iterable[Path]] | None = None) -> None:
        self.root = root
        self._paths_of = paths_of or (lambda _: [root])
        self._digest = functools.cache(self._measure)

    def fingerprint(self, items: Iterable[Any]) -> str:
        """Changes whenever a file of any of these items does."""
        paths = dict.fromkeys(path for item in items for path in self._paths_of(item))
        return hashlib.sha256(b"".join(map(self._digest, paths))).hexdigest()

    def _measure(self, path: Path) -> bytes:
        names, seen = [str(path)] if path.is_file() else [], set()
        for folder, inner, own in os.walk(path, followlinks=True):
            real = os.path.realpath(folder)
            if real in seen or (folder != str(path) and manifest.is_dataset(Path(folder))):
                inner.clear()
                continue
            seen.add(real)
            inner[:] = sorted(name for name in inner if not name.startswith("."))
            names += [os.path.join(folder, name) for name in sorted(own) if name[0] != "."]
        statuses = ((name, os.stat(name)) for name in filter(os.path.exists, names))
        listing = [(os.path.relpath(n, self.root), s.st_size, s.st_mtime_ns) for n, s in statuses]
        return hashlib.sha256(ascii(listing).encode()).digest()
