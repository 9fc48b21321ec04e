"""Writes a world grid as voxels or as a mesh, by the file's ending."""

import io
from pathlib import Path

import h5py
import numpy as np

from data_pipelines.formats import binvox, meshes
from data_pipelines.geometry import surfaces
from run_harness.errors import require, unknown

SUFFIXES = (".npy", ".binvox", ".h5", *meshes.WRITTEN_SUFFIXES)


def require_suffix(suffix: str) -> None:
    """Refuses an ending that cannot be written."""
    if suffix.lower() not in SUFFIXES:
        raise unknown("output format", suffix.lstrip("."), [each[1:] for each in SUFFIXES])


def write(path: Path, occupancy: np.ndarray, note: str = "") -> None:
    """Writes [x, y, z] booleans or probabilities over the cube [-0.5, 0.5]³, cut at one half."""
    require_suffix(suffix := path.suffix.lower())
    grid = np.ascontiguousarray(occupancy > 0.5)
    if suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, grid)
    elif suffix == ".binvox":
        binvox.write(path, binvox.Binvox(grid))
    elif suffix == ".h5":
        buffer = io.BytesIO()  # HDF5 can crash the process when a write of its own fails.
        with h5py.File(buffer, "w") as file:
            file.create_dataset("voxels", data=grid, compression="gzip").attrs["note"] = note
        path.write_bytes(buffer.getvalue())
    else:
        require(grid.any(), f"The grid is empty, so there is no surface to write as {suffix}.")
        meshes.write(path, surfaces.extract(occupancy), note)
