"""Checkpoints: Keras weights files that also hold how far training has come."""

import dataclasses
import logging
import math
import re
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from run_harness.errors import UserError, first_line, is_out_of_memory, reading, require
from run_harness.storage import files

if TYPE_CHECKING:
    import keras

_LOG = logging.getLogger(__name__)
_NAME = re.compile(r"step-(\d+)\.weights\.h5")
_KEPT = 2


class Damaged(UserError):
    """A checkpoint is not as it was written."""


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
    with files.atomic_file(path) as partial:
        # HDF5 can crash the process when a write fails, so a plain write tries the room first.
        partial.write_bytes(bytes(_most_bytes(model)))
        model.save_weights(partial)
        if half:
            _halve(partial)
        with h5py.File(partial, "r+") as file:
            file.attrs.update(dataclasses.asdict(progress), checksum=_checksum(file))
    for old in find(folder)[:-_KEPT]:
        old.unlink()


def load(path: Path, model: "keras.Model") -> Progress:
    """Reads a checkpoint into a built model, and into its optimizer if it has one."""
    with reading(path, "a checkpoint of this model"):
        progress = _verify(path)
        model.load_weights(path)
    return progress


def load_newest(folder: Path, model: "keras.Model") -> Progress:
    """Loads the newest checkpoint that is whole, and warns of any newer one."""
    faults: list[Damaged] = []
    for path in reversed(find(folder)):
        try:
            progress = load(path, model)
        except Damaged as fault:
            faults.append(fault)
        else:
            for each in faults:
                _LOG.warning("%s Step %d stands in for it.", each, progress.step)
            return progress
    require(faults, f"{folder.parent} has no checkpoint yet. Train it first.")
    raise Damaged(
        f"{faults[0]} No older checkpoint is whole. Replace it with an intact copy, or train "
        "anew in another --run."
    )


def set_aside_damaged(folder: Path) -> None:
    """Renames the newest checkpoints while they are damaged, or they would outlast whole ones."""
    for path in reversed(find(folder)):
        try:
            _verify(path)
            return
        except Damaged:
            path.replace(path.with_name(f"{path.name}.damaged"))


def _verify(path: Path) -> Progress:
    try:
        with h5py.File(path) as file:
            if file.attrs["checksum"] != _checksum(file):
                raise ValueError("its checksum is wrong")
            return Progress(**{name: file.attrs[name].item() for name in vars(Progress())})
    except Exception as error:  # HDF5 fails with any type, and gives the system's errors a number.
        if getattr(error, "errno", None) or is_out_of_memory(error):
            raise
        raise Damaged(f"{path} is damaged ({first_line(error)}).") from error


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
            if is_kernel and array.size > 4096:
                file.create_dataset(name, None, np.float16, array, compression="gzip", shuffle=True)
            else:
                file[name] = array.astype(np.float16) if is_kernel else array
