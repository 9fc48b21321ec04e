"""Shapes as records of our datasets."""

import functools
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.cameras import pinhole
from data_pipelines.records import manifest
from data_pipelines.records.tfrecords import Features
from data_pipelines.scenes.scene import ViewPicker
from data_pipelines.shapes.shape import Shape
from run_harness.errors import reading, require
from run_harness.storage.files import PathLike


def to_features(shape: Shape) -> Features:
    """Packs a shape for `tfrecords.write`. A grid is eight voxels to a byte, then deflated."""
    grids = {n: zlib.compress(np.packbits(grid).data, 1) for n, grid in shape.grids.items()}
    return {
        "name": [shape.name.encode(errors="replace")],
        "category": [shape.category.encode(errors="replace")],
        "images": [images.encode_png(image) for image in shape.images],
        "cameras": shape.cameras.vectors(),
        **{f"grid_{n}": [deflated] for n, deflated in grids.items()},
    }


class ShapeRecords:
    """One split of a dataset of shapes, read in any order."""

    def __init__(self, folder: PathLike, split: str = "train", limit: int | None = None) -> None:
        self.folder = Path(folder)
        require(self.folder.exists(), f"{folder} does not exist. Check the path.")
        require(
            manifest.is_dataset(self.folder),
            f"{folder} is not a dataset of shapes: it has no dataset.json. Make one with "
            "`data-pipelines shapes` or `data-pipelines convert`.",
        )
        self.resolutions: list[int] = manifest.read(self.folder, "shapes")["resolutions"]
        self.records = manifest.open_split(self.folder, split, limit)
        require(len(self.records), f"{folder} has no shapes in its {split} split.")

    def __len__(self) -> int:
        return len(self.records)

    def finest_up_to(self, resolution: int) -> int:
        """That resolution, or else the dataset's nearest below it if it has one."""
        return max((n for n in self.resolutions if n <= resolution), default=resolution)

    def require_resolution(self, resolution: int) -> None:
        """Refuses a resolution that the dataset lacks."""
        require(
            resolution in self.resolutions,
            f"{self.folder} has grids of {', '.join(map(str, self.resolutions))}, but not of "
            f"{resolution}. Build it with that among its --resolutions.",
        )

    def read(
        self, index: int, pick: ViewPicker = range, resolutions: Collection[int] = ()
    ) -> Shape:
        """Reads the picked views of one shape, and its grids at some resolutions."""
        features, name = self.records[index], self.records.name(index)
        with reading(name, "a shape"):
            views = [int(view) for view in pick(len(features["images"]))]
            vectors = features["cameras"].reshape(-1, pinhole.VECTOR_SIZE)[views]
            return Shape(
                name=features["name"][0].decode(),
                category=features["category"][0].decode(),
                images=np.stack([images.read(features["images"][view], name) for view in views]),
                cameras=pinhole.Cameras.from_vectors(vectors),
                grids={n: _unpack(features[f"grid_{n}"][0], n) for n in resolutions},
            )

    @functools.cached_property
    def survey(self) -> list[Shape]:
        """A few shapes from all over the split, without their grids."""
        indices = np.unique(np.linspace(0, len(self) - 1, 16).astype(int))
        return [self.read(int(index), lambda count: range(min(count, 24))) for index in indices]

    def description(self) -> dict[str, Any]:
        """What identifies these shapes, and the range of their cameras."""
        survey = self.survey
        vectors = np.concatenate([shape.cameras.vectors() for shape in survey])
        pictures = b"".join(shape.images[0].tobytes() for shape in survey)
        checksum = zlib.crc32(vectors.tobytes() + pictures)
        ranges = pinhole.Cameras.from_vectors(vectors).ranges()
        return {"records": len(self), "checksum": f"{checksum:08x}", "cameras": ranges}


def _unpack(deflated: bytes, resolution: int) -> np.ndarray:
    packed = zlib.decompressobj().decompress(deflated, (resolution**3 + 7) // 8)
    bits = np.unpackbits(np.frombuffer(packed, np.uint8))[: resolution**3]
    return bits.view(bool).reshape((resolution,) * 3)
