"""One entry of a scene folder's camera file: what the reader of every format returns."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from data_pipelines.cameras.distortions import PINHOLE, Distortion
from data_pipelines.cameras.lenses import Lens
from data_pipelines.formats.camera_files.picture_files import Finder
from data_pipelines.scenes.scene import MAX_VIEWS
from run_harness.errors import require

IN_PIXELS, IN_SIDES = ("pixels",) * 4, ("width", "height") * 2


class Calibration(NamedTuple):
    """A lens as a camera file states it. Only the picture's size turns it into a `Lens`.

    Attributes:
        intrinsics: fx, fy, cx and cy. A principal point that is not given is NaN.
        units: What each of the four is measured in: "pixels", or the picture's "width" or "height".
        distortion: How it differs from a pinhole.
        size: The height and width that the file gives the picture.
        depth_scale: The unit of depth, if the file gives one.
        must_be_centred: Whether a principal point far from the middle is taken for a mistake.
    """

    intrinsics: np.ndarray
    units: tuple[str, ...]
    distortion: Distortion = PINHOLE
    size: tuple[float, float] | None = None
    depth_scale: float | None = None
    must_be_centred: bool = False

    def lens(self, height: int, width: int, reduction: int = 1) -> Lens:
        """For a picture of this size, which was scaled down by `reduction` after calibration."""
        pixels = {"width": width, "height": height, "pixels": 1 / reduction}
        intrinsics = self.intrinsics * [pixels[unit] for unit in self.units]
        intrinsics = np.where(np.isnan(intrinsics), [width / 2, height / 2] * 2, intrinsics)
        return Lens(height, width, tuple(intrinsics.tolist()), self.distortion)


@dataclasses.dataclass(frozen=True)
class PosedPicture:
    """A picture's files and camera, before the picture is opened.

    Attributes:
        file: Relative to the scene folder, as are the other files.
        pose: [3, 4], as in `Cameras`.
        calibration: Of its lens.
        named_by: The camera file, and the place in it.
        mask: The file of its object ids.
        reduction: How many times smaller the file is than the picture that the camera describes.
        upright: Whether the camera describes the picture as EXIF turns it, or the stored pixels.
        object_masks: In place of `mask`, each object's id and the file of its visible pixels.
        depth: The file of its depths along the optical axis.
        depth_scale: Turns that file's values into the unit of the pose.
        usable: The file that is 0 where the picture should be ignored.
        ignored: The file that is not 0 there.
        confidence: The file that is 0 where the depth is unreliable.
    """

    file: str
    pose: np.ndarray
    calibration: Calibration
    named_by: str
    mask: str | None = None
    reduction: int = 1
    upright: bool = False
    object_masks: tuple[tuple[int, str], ...] = ()
    depth: str | None = None
    depth_scale: float = 1.0
    usable: str | None = None
    ignored: str | None = None
    confidence: str | None = None

    def locate(self, folder: Path, name: str) -> Path:
        """Finds a named picture, which may lack its ending or differ in letter case."""
        return folder / Finder(folder).require(name, self.named_by)


def from_opencv(rotation: ArrayLike, position: ArrayLike) -> np.ndarray:
    """The pose of a camera that looks along its +z with y down, from camera-to-world values."""
    return np.column_stack([np.multiply(rotation, [1, -1, -1]), position])


def is_rotation(matrix: np.ndarray) -> bool:
    """Allows for numbers that were printed with few digits."""
    return np.allclose(matrix.T @ matrix, np.eye(3), atol=0.02) and np.linalg.det(matrix) > 0


def require_few(count: int, path: Path) -> None:
    """Refuses a camera file that lists too many pictures."""
    require(count <= MAX_VIEWS, f"{path} lists more than {MAX_VIEWS:,} pictures. Keep fewer.")
