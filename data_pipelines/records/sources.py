"""Tells whether the files that a dataset is built from have changed."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from data_pipelines.records import manifest


class Sources:
    """The files under `root`, each known by its name, size and time of change.

    Args:
        root: A file or a folder. Hidden files and our own datasets inside it do not count.
        paths_of: The files and folders that an item is made from, its own file first. Defaults
            to all of `root`.
    """

    def __init__(self, root: Path, paths_of: Callable[[Any], list[Path]] | None = None) -> None:
        self.root = root
        self._paths_of = paths_of or (lambda _: [root])
        self._digest = functools.cache(self._measure)

    def identity(self, items: Mapping[str, Iterable[Any]]) -> str:
        """Names the place of the sources, and which of them are in which split."""
        name = functools.cache(functools.partial(os.path.relpath, start=self.root))
        names = [[name(self._paths_of(item)[0]) for item in own] for own in items.values()]
        return hashlib.sha256(ascii([self.root.resolve(), names]).encode()).hexdigest()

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
