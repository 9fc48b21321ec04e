"""The MulMON authors' HDF5 files, such as `gqn_jaco_train.h5`."""

from pathlib import Path

import h5py
import numpy as np

from data_pipelines import images
from data_pipelines.scenes.collections import SceneCollection, by_file_name, with_suffix
from data_pipelines.scenes.scene import MAX_SIZE, MAX_VIEWS, Scene, SceneSource, ViewPicker
from run_harness.errors import reading, require

SUFFIXES = (".h5", ".hdf5")

_KIND = "MulMON's HDF5, with images and viewpoints"


class Hdf5Scenes(SceneSource):
    """`images` is [scene, view, H, W, 3], uint8 or in 0..1; `viewpoints` is [scene, view, 7]."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with reading(path, _KIND), h5py.File(path) as file:
            pictures, vectors = (self._array(file, name) for name in ("images", "viewpoints"))
            self._count, views, height, width, channels = pictures.shape
            require(
                channels in (3, 4)
                and vectors.ndim == 3
                and vectors.shape[:2] == (self._count, views),
                f"{path} has images {pictures.shape} and viewpoints {vectors.shape}. They must be "
                "[scene, view, height, width, 3] and [scene, view, numbers].",
            )
            require(
                0 < views <= MAX_VIEWS
                and max(height, width) <= 4 * MAX_SIZE
                and views * height * width <= 2**29
                and vectors.shape[2] <= 1024,
                f"{path} claims scenes of {views:,} views of {width:,}×{height:,}, "
                "past the limits.",
            )
            self.stored_encoding = "gqn" if vectors.shape[2] == 7 else "given"

    def _array(self, file: h5py.File, name: str) -> h5py.Dataset:
        elsewhere = f"{self._path} keeps its {name} in another file. Copy them into it."
        link = file.get(name, getlink=True)
        require(not isinstance(link, h5py.ExternalLink | h5py.SoftLink), elsewhere)
        require(not (file[name].external or file[name].is_virtual), elsewhere)
        return file[name]

    def __len__(self) -> int:
        return self._count

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        name = f"Scene {index} of {self._path}"
        with reading(name, _KIND), h5py.File(self._path) as file:
            views = list(pick(file["images"].shape[1]))
            pictures = np.stack([file["images"][index, view] for view in views])
            vectors = file["viewpoints"][index].astype(np.float32)[views]
            require(np.isfinite(vectors).all(), f"{name} has a viewpoint that is not a number.")
            require(
                pictures.dtype == np.uint8 or -0.01 <= pictures.min() <= pictures.max() <= 1.01,
                f"{name} has pictures that are neither uint8 nor numbers in 0..1.",
            )
        pictures = images.flatten(images.to_bytes(pictures))
        scene = Scene(f"{self._path.stem}-{index:05}", pictures, viewpoints=vectors)
        return scene.resized(size or min(*pictures.shape[1:3], MAX_SIZE))


def find_scenes(root: Path) -> SceneCollection | None:
    """Recognises a file, or a folder with one for each split."""
    hdf5_files = with_suffix(root, SUFFIXES)
    return by_file_name(root, "mulmon hdf5", hdf5_files, lambda path, _: Hdf5Scenes(path))
