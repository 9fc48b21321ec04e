"""One entry of a scene folder's camera file."""

import dataclasses
import unicodedata
from pathlib import Path

import numpy as np

from data_pipelines import images
from data_pipelines.cameras import Cameras
from run_harness import files
from run_harness.errors import UserError


@dataclasses.dataclass(frozen=True)
class PosedPicture:
    """A picture's file and camera, before the picture is opened.

    Attributes:
        file: Relative to the scene folder.
        camera: One camera.
        mask: The file of its object ids.
        named_by: The camera file, and the place in it.
        focal_unit: What the intrinsics are measured in: "width" (and pixels are square), "pixels",
            or "sides" as in `Cameras`. Only the picture's size turns the first two into the last.
    """

    file: str
    camera: Cameras
    mask: str | None
    named_by: str
    focal_unit: str = "width"

    def camera_for(self, height: int, width: int) -> Cameras:
        """The camera, given the picture's size."""
        factors = {
            "width": [1, width / height, 1, 1],
            "pixels": [1 / width, 1 / height] * 2,
            "sides": [1] * 4,
        }[self.focal_unit]
        intrinsics = self.camera.intrinsics * factors
        intrinsics[np.isnan(intrinsics)] = 0.5  # No principal point was given.
        return Cameras(self.camera.pose, intrinsics)

    def camera_for_square(self, height: int, width: int) -> Cameras:
        """The camera of the picture's central square."""
        return self.camera_for(height, width).cropped(*images.central_square(height, width))

    def locate(self, folder: Path, name: str) -> Path:
        """Finds a named picture, which may lack its ending or differ in letter case."""
        path = files.inside(folder, name, self.named_by)
        if path.is_file():
            return path
        near = [each for ending in images.SUFFIXES if (each := Path(f"{path}{ending}")).is_file()]
        if not near and path.parent.is_dir():  # Listing the folder for every view would be slow.
            near = files.children(path.parent, images.SUFFIXES)
        found = [each for each in near if _fold(path.name) in (_fold(each.name), _fold(each.stem))]
        if len(found) == 1:
            return found[0]
        problem = f"could be {' or '.join(each.name for each in found)}" if found else "is missing"
        raise UserError(f"{self.named_by} names {path}, which {problem}. Correct that entry.")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
