"""Files that belong to a capture although no camera file names them."""

import dataclasses
import functools
import logging
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from data_pipelines import images
from data_pipelines.formats.camera_files import picture_files
from data_pipelines.formats.camera_files.posed_picture import PosedPicture
from run_harness.storage import files

_LOG = logging.getLogger(__name__)
_MASK_FOLDERS = ("masks", "mask")
_DATA = re.compile(
    r"(?!licen[cs]e|readme|notice|copying).*\.(txt|csv|json|jgz|xml|xmp|ya?ml|np[yz]|mat|pkl|bin|"
    r"out|nvm|sfm|mg|cam|log|tum|opf|psx|abc|fbx|r3d|db)",
    re.I,
)
_ABOUT_CAMERAS = re.compile("cam|pose|odometry|traj|transforms|calib|intrinsic|metadata", re.I)


def with_masks(
    folder: Path, entries: Sequence[PosedPicture], in_folders: bool
) -> list[PosedPicture]:
    """Adds the masks of what to ignore: those beside the pictures, and perhaps COLMAP's.

    Args:
        folder: What the entries' files are relative to.
        entries: With the true names of their files.
        in_folders: Looks in `masks` too, where other formats keep masks of other meanings.
    """
    named = {name for each in entries for name in (each.file, each.mask, each.depth)}

    @functools.cache
    def listing(inner: PurePosixPath) -> dict[str, str]:
        path = folder / inner
        listed = files.children(path, images.SUFFIXES) if path.is_dir() else []
        names = {each.stem.casefold(): (inner / each.name).as_posix() for each in listed}
        return {stem: name for stem, name in names.items() if name not in named}

    def look(inner: PurePosixPath, stems: Sequence[str]) -> str | None:
        return next(filter(None, (listing(inner).get(stem.casefold()) for stem in stems)), None)

    completed = []
    for entry in entries:
        path = PurePosixPath(entry.file)
        stems = picture_files.mask_stems(Path(path))
        appended = look(path.parent, stems[:1]) or ""
        usable = entry.usable or (appended if appended.lower().endswith(".png") else None)
        usable = usable or look(path.parent, stems[1:])
        for top in _MASK_FOLDERS if in_folders else ():
            for inner in (path.parent.parts[1:], path.parent.parts):
                usable = usable or look(PurePosixPath(top, *inner), [*stems, path.stem])
        ignored = look(path.parent, [picture_files.IGNORE_PREFIX + path.stem])
        completed.append(dataclasses.replace(entry, usable=usable, ignored=ignored))
    for top in _MASK_FOLDERS if in_folders else ():
        bare = [entry.file for entry in completed if not (entry.usable or entry.mask)]
        if bare and listing(PurePosixPath(top)):
            _LOG.warning("%s has no mask for %d pictures: %s, …", folder / top, len(bare), bare[0])
    return completed


def warn_of_unread(source: Path) -> None:
    """Names the files, in a folder of photos or beside a video, that may hold their cameras."""
    folder = source if source.is_dir() else source.parent
    listed = picture_files.below(folder, 3 if source.is_dir() else 0)
    names = [
        path.relative_to(folder).as_posix()
        for path in listed
        if _DATA.fullmatch(path.name)
        and (source.is_dir() or path.stem == source.stem or _ABOUT_CAMERAS.search(path.stem))
    ]
    if names:
        names.sort(key=lambda name: not _ABOUT_CAMERAS.search(name))
        _LOG.warning(
            "No cameras are read from %s%s in %s. They are found anew, in an arbitrary frame and "
            "unit.",
            ", ".join(names[:5]),
            f" and {len(names) - 5} more" if names[5:] else "",
            folder,
        )
