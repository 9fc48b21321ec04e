"""A TUM RGB-D sequence: timed pictures, a trajectory, and intrinsics."""

import itertools
import re
from pathlib import Path

import numpy as np

from data_pipelines.cameras import distortions
from data_pipelines.formats.camera_files import (
    calibration,
    calibration_files,
    picture_files,
    values,
)
from data_pipelines.formats.camera_files.posed_picture import (
    Calibration,
    PosedPicture,
    from_opencv,
    require_few,
)
from run_harness.errors import UserError, require
from run_harness.storage import files

NAME = "tum"
METRES_PER_UNIT = 1.0

_TRAJECTORY = re.compile(r"(.*(ground_?truth|traj|poses).*\.txt|.*\.(tum|freiburg))", re.I)
_SAME_TIME = 0.02  # Seconds, as in the benchmark's own tools.
_LONGEST_GAP = 0.15  # Between two poses, for one to be interpolated.
_DEPTH_SCALE = 1 / 5000
# The benchmark's three cameras: fx, fy, cx, cy, and OpenCV's five coefficients.
_FREIBURG = {
    "1": (517.3, 516.5, 318.6, 255.3, 0.2624, -0.9531, -0.0054, 0.0026, 1.1633),
    "2": (520.9, 521.0, 325.1, 249.7, 0.2312, -0.7849, -0.0033, -0.0001, 0.9172),
    "3": (535.4, 539.2, 320.1, 247.6, 0, 0, 0, 0, 0),
}


def find(folder: Path) -> list[Path]:
    """Lists the trajectories that have pictures beside them, the ground truth first."""
    trajectories = [path for path in files.children(folder) if _TRAJECTORY.fullmatch(path.name)]
    if not trajectories or not ((folder / "rgb.txt").is_file() or _picture_folder(folder)):
        return []
    return sorted(trajectories, key=lambda path: "truth" not in path.name.lower())


def read(path: Path) -> list[PosedPicture]:
    """Gives each picture the pose at its time, and leaves out those that have none."""
    folder = path.parent
    timed = _timed(folder, "rgb.txt", _picture_folder(folder))
    require(timed, f"{path} has no times for its pictures. Add rgb.txt, with lines of TIME FILE.")
    require_few(len(timed), path)
    poses, lens = _poses(path, np.array([time for time, _, _ in timed])), _calibration(folder)
    depths = _timed(folder, "depth.txt", folder / "depth")
    depth_times = np.array([time for time, _, _ in depths])
    depth_scale = lens.depth_scale or _DEPTH_SCALE
    pictures = []
    for (time, name, where), pose in zip(timed, poses, strict=True):
        if pose is None:
            continue
        gaps = np.abs(depth_times - time)
        depth = depths[gaps.argmin()][1] if (gaps <= _SAME_TIME).any() else None
        pictures.append(PosedPicture(name, pose, lens, where, depth=depth, depth_scale=depth_scale))
    require(
        pictures,
        f"{path} has no pose within {_SAME_TIME} s of any picture; the first is at {timed[0][0]}. "
        "Give both their times in seconds, by one clock.",
    )
    return pictures


def _picture_folder(folder: Path) -> Path | None:
    return next(filter(Path.is_dir, map(folder.joinpath, picture_files.PICTURE_FOLDERS)), None)


def _timed(folder: Path, listing: str, pictures: Path | None) -> list[tuple[float, str, str]]:
    """Each picture's time, name and place, from a list or else from names that are times."""
    if not (folder / listing).is_file():
        listed = picture_files.pictures_in(pictures) if pictures and pictures.is_dir() else []
        return [
            (float(path.stem), path.relative_to(folder).as_posix(), str(path))
            for path in listed
            if re.fullmatch(r"\d+(\.\d+)?", path.stem)
        ]
    timed = []
    for where, line in values.lines(folder / listing):
        if line:
            time, *name = re.split(r"[\s,]+", line, maxsplit=1)
            require(name, f"{where} must be a time and a file.")
            timed.append((values.number(time, "the time", where), name[0], where))
    return timed


def _poses(path: Path, times: np.ndarray) -> list[np.ndarray | None]:
    from scipy.spatial.transform import Rotation

    rows = []
    for where, line in values.lines(path):
        if cells := line.partition("#")[0].replace(",", " ").split():
            row = values.numbers(cells, "TIME TX TY TZ QX QY QZ QW", where, 8)
            is_unit = abs(np.linalg.norm(row[4:]) - 1) < 0.02
            require(is_unit, f"{where}: the last four numbers are not a unit quaternion.")
            rows.append(row)
    require(rows, f"{path} has no poses.")
    table = np.array(rows)
    known, first = np.unique(table[:, 0], return_index=True)
    positions, rotations = table[first, 1:4], Rotation.from_quat(table[first, 4:])
    after = np.searchsorted(known, times).clip(0, len(known) - 1)
    before = (after - 1).clip(0)
    gap = known[after] - known[before]
    share = ((times - known[before]) / np.maximum(gap, 1e-9)).clip(0, 1)[:, None]
    between = (gap <= _LONGEST_GAP) & (known[before] <= times) & (times <= known[after])
    near = np.minimum(abs(times - known[before]), abs(times - known[after])) <= _SAME_TIME
    share = np.where(between[:, None], share, share.round())
    turn = (rotations[before].inv() * rotations[after]).as_rotvec()
    rotation = (rotations[before] * Rotation.from_rotvec(share * turn)).as_matrix()
    position = (1 - share) * positions[before] + share * positions[after]
    return [
        from_opencv(rotation[n], position[n]) if has_pose else None
        for n, has_pose in enumerate(between | near)
    ]


def _calibration(folder: Path) -> Calibration:
    if calibrations := calibration_files.find(folder):
        return calibration_files.read(calibrations)
    names = [folder.absolute().name]
    if (folder / "rgb.txt").is_file():  # Its comments name the recording.
        with (folder / "rgb.txt").open(encoding="utf-8-sig") as file:
            names += itertools.islice(file, 3)
    if named := re.search(r"freiburg([123])", " ".join(names)):
        camera = _FREIBURG[named[1]]
        lens = distortions.rational([*camera[4:], 0, 0, 0])
        return calibration.of(camera[:4], folder, lens, (480, 640))
    raise UserError(
        f"{folder} has a trajectory but no intrinsics. Add a calibration.txt with fx fy cx cy."
    )
