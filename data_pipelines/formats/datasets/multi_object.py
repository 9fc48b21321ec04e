"""DeepMind's `multi_object_datasets`: pictures or CATER's videos, with masks, in TFRecord files."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from data_pipelines.formats.datasets.zlib_records import ZlibRecords
from data_pipelines.records import manifest
from data_pipelines.records.tfrecords import Features, RecordFiles
from data_pipelines.scenes.collections import Opener, SceneCollection
from data_pipelines.scenes.scene import Scene, SceneSource, ViewPicker
from run_harness.errors import reading, require
from run_harness.storage import files

SUFFIXES = (".tfrecords",)

_FILE = re.compile(r"(.*)\.tfrecords(-\d+-of-\d+)?(\.gz|\.gzip|\.zlib)?", re.IGNORECASE)
_SPLIT = re.compile(rf"(?:^|_)({'|'.join(manifest.SPLIT_FOLDERS)})(?:_|$)", re.IGNORECASE)
# The files do not state their sizes. These are Tetrominoes, Objects Room, CATER and Multi-dSprites,
# its binarized variant, and CLEVR, by the bytes in a picture.
_SHAPES = {
    int(np.prod(shape)): shape for shape in ((35, 35, 3), (64, 64, 3), (64, 64, 1), (240, 320, 3))
}
_ROOM_MASKS = 4  # The sky, the floor and two halves of the wall.


def find(root: Path) -> dict[str | None, list[Path]]:
    """Lists the files of each split. Those that are not divided are under None."""
    splits: dict[str | None, list[Path]] = {}
    datasets = set()
    for path in files.children(root) if root.is_dir() else [root]:
        if path.is_file() and (named := _FILE.fullmatch(path.name)):
            dataset, *rest = _SPLIT.split(named[1], maxsplit=1)
            split = manifest.SPLIT_FOLDERS[rest[0].lower()] if rest and root.is_dir() else None
            splits.setdefault(split, []).append(path)
            datasets.add(dataset)
    require(
        len(datasets) < 2,
        f"{root} holds several datasets ({', '.join(sorted(datasets))}). Name one file.",
    )
    if None in splits and len(splits) > 1:
        splits["train"] = splits.pop(None) + splits.get("train", [])
    return {split: splits[split] for split in (None, *manifest.SPLITS) if split in splits}


class MultiObjectRecords(SceneSource):
    """Scenes of one view, whose viewpoint is a single zero; or CATER's frames and matrices."""

    def __init__(self, path: Path | Sequence[Path], limit: int | None = None) -> None:
        self._files: list[tuple[Path, RecordFiles | ZlibRecords]] = []
        for each in [path] if isinstance(path, Path) else path:
            wanted = None if limit is None else limit - len(self)
            if wanted != 0:
                self._files.append((each, _records(each, wanted)))

    def __len__(self) -> int:
        return sum(len(records) for _, records in self._files)

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        number = index = range(len(self))[index]
        for path, records in self._files:  # noqa: B007
            if number < len(records):
                break
            number -= len(records)
        features, name = records[number], records.name(number)
        with reading(name, "a multi_object_datasets scene"):
            vectors = np.zeros((1, 1), np.float32)
            if "camera_matrix" in features:
                vectors = features["camera_matrix"].reshape(-1, 16)
            pixels = _bytes(features, "image").reshape(len(vectors), -1)
            require(pixels.shape[1] in _SHAPES, f"{name} has a picture of an unknown size.")
            height, _, channels = shape = _SHAPES[pixels.shape[1]]
            masks = None if pictures_only else _masks(features, len(vectors), shape)
        pictures = pixels.reshape(-1, *shape).repeat(3 // channels, -1)
        scene = Scene(f"{path.stem}-{index:07}", pictures, viewpoints=vectors, masks=masks)
        return scene.views(pick(len(scene))).resized(size or height)


def _records(path: Path, limit: int | None) -> RecordFiles | ZlibRecords:
    """The files come as GZIP, or CATER's as ZLIB, and many users unpack them."""
    with reading(path, "a TFRecord file"), path.open("rb") as file:
        start = file.read(8)
    is_plain = start[4:] == bytes(4)  # The upper half of a record's length.
    if not is_plain and start[:1] and start[0] & 15 == 8 and int.from_bytes(start[:2]) % 31 == 0:
        return ZlibRecords(path, limit)
    return RecordFiles([path], limit, compressed=start.startswith(b"\x1f\x8b\x08"))


def _bytes(features: Features, key: str) -> np.ndarray:
    return np.frombuffer(b"".join(features[key]), np.uint8)


def _masks(features: Features, views: int, shape: tuple[int, ...]) -> np.ndarray:
    layers, (height, width, _) = _bytes(features, "mask"), shape
    if "orientation" in features:  # Only Multi-dSprites has it, and entities last.
        return layers.reshape(views, height, width, -1).argmax(-1).astype(np.uint8)
    labels = layers.reshape(views, -1, height, width).argmax(1)
    is_room = shape == (64, 64, 3) and not features.keys() & {"camera_matrix", "visibility"}
    return (np.maximum(labels - _ROOM_MASKS + 1, 0) if is_room else labels).astype(np.uint8)


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises the files by their names."""
    files_by_split = find(root)
    openers: dict[str, Opener] = {
        split or "train": partial(MultiObjectRecords, paths)
        for split, paths in files_by_split.items()
    }
    divided = None not in files_by_split
    return (
        SceneCollection(root, "multi_object_datasets", openers, divided) if files_by_split else None
    )
