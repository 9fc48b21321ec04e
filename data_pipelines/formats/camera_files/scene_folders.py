"""Scene folders: pictures beside a camera file of any format, found and read as captures."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

from data_pipelines.captures import capture, depth_units
from data_pipelines.captures.as_scenes import CaptureScenes
from data_pipelines.captures.capture import Capture
from data_pipelines.formats.camera_files import (
    bop,
    colmap,
    idr,
    llff,
    picture_files,
    polycam,
    side_files,
    stray,
    transforms_json,
    tum,
    videos,
    viewpoints_csv,
)
from data_pipelines.formats.camera_files.locator import Located, Locator
from data_pipelines.formats.camera_files.posed_picture import PosedPicture, require_few
from data_pipelines.records import manifest
from data_pipelines.scenes.collections import Opener, SceneCollection, by_split_folder
from run_harness.errors import UserError, choose, require
from run_harness.storage import files

_LOG = logging.getLogger(__name__)
# Each has NAME, find(folder), read(camera file), and METRES_PER_UNIT if it defines a unit.
# A folder is of the first whose files it has.
_FORMATS = (viewpoints_csv, transforms_json, colmap, bop, polycam, stray, llff, idr, tum)
# These name their pictures. The others give cameras to some of the pictures in a folder.
_LISTS = (viewpoints_csv, transforms_json)


@dataclasses.dataclass(frozen=True)
class SceneFolder:
    """A folder, the module that reads its format, and its camera files."""

    folder: Path
    reader: ModuleType
    camera_files: Sequence[Path]

    def splits(self) -> dict[str, Path]:
        """The camera file of each split, if the views are divided as NeRF's Blender scenes are."""
        if self.reader is not transforms_json or len(self.camera_files) == 1:
            return {}
        return _splits(self._entries())

    def read(self, split: str | None = None, video_frames: int = videos.FRAMES) -> Capture:
        """Reads the views of a split, or all of them."""
        unit = getattr(self.reader, "METRES_PER_UNIT", None)
        require(not split or self.reader is not stray, f"{self.folder} has no splits.")
        views = self._frames(video_frames) if self.reader is stray else self._pictures(split)
        return depth_units.checked(dataclasses.replace(views, metres_per_unit=unit))

    def _frames(self, count: int) -> Capture:
        (path,) = self.camera_files
        posed = {entry.file: entry for entry in stray.read(path)}
        contents = videos.frames(self.folder / stray.VIDEO, count, as_shown=False)
        entries = [posed[name] for name in contents if name in posed]
        require(entries, f"{path} has no pose for any of the frames, such as {min(contents)}.")
        left_out = {name: f"no pose in {path.name}" for name in contents if name not in posed}
        return capture.gather(self.folder, stray.NAME, self.folder, entries, left_out, contents)

    def _pictures(self, split: str | None) -> Capture:
        by_file = self._entries()
        if split:
            path = choose("split", split, _splits(by_file))
            by_file = {path: by_file[path]}
        first = next(iter(by_file))
        entries: list[PosedPicture] = []
        left_out: dict[str, str] = {}
        for present, missing in by_file.values():
            known = {entry.file for entry in entries}
            entries += [entry for entry in present if entry.file not in known]
            left_out |= dict.fromkeys((entry.file for entry in missing), "missing")
        require(entries or left_out, f"{first} lists no pictures.")
        if not entries:
            raise UserError(
                f"{first} names {next(iter(left_out))}, which is missing from {self.folder}, as "
                "are all its other pictures. Put them there."
            )
        require_few(len(entries), first)
        entries = side_files.with_masks(self.folder, entries, self.reader in (colmap, llff))
        if self.reader not in _LISTS:
            left_out |= dict.fromkeys(_unlisted(self.folder, entries), f"no pose in {first.name}")
        return dataclasses.replace(
            capture.gather(self.folder, self.reader.NAME, self.folder, entries, left_out),
            points=colmap.points(first) if self.reader is colmap else None,
        )

    def _entries(self) -> dict[Path, Located]:
        listed = {path: self.reader.read(path) for path in self._chosen()}
        if self.reader is colmap:
            ((path, entries),) = listed.items()
            start = colmap.picture_folder(path, self.folder)
            listed[path] = [dataclasses.replace(each, file=start + each.file) for each in entries]
        locator = Locator(self.folder, [entry for each in listed.values() for entry in each])
        all_needed = self.reader is viewpoints_csv  # It is typed by hand, so a name may be a slip.
        return {path: locator.locate(each, all_needed) for path, each in listed.items()}

    def _chosen(self) -> list[Path]:
        first, *others = self.camera_files
        if self.reader is transforms_json:
            return sorted(self.camera_files, key=lambda path: _split_order(path.stem.lower()))
        if self.reader is colmap:
            return [colmap.largest(self.camera_files)]
        if others:
            _LOG.warning("Reading %s. To read %s instead, name it.", first, others[0].name)
        return [first]


