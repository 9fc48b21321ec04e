"""IDR's `cameras.npz`, which NeuS calls `cameras_sphere.npz`: a projection for each picture."""

import re
from pathlib import Path

import numpy as np

from data_pipelines.formats.camera_files import calibration, picture_files
from data_pipelines.formats.camera_files.posed_picture import PosedPicture, from_opencv, require_few
from run_harness.errors import reading, require

NAME = "idr"


def find(folder: Path) -> list[Path]:
    """Lists the files, if there are pictures for them."""
    paths = [folder / name for name in ("cameras.npz", "cameras_sphere.npz")]
    return [path for path in paths if path.is_file() and picture_files.has_pictures(folder)]


def read(path: Path) -> list[PosedPicture]:
    """Reads each `world_mat`, in the world's own unit: `scale_mat` only normalises it."""
    from scipy import linalg

    with reading(path, "IDR's cameras"), np.load(path) as stored:
        count = sum(bool(re.fullmatch(r"world_mat_\d+", key)) for key in stored)
        require(count, f"{path} has no world_mat_0. Name the folder of pictures instead.")
        require_few(count, path)
        matrices = [np.asarray(stored[f"world_mat_{n}"], float) for n in range(count)]
    names = picture_files.in_order(path, count)
    has_masks = (path.parent / "mask").is_dir()
    masks = picture_files.in_order(path, count, ["mask"]) if has_masks else [None] * count
    entries = []
    for number, (name, mask, matrix) in enumerate(zip(names, masks, matrices, strict=True)):
        where = f"{path}, world_mat_{number}"
        is_sound = matrix.shape in ((3, 4), (4, 4)) and np.isfinite(matrix).all()
        require(is_sound and np.linalg.det(matrix[:3, :3]), f"{where} is no projection matrix.")
        projection = matrix[:3] * np.sign(np.linalg.det(matrix[:3, :3]))  # Any multiple will do.
        k, rotation = linalg.rq(projection[:, :3])
        signs = np.sign(np.diag(k))
        k, rotation = k * signs, signs[:, None] * rotation
        pose = from_opencv(rotation.T, -np.linalg.solve(projection[:, :3], projection[:, 3]))
        lens = calibration.from_matrix((k / k[2, 2]).tolist(), "its camera matrix", where)
        entries.append(PosedPicture(name, pose, lens, where, mask=mask))
    return entries
