"""Carries a model's small, square masks back onto the pictures that they came from."""

import dataclasses

import numpy as np
from PIL import Image

from data_pipelines import images
from data_pipelines.cameras.lenses import Lens
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.as_scenes import CaptureScenes
from data_pipelines.scenes.scene import Scene, SceneSource

UNSEEN = 255  # In a mask: outside the square that the model is shown.

_FINEST = 1024  # The longest side at which outlines are traced.


@dataclasses.dataclass(frozen=True)
class Original:
    """A picture as it was before it was cut, resampled and scaled for the model.

    Attributes:
        name: What to call its mask.
        lens: Its size and its lens.
        square: The camera of what the model is shown, in the axes of `lens`.
    """

    name: str
    lens: Lens
    square: Cameras

    def mask(self, masks: np.ndarray) -> np.ndarray:
        """Turns the model's soft [slots, size, size] masks into the uint8 slot of each pixel."""
        lens = self.lens.shrunk(_FINEST)
        side = max(min(lens.height, lens.width), masks.shape[-1])
        slots = np.argmax([_resized(m, side, side, Image.Resampling.BILINEAR) for m in masks], 0)
        centres = np.dstack(np.meshgrid(np.arange(lens.width), np.arange(lens.height))) + 0.5
        with np.errstate(invalid="ignore", divide="ignore"):
            x, y, depth = self.square.project(lens.rays(centres).reshape(-1, 3)).T
        seen = (depth > 0) & (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        labels = np.full(len(seen), UNSEEN, np.uint8)
        labels[seen] = slots[(y[seen] * side).astype(int), (x[seen] * side).astype(int)]
        mask = labels.reshape(lens.height, lens.width)
        return _resized(mask, self.lens.height, self.lens.width, Image.Resampling.NEAREST)


def of_size(count: int, height: int, width: int) -> list[Original]:
    """Nameless pictures, of which the model is shown the central square."""
    lens = Lens(height, width, (width, width, width / 2, height / 2))
    square = lens.camera(np.eye(3, 4)).cropped(*images.central_square(height, width))
    return [Original(f"view_{view:02}", lens, square) for view in range(count)]


def of_source(source: SceneSource, index: int, scene: Scene) -> list[Original]:
    """The pictures of a source's scene, given all its views as they were read at some size."""
    if not isinstance(source, CaptureScenes) or scene.cameras is None:
        height, width = source.read(index, lambda _: [0], pictures_only=True).images.shape[1:3]
        return of_size(len(scene), height, width)
    cameras, originals = scene.cameras, []
    for number, view in enumerate(source.capture(index)):
        turn = np.linalg.solve(view.pose[:, :3], cameras.pose[number, :, :3])
        square = Cameras(np.column_stack([turn, np.zeros(3)]), cameras.intrinsics[number])
        originals.append(Original(view.name, view.lens, square))
    return originals


def _resized(layer: np.ndarray, height: int, width: int, method: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(layer).resize((width, height), method))