def _splits(by_file: Mapping[Path, Located]) -> dict[str, Path]:
    """Some exporters write test cameras without pictures, which make no split."""
    usable = (path for path, located in by_file.items() if located.present)
    named = {path.stem.lower().rpartition("_")[2]: path for path in usable}
    paths = {"train": named.get("transforms")}
    paths |= {split: named[key] for key, split in manifest.SPLIT_FOLDERS.items() if key in named}
    paths_by_split = {split: path for split in manifest.SPLITS if (path := paths.get(split))}
    return paths_by_split if len(paths_by_split) > 1 else {}


def _split_order(stem: str) -> tuple[bool, bool, bool]:
    return "test" in stem, "val" in stem, "train" in stem


def recognise(path: Path) -> SceneFolder | None:
    """Recognises a scene folder, or one of its camera files."""
    if path.is_file():
        return _recognise_file(path)
    for reader in _FORMATS if path.is_dir() else ():
        if paths := reader.find(path):
            if reader is viewpoints_csv and len(rivals := paths + transforms_json.find(path)) > 1:
                names = f"{rivals[0].name} and {rivals[1].name}"
                raise UserError(f"{path} has {names}. Keep one, or name one.")
            for other in _FORMATS[_FORMATS.index(reader) + 1 :]:
                if unread := other.find(path):
                    _LOG.warning("Reading %s. To read %s instead, name it.", paths[0], unread[0])
            if reader is polycam:
                return SceneFolder(paths[0].parent.parent, reader, paths)
            is_model = reader is colmap and not picture_files.has_pictures(path)
            return SceneFolder(colmap.project(paths[0]) if is_model else path, reader, paths)
    return None


def _recognise_file(path: Path) -> SceneFolder | None:
    folder = path.parent
    if transforms_json.recognises(path):
        return SceneFolder(folder, transforms_json, [path])
    for reader in _FORMATS:
        if path in reader.find(folder) and reader is not colmap:
            return SceneFolder(folder, reader, [path])
    is_part = path.stem in ("cameras", "images", "points3D", "rgb", "depth", "scene_gt")
    return recognise(folder) if is_part and path.suffix.lower() not in videos.SUFFIXES else None


def camera_files(folder: Path) -> list[Path]:
    """Lists the camera files in a folder, if it is a scene folder."""
    listings = (reader.find(folder) for reader in _FORMATS if folder.is_dir())
    return next(filter(None, listings), [])


def find(folder: Path) -> list[Path]:
    """Returns the folder if it is a scene folder, or else the scene folders in it."""
    if camera_files(folder):
        return [folder]
    inner = files.subfolders(folder) if folder.is_dir() else []
    return [path for path in inner if camera_files(path)]


def read(path: Path, split: str | None = None, video_frames: int = videos.FRAMES) -> Capture:
    """Reads a scene folder, or one of its camera files."""
    if scene := recognise(path):
        return scene.read(split, video_frames)
    raise UserError(f"{path} has no camera file. Add a viewpoints.csv or a transforms.json.")


class SceneFolders(CaptureScenes):
    """One scene for each folder or camera file, with all its views or those of a split."""

    def __init__(self, folders: Sequence[Path], split: str | None = None) -> None:
        super().__init__([functools.partial(read, folder, split) for folder in folders])


def _unlisted(folder: Path, entries: list[PosedPicture]) -> list[str]:
    listed = {folder / entry.file for entry in entries}
    inner = sorted({path.parent for path in listed})
    beside = (path for each in inner for path in picture_files.pictures_in(each))
    return [path.relative_to(folder).as_posix() for path in beside if path not in listed]


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises a scene folder, folders of them, or a camera file."""
    name = "scene folders"
    if root.is_file():
        roots = [root] if recognise(root) else []
    elif camera_files(root) or not manifest.split_folders(root):
        roots = find(root)
    else:
        roots = []
    if splits := _splits_of_views(roots):
        return SceneCollection(root, name, {s: _opener(paths, s) for s, paths in splits.items()})
    if roots:
        return SceneCollection(root, name, {"train": _opener(roots)}, divided=False)
    return by_split_folder(root, name, find, lambda paths, _: SceneFolders(paths))


def _opener(paths: Sequence[Path], split: str | None = None) -> Opener:
    return lambda _: SceneFolders(paths, split)


def _splits_of_views(paths: list[Path]) -> dict[str, list[Path]]:
    """The folders that have views in each split, if every one of them divides its views."""
    folders: dict[str, list[Path]] = {split: [] for split in manifest.SPLITS}
    for path in paths:
        scene = recognise(path)
        if not (splits := scene and scene.splits()):
            return {}
        for split in splits:
            folders[split].append(path)
    return {split: sources for split, sources in folders.items() if sources}


def comes_with_meshes(folder: Path) -> bool:
    """Scanners leave their meshes beside the pictures, and that does not make them a shape's."""
    if not folder.is_dir() or transforms_json.find(folder):
        return False
    return any(reader.find(folder) for reader in (colmap, polycam, stray))
