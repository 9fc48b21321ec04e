"""Makes a dataset of shapes from a user's files."""

import functools
import logging
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats import meshes
from data_pipelines.formats.camera_files import scene_folders
from data_pipelines.formats.datasets import r2n2, shape_folders
from data_pipelines.formats.datasets.shape_folders import ShapeFile
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.geometry import mesh, surfaces
from data_pipelines.records import builder, manifest, shapes as shape_records
from data_pipelines.records.sources import Sources
from data_pipelines.records.tfrecords import Features
from data_pipelines.shapes import splits as shape_splits
from data_pipelines.shapes.making import dataset_plan, rendered, voxel_grids
from data_pipelines.shapes.shape import IMAGE_SIZE, Shape
from run_harness.errors import UserError, require
from run_harness.storage import files
from run_harness.storage.files import PathLike

_LOG = logging.getLogger(__name__)


def convert_shapes(
    source: PathLike,
    out: PathLike,
    settings: ShapeSettings,
    job: builder.Job | None = None,
    split_file: PathLike | None = None,
) -> dict[str, Any] | None:
    """Makes a dataset of the shapes under a folder. A bad one is skipped and listed."""
    everything = _all_shapes(source)
    shapes = _in_categories(everything, source, settings)
    if settings.assemblies:
        _LOG.warning("--assemblies is for generated shapes, and has no effect on %s.", source)
    if settings.up and any(shape.layout == "r2n2" and shape.pictures for shape in shapes):
        _LOG.warning("--up has no effect on 3D-R2N2's grids, whose cameras say which way is up.")
    if split_file:
        if any(count is not None for count in settings.counts().values()):
            _LOG.warning(
                "%s decides the split: --train, --validation and --test do not.", split_file
            )
        splits = shape_splits.from_file(shapes, Path(split_file))
    else:
        workers = job.workers if job else 0
        splits = shape_splits.divide(shapes, settings.seed, settings.counts(), workers)
    listing = [
        (split, s.category, s.name, s.path.exists() and s.path.stat().st_size)
        for split in splits
        for s in splits[split]
    ]
    plan = {
        **dataset_plan(settings),
        "layouts": sorted({shape.layout for shape in shapes}),
        "source_checksum": f"{zlib.crc32(ascii(listing).encode()):08x}",
    }
    make = functools.partial(_converted_record, settings)
    return builder.build(out, plan, splits, make, job, sources=_sources(Path(source), everything))


def _sources(root: Path, shapes: Sequence[ShapeFile]) -> Sources:
    """A shape is made from its own files, and perhaps from any that belong to no shape."""
    own = {path for shape in shapes for path in (shape.path, shape.pictures) if path}
    own |= {parent for path in own for parent in path.parents}

    @functools.cache
    def others_in(folder: Path) -> list[Path]:
        nearby = files.children(folder) if folder.is_dir() else []
        return [path for path in nearby if path not in own and not manifest.is_dataset(path)]

    def paths_of(shape: ShapeFile) -> list[Path]:
        folders = [each for each in shape.path.parents if each.is_relative_to(root)]
        others = [path for folder in folders for path in others_in(folder)]
        return [shape.path, *others, *([shape.pictures] if shape.pictures else [])]

    return Sources(root, paths_of)


def find_shapes(source: PathLike, settings: ShapeSettings) -> list[ShapeFile]:
    """Lists the shapes under a folder that are in the settings' categories."""
    return _in_categories(_all_shapes(source), source, settings)


def _all_shapes(source: PathLike) -> list[ShapeFile]:
    require(Path(source).is_dir(), f"{source} is not a folder. Check the path.")
    shapes = shape_folders.find(Path(source))
    require(shapes, f"{source} holds no meshes ({', '.join(meshes.SUFFIXES)}), at any depth.")
    return shapes


def _in_categories(
    shapes: list[ShapeFile], source: PathLike, settings: ShapeSettings
) -> list[ShapeFile]:
    known = sorted({shape.category for shape in shapes})
    wanted = [shape_folders.SYNSETS.get(name, name) for name in settings.categories] or known
    shapes = [shape for shape in shapes if shape.category in wanted]
    require(shapes, f"{source} has none of those --categories; it has {', '.join(known[:20])}.")
    for name in sorted(set(wanted) - set(known)):
        _LOG.warning("%s has no category '%s'. Check --categories.", source, name)
    return shapes


def read_shape(file: ShapeFile, settings: ShapeSettings) -> Shape:
    """Voxelizes a user's shape, and renders it unless it comes with pictures."""
    if file.layout == "r2n2" and file.pictures:
        grid, scale = r2n2.read_grid(file.path)
        require(grid.any(), f"{file.path} is empty.")
        grids = {n: r2n2.into_cube(grid, scale, n) for n in settings.resolutions}
        return _photographed(file, *r2n2.read_views(file.pictures), grids)
    rotation = surfaces.to_z_up(settings.up or file.up)
    parts = [part.mapped(rotation) for part in meshes.read(file.path, file.root)]
    if file.layout == "shapenet-v2":  # To face as in v1.
        parts = [part.turned("z", -90) for part in parts]
    if file.pictures:
        pictures, cameras = _posed_views(file.pictures, *mesh.bounds(parts))
        return _photographed(file, pictures, cameras, voxel_grids(mesh.normalized(parts), settings))
    random = np.random.default_rng([settings.seed, *ascii((file.category, file.name)).encode()])
    return rendered(file.name, file.category, mesh.normalized(parts), settings, random)


def _converted_record(
    settings: ShapeSettings, split: str, file: ShapeFile
) -> Features | builder.Skipped:
    try:
        return shape_records.to_features(read_shape(file, settings))
    except UserError as error:
        return builder.Skipped(f"{file.category}/{file.name}", str(error))


def _posed_views(
    folder: Path, low: np.ndarray, high: np.ndarray
) -> tuple[list[np.ndarray], Cameras]:
    """Reads a scene folder. Its cameras move as `mesh.normalized` moves these bounds."""
    squares = [view.square(IMAGE_SIZE) for view in scene_folders.read(folder)]
    pictures = [picture for picture, _ in squares]
    cameras = Cameras.from_vectors([camera.vectors() for _, camera in squares])
    return pictures, cameras.rebased((low + high) / 2, np.eye(3), 1 / np.linalg.norm(high - low))


def _photographed(
    file: ShapeFile, pictures: Sequence[np.ndarray], cameras: Cameras, grids: dict[int, np.ndarray]
) -> Shape:
    squares = [images.with_alpha(images.resize(picture, IMAGE_SIZE)) for picture in pictures]
    return Shape(file.name, file.category, np.stack(squares), cameras, grids)
