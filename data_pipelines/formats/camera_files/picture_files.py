"""Finds the pictures that a camera file names, in a folder that may since have changed."""

import collections
import contextlib
import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from data_pipelines import images
from run_harness.errors import UserError, require
from run_harness.storage import files

PICTURE_FOLDERS = ("images", "input", "rgb", "color", "image", "imgs", "photos", "frames")
SUFFIXES = (*images.SUFFIXES, *images.UNREADABLE_SUFFIXES)
MASK_ENDINGS = ("_mask", "-mask", ".mask")
IGNORE_PREFIX = "dynamic_mask_"  # instant-ngp's.

# Turns the parts of a named path into those of a place to look.
_Respelling = Callable[[tuple[str, ...]], tuple[str, ...]]


def pictures_in(folder: Path) -> list[Path]:
    """Lists the pictures in a folder, each once, without their masks."""
    return distinct(files.children(folder, SUFFIXES))


def distinct(paths: Sequence[Path]) -> list[Path]:
    """Leaves out the masks beside pictures, and the HEIC or raw twin of a JPEG."""
    best: dict[tuple[Path, str], int] = {}
    for path in paths:
        best[_photo(path)] = min(_rank(path), best.get(_photo(path), 2))
    marked = {
        (path.parent, _fold(stem))
        for path in paths
        for stem in (*mask_stems(path)[1:], IGNORE_PREFIX + path.stem)
    }
    appended = {(path.parent, _fold(f"{path.name}.png")) for path in paths if not _rank(path)}
    return [
        path
        for path in paths
        if _rank(path) == best[_photo(path)]
        and (path.parent, _fold(path.stem)) not in marked
        and (path.parent, _fold(path.name)) not in appended
    ]


def _photo(path: Path) -> tuple[Path, str]:
    """What the files of one photo share. Converters make `A.jpg` or `A.heic.jpg` of `A.heic`."""
    bare = path.with_suffix("")
    return path.parent, _fold(bare.stem if _rank(bare) else bare.name)


def mask_stems(picture: Path) -> list[str]:
    """What the mask beside a picture may be called, less its extension; the most exact first."""
    marked = [stem + end for stem in (picture.name, picture.stem) for end in MASK_ENDINGS]
    return [picture.name, *marked]


def below(folder: Path, depth: int = 3) -> list[Path]:
    """Lists the files in a folder, and in its subfolders down to some depth."""
    listed = files.children(folder)
    inner = [path for path in listed if depth and path.is_dir() and os.access(path, os.R_OK)]
    own = [path for path in listed if path.is_file()]
    return own + [path for each in inner for path in below(each, depth - 1)]


def in_order(camera_file: Path, count: int, folders: Sequence[str] = PICTURE_FOLDERS) -> list[str]:
    """The pictures of a camera file that names none, sorted as its own readers sort them."""
    root = camera_file.parent
    smaller = [p for p in files.subfolders(root) if re.fullmatch(rf"{folders[0]}_\d+", p.name)]
    places = [root / name for name in folders if (root / name).is_dir()] + smaller
    listed = next(filter(None, map(pictures_in, places)), [])
    folder = listed[0].parent if listed else root / folders[0]
    require(
        len(listed) == count,
        f"{camera_file} has {count} cameras, and {folder} has {len(listed)} pictures. They go "
        "together by their order, so restore the same pictures.",
    )
    return sorted(path.relative_to(root).as_posix() for path in listed)


def _rank(path: Path) -> int:
    """Of the files of one photo, the lowest is read."""
    suffix = path.suffix.lower()
    return 2 if suffix in images.UNREADABLE_SUFFIXES else int(suffix in images.HEIF_SUFFIXES)


def has_pictures(folder: Path) -> bool:
    """Tells whether a folder has pictures, or a subfolder that is named for them."""
    names = {re.sub(r"_\d+$", "", each.name.lower()) for each in files.subfolders(folder)}
    return bool(names & set(PICTURE_FOLDERS) or files.children(folder, SUFFIXES))


