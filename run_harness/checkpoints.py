"""Checkpoints: Keras weights files that also hold how far training has come."""

import dataclasses
import math
import re
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from run_harness import files
from run_harness.errors import UserError, reading

if TYPE_CHECKING:
    import keras

_NAME = re.compile(r"step-(\d+)\.weights\.h5")
_KEPT = 2


@dataclasses.dataclass
class Progress:
    """Steps taken, seconds spent, and steps skipped because their loss was not finite."""

    step: int = 0
    seconds: float = 0.0
    skipped: int = 0


def find(folder: Path) -> list[Path]:
    """Lists the checkpoints in a folder, oldest first."""
    paths = files.children(folder) if folder.is_dir() else []
    return [path for path in paths if _NAME.fullmatch(path.name)]


def save(folder: Path, model: "keras.Model", progress: Progress, half: bool = False) -> None:
    """Writes a model, and its optimizer if it has one, then removes all but the newest few.

    Args:
        folder: A run's `checkpoints/`.
        model: The model.
        progress: Stored with it.
        half: Stores floats in 16 bits, for a model that is to be handed on.
    """
    path = folder / f"step-{progress.step:08}.weights.h5"
    try:
        with files.atomic_file(path) as partial:
            # HDF5 can crash the process when a write fails, so a plain write tries the room first.
            partial.write_bytes(bytes(_most_bytes(model)))
            model.save_weights(partial)
            if half:
                _halve(partial)
            with h5py.File(partial, "r+") as file:
                file.attrs.update(dataclasses.asdict(progress), checksum=_checksum(file))
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"{path} could not be written ({str(error).splitlines()[0][:300]}). Make room on the "
            "disk; the same command then goes on from the last whole checkpoint."
        ) from error
    for old in find(folder)[:-_KEPT]:
        old.unlink()


def load(path: Path, model: "keras.Model") -> Progress:
    """Reads a checkpoint into a built model, and into its optimizer if it has one."""
    with reading(path, "a checkpoint of this model"):
        with h5py.File(path) as file:
            if file.attrs["checksum"] != _checksum(file):
                raise ValueError("its checksum is wrong")
            stored = {name: file.attrs[name].item() for name in vars(Progress())}
        model.load_weights(path)
    return Progress(**stored)


def _most_bytes(model: "keras.Model") -> int:
    optimizer = getattr(model, "optimizer", None)
    variables = [*model.variables, *(optimizer.variables if optimizer else [])]
    return sum(4 * math.prod(variable.shape) + 8192 for variable in variables)


def _arrays(file: h5py.File) -> list[str]:
    names: list[str] = []
    file.visit(names.append)
    return sorted(name for name in names if isinstance(file[name], h5py.Dataset))


def _checksum(file: h5py.File) -> int:
    checksum = 0
    for name in _arrays(file):
        checksum = zlib.crc32(np.ascontiguousarray(file[name][()]).data, checksum)
    return checksum


def _halve(path: Path) -> None:
    with h5py.File(path) as file:
        arrays = {name: file[name][()] for name in _arrays(file)}
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            is_kernel = array.dtype == np.float32 and array.ndim > 1
            file[name] = array.astype(np.float16) if is_kernel else array
