"""Gives the entries of a camera file the true names of their files."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from data_pipelines import images
from data_pipelines.formats.camera_files.picture_files import Finder
from data_pipelines.formats.camera_files.posed_picture import PosedPicture
from run_harness.errors import UserError

_LOG = logging.getLogger(__name__)
# Each field that names a file, and what nerfstudio calls the folders of its smaller copies.
_FOLDERS = {"file": "images", "mask": "masks", "usable": "masks", "depth": "depths"}


class Located(NamedTuple):
    """Entries, by whether their picture is there."""

    present: list[PosedPicture]
    missing: list[PosedPicture]


class Locator:
    """Finds files in a scene folder, having seen every entry that names any."""

    def __init__(self, folder: Path, entries: Sequence[PosedPicture]) -> None:
        self._folder = folder
        self._finders = {field: Finder(folder) for field in _FOLDERS}
        for field, finder in self._finders.items():
            names = [name for entry in entries if (name := getattr(entry, field))]
            finder.adapt(names, pictures=field == "file")

    def locate(self, entries: Sequence[PosedPicture], all_needed: bool) -> Located:
        """A missing mask is refused, as is a missing picture if all are needed."""
        located, no_depth = Located([], []), []
        for entry in entries:
            file, reduction = self._find(entry, "file", all_needed)
            if not file:
                located.missing.append(entry)
                continue
            images.require_readable(self._folder / file)
            depth, _ = self._find(entry, "depth")
            no_depth += [entry.depth] if entry.depth and not depth else []
            mask_of = self._finders["mask"].require
            resolved = dataclasses.replace(
                entry,
                file=file,
                reduction=reduction,
                mask=self._find(entry, "mask", needed=True)[0],
                object_masks=tuple((n, mask_of(f, entry.named_by)) for n, f in entry.object_masks),
                depth=depth,
                usable=self._find(entry, "usable", needed=True)[0],
            )
            located.present.append(resolved)
        if no_depth:
            _LOG.warning("%s lacks %d depth maps: %s, …", self._folder, len(no_depth), no_depth[0])
        return located

    def _find(
        self, entry: PosedPicture, field: str, needed: bool = False
    ) -> tuple[str | None, int]:
        """A file or else a smaller copy, and how many times smaller."""
        if not (name := getattr(entry, field)):
            return None, 1
        finder = self._finders[field]
        try:
            if file := finder.find(name, entry.named_by):
                return file, 1
        except UserError:
            if field != "depth":
                raise
            return None, 1  # The pictures are of use without the rest.
        file, reduction = finder.reduced(name, _FOLDERS[field])
        return finder.require(name, entry.named_by) if needed and not file else file, reduction
