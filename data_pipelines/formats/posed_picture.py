"""One entry of a scene folder's camera file: what the reader of every format returns."""

import dataclasses
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from data_pipelines.cameras import Cameras
from data_pipelines.distortions import PINHOLE, Distortion
from data_pipelines.formats.picture_files import Finder
from data_pipelines.scene import MAX_VIEWS
from run_harness.errors import require

_UNITS = {
    "width": ("width", "width", "width", "height"),
    "sides": ("width", "height") * 2,
    "pixels": ("pixels",) * 4,
}


@dataclasses.dataclass(frozen=True)
class PosedPicture:
    """A picture's files and camera, before the picture is opened.

    Attributes:
        file: Relative to the scene folder, as are the other files.
        camera: One camera, without its distortion.
        mask: The file of its object ids.
        named_by: The camera file, and the place in it.
        focal_unit: What the intrinsics are measured in: "width" (and pixels are square), "pixels",
            or "sides" as in `Cameras`; or for each of the four, "width", "height" or "pixels".
            Only the picture's size turns the others into "sides".
        distortion: Its lens's.
        stated_size: The height and width that the camera file gives the picture.
        reduction: How many times smaller the file is than the picture that the camera describes.
        upright: Whether the camera describes the picture as EXIF turns it, or the stored pixels.
        object_masks: In place of `mask`, each object's id and the file of its visible pixels.
        depth: The file of its depths along the optical axis.
        depth_scale: Turns that file's values into the unit of the pose.
        usable: The file that is 0 where the picture should be ignored.
    """

    file: str
    camera: Cameras
    mask: str | None
    named_by: str
    focal_unit: str | tuple[str, ...] = "width"
    distortion: Distortion = PINHOLE
    stated_size: tuple[float, float] | None = None
    reduction: int = 1
    upright: bool = False
    object_masks: tuple[tuple[int, str], ...] = ()
    depth: str | None = None
    depth_scale: float = 1.0
    usable: str | None = None

    def camera_for(self, height: int, width: int) -> Cameras:
        """The camera, given the picture's size."""
        units = _UNITS[self.focal_unit] if isinstance(self.focal_unit, str) else self.focal_unit
        pixels = {"width": width, "height": height, "pixels": 1 / self.reduction}
        factors = np.divide([pixels[unit] for unit in units], [width, height] * 2)
        intrinsics = self.camera.intrinsics * factors
        intrinsics[np.isnan(intrinsics)] = 0.5  # No principal point was given.
        return Cameras(self.camera.pose, intrinsics)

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
