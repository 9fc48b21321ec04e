"""Scene folders: pictures beside a `viewpoints.csv` or a `transforms.json`."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_pipelines import images
from data_pipelines.cameras import Cameras
from data_pipelines.formats import transforms_json, viewpoints_csv
from data_pipelines.formats.posed_picture import PosedPicture
from data_pipelines.scene import MAX_SIZE, MAX_VIEWS, Scene, SceneSource, ViewPicker
from run_harness import files
from run_harness.errors import require

_READERS = {
    "viewpoints.csv": viewpoints_csv.read,
    "transforms.json": transforms_json.read,
    "transforms_train.json": transforms_json.read,
}


def camera_files(folder: Path) -> list[Path]:
    """Lists the camera files in a folder: one, if it is a scene folder."""
    paths = files.children(folder) if folder.is_dir() else []
    return [path for path in paths if path.name.lower() in _READERS]


def find(folder: Path) -> list[Path]:
    """Returns the folder if it is a scene folder, or else the scene folders in it."""
    if camera_files(folder):
        return [folder]
    inner = files.subfolders(folder) if folder.is_dir() else []
    return [path for path in inner if camera_files(path)]


def posed_pictures(folder: Path) -> list[PosedPicture]:
    """Reads a scene folder's camera file, and checks that every picture it names is there."""
    first, *others = camera_files(folder)
    require(not others, f"{folder} has {first.name} and {others and others[0].name}. Keep one.")
    pictures = _READERS[first.name.lower()](first)
    require(pictures, f"{first} lists no pictures.")
    require(len(pictures) <= MAX_VIEWS, f"{first} lists more than {MAX_VIEWS:,} pictures.")
    with_masks = [picture.mask is not None for picture in pictures]
    require(all(with_masks) or not any(with_masks), f"{first} gives only some pictures a mask.")
    for picture in pictures:
        for name in filter(None, (picture.file, picture.mask)):
            picture.locate(folder, name)
    return pictures


class SceneFolders(SceneSource):
    """One scene for each folder. A picture that is not square is cut to its central square."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(folders)

    def __len__(self) -> int:
        return len(self._folders)

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        folder = self._folders[index]
        entries = _remembered(folder, camera_files(folder)[0].stat().st_mtime_ns)
        pictures, vectors, labels = [], [], []
        for entry in (entries[view] for view in pick(len(entries))):
            picture = images.flatten(images.read(entry.locate(folder, entry.file)))
            shape = picture.shape[:2]
            size = size or min(*shape, MAX_SIZE)
            pictures.append(images.resize(picture, size))
            vectors.append(entry.camera_for_square(*shape).vectors())
            if entry.mask and not pictures_only:
                labels.append(_read_mask(entry.locate(folder, entry.mask), shape, size))
        scene = Scene(folder.absolute().name, np.stack(pictures), Cameras.from_vectors(vectors))
        return dataclasses.replace(scene, masks=_object_ids(folder, labels)) if labels else scene


@functools.lru_cache(maxsize=256)
def _remembered(folder: Path, modified: int) -> list[PosedPicture]:
    return posed_pictures(folder)


def _read_mask(path: Path, shape: tuple[int, ...], size: int) -> np.ndarray:
    labels = images.read_labels(path)
    require(
        abs(labels.shape[0] / labels.shape[1] - shape[0] / shape[1]) < 0.02,
        f"{path} is {labels.shape[1]}×{labels.shape[0]}, and its picture {shape[1]}×{shape[0]}.",
    )
    return images.resize(labels.astype(np.int32), size, labels=True)


def _object_ids(folder: Path, labels: list[np.ndarray]) -> np.ndarray:
    """Numbers the objects from 1, alike in all views, unless their ids already fit a byte."""
    masks = np.stack(labels)
    ids = np.union1d([0], masks)
    require(len(ids) <= 256, f"The masks in {folder} have {len(ids)} ids. Save them unblended.")
    return (masks if ids.max() < 256 else np.searchsorted(ids, masks)).astype(np.uint8)