def natural_order(name: str) -> str:
    """A key that sorts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


class Finder:
    """Looks up names under one folder, and lists each of its subfolders at most once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._factors: dict[str, list[int]] = {}
        self._respell: _Respelling = tuple

    def adapt(self, names: Sequence[str], pictures: bool = True) -> None:
        """If most of the files are not where they are said to be, finds where they have all gone.

        Args:
            names: All the files of one kind.
            pictures: Looks in the usual folders of pictures too, where masks and depths are not.
        """
        names, best, most = list(dict.fromkeys(names)), self._respell, 0
        for respell in self._respellings(names, pictures):
            self._respell = respell
            hits: list[str] = []
            for name in names:
                with contextlib.suppress(UserError):
                    hits += filter(None, [self.find(name, "")])
            if most < len(hits) and (respell is tuple or len(hits) == len(set(hits))):
                best, most = respell, len(hits)
            if 2 * most > len(names):
                break
        self._respell = best

    def find(self, name: str, named_by: str) -> str | None:
        """Returns a file's path from the folder, or None if it is missing.

        The name may lack its ending, differ in letter case, or start with the folder's own name.
        """
        parts = self._respell(_parts(name))
        own = self._folder.absolute().name
        starts = [0, *(place + 1 for place, part in enumerate(parts) if part == own)]
        outside = None
        for start in starts:
            try:
                path = files.inside(self._folder, "/".join(parts[start:]), named_by)
            except UserError as error:
                outside = outside or error
                continue
            if file := self._near(path, named_by):
                return file.relative_to(self._folder).as_posix()
        if outside and len(starts) == 1:
            raise outside
        return None

    def require(self, name: str, named_by: str) -> str:
        """Like `find`, but refuses a missing file."""
        if file := self.find(name, named_by):
            return file
        raise UserError(
            f"{named_by} names {self._folder / name}, which is missing. Correct that entry."
        )

    def reduced(self, name: str, kind: str = "images") -> tuple[str | None, int]:
        """Finds a file's largest copy in `images_2`, `images_4` and so on, with that number."""
        parts = _parts(name)
        within = parts[parts.index(kind) + 1 :] if kind in parts else parts
        if kind not in self._factors:
            named = (re.fullmatch(rf"{kind}_([1-9]\d*)", n) for n in self._listing(self._folder))
            self._factors[kind] = sorted(int(match[1]) for match in named if match)
        for factor, tail in itertools.product(self._factors[kind], (within, parts[-1:])):
            with contextlib.suppress(UserError):
                path = files.inside(self._folder, "/".join([f"{kind}_{factor}", *tail]), "")
                if file := self._near(path, "") or self._near(path.with_suffix(""), ""):
                    return file.relative_to(self._folder).as_posix(), factor
        return None, 1

    def _respellings(self, names: Sequence[str], pictures: bool) -> Iterator[_Respelling]:
        yield tuple
        # Files that really are outside the folder are refused, and not taken for others.
        if any(_is_outside(self._folder, name) for name in names[:50]):
            return
        deepest = min(max((len(_parts(name)) for name in names), default=0), 8)
        for count in range(deepest - 1, 0 if pictures else 1, -1):
            yield functools.partial(_moved, (), count)
        for folder in PICTURE_FOLDERS if pictures else ():
            if _fold(folder) in self._listing(self._folder):
                yield functools.partial(_moved, (folder,), deepest)
                yield functools.partial(_moved, (folder,), 1)
        for start in ((), ("images",)) if pictures else ():
            yield functools.partial(_without_ending, start)

    def _near(self, path: Path, named_by: str) -> Path | None:
        if not _is_plain(str(path)):
            return None
        if path.is_file():
            return path
        listed = self._listing(path.parent).get(_fold(path.name), [])
        matches = [each for each in listed if each.is_file()]
        matches = [each for each in matches if each.stem == path.name] or matches
        matches = [each for each in matches if _rank(each) == min(map(_rank, matches))]
        require(
            len(matches) < 2,
            f"{named_by} names {path}, which could be {' or '.join(one.name for one in matches)}. "
            "Correct that entry.",
        )
        return matches[0] if matches else None

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        """What is in a folder, by folded name. Pictures are listed without their ending too."""
        if folder not in self._listings:
            listing = self._listings[folder] = collections.defaultdict(list)
            for path in files.children(folder) if self._is_folder(folder) else self._alike(folder):
                listing[_fold(path.name)].append(path)
                if path.suffix.lower() in SUFFIXES:
                    listing[_fold(path.stem)].append(path)
        return self._listings[folder]

    def _is_folder(self, path: Path) -> bool:
        return path.is_relative_to(self._folder) and path.is_dir()

    def _alike(self, folder: Path) -> list[Path]:
        """What is in the folders that differ from a missing one in letter case alone."""
        if folder == self._folder or not folder.is_relative_to(self._folder):
            return []
        alike = self._listing(folder.parent).get(_fold(folder.name), [])
        return [path for each in alike if each.is_dir() for path in files.children(each)]


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.replace("\\", "/")).parts


def _moved(folder: tuple[str, ...], kept: int, parts: tuple[str, ...]) -> tuple[str, ...]:
    return (*folder, *parts[-kept:])


def _without_ending(folder: tuple[str, ...], parts: tuple[str, ...]) -> tuple[str, ...]:
    return (*folder, *parts[:-1], PurePosixPath(*parts[-1:]).stem)


def _is_outside(folder: Path, name: str) -> bool:
    path = Path(os.path.abspath(folder.joinpath(*_parts(name))))
    return not path.is_relative_to(os.path.abspath(folder)) and os.path.isfile(path)


def _is_plain(name: str) -> bool:
    """Tells whether a file system could hold this name."""
    parts = (part.encode(errors="replace") for part in _parts(name))
    return "\0" not in name and len(name) < 2000 and all(len(part) < 256 for part in parts)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
