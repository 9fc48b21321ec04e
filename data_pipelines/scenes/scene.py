"""A scene seen from several viewpoints, and what a source of scenes offers."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float, UInt8

from data_pipelines import images
from data_pipelines.cameras import viewpoints
from data_pipelines.cameras.pinhole import Cameras
from run_harness.errors import UserError, require

MAX_VIEWS = 10_000
MAX_SIZE = 1024

_BY_VIEW = ("images", "cameras", "viewpoints", "masks")

# Given how many views a scene has, says which to read, in order.
ViewPicker = Callable[[int], Sequence[int] | np.ndarray]


@dataclasses.dataclass(frozen=True)
class Scene:
    """Square pictures of one scene, and whatever else is known of it.

    Attributes:
        name: Identifies the scene in messages and tables.
        images: In sRGB.
        cameras: One for each view.
        viewpoints: As the source stores them.
        masks: 0 is the background, and n is `objects[n - 1]`.
        objects: The factors of each object: shape, color, material, size, x, y and rotation.
    """

    name: str
    images: UInt8[np.ndarray, "views size size 3"]
    cameras: Cameras | None = None
    viewpoints: Float[np.ndarray, "views v_dims"] | None = None
    masks: UInt8[np.ndarray, "views size size"] | None = None
    objects: list[dict[str, Any]] | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Puts together the views of one scene that were read apart."""
        whole: dict[str, Any] = {}
        for name in _BY_VIEW:
            if (values := [getattr(part, name) for part in parts])[0] is not None:
                whole[name] = (Cameras.joined if name == "cameras" else np.concatenate)(values)
        return dataclasses.replace(parts[0], **whole)

    def __len__(self) -> int:
        return len(self.images)

    def views(self, indices: Sequence[int] | np.ndarray) -> Self:
        """Returns the scene with only these views."""
        present = {name: value for name in _BY_VIEW if (value := getattr(self, name)) is not None}
        chosen = np.asarray(indices, int)
        return dataclasses.replace(self, **{name: value[chosen] for name, value in present.items()})

    def resized(self, size: int | None) -> Self:
        """Returns the scene with size² pictures and masks; None keeps their size."""
        if size is None or self.images.shape[1:3] == (size, size):
            return self
        masks = self.masks
        if masks is not None:
            masks = np.stack([images.resize(mask, size, labels=True) for mask in masks])
        cameras = self.cameras
        if cameras is not None:
            cameras = cameras.cropped(*images.central_square(*self.images.shape[1:3]))
        pictures = np.stack([images.resize(image, size) for image in self.images])
        return dataclasses.replace(self, images=pictures, masks=masks, cameras=cameras)

    def normalized(self) -> Self:
        """Returns the scene with `Cameras.normalized`."""
        try:
            if self.cameras is None:
                raise ValueError("it has no cameras")
            return dataclasses.replace(self, cameras=self.cameras.normalized(), viewpoints=None)
        except ValueError as error:
            raise UserError(
                f"{self.name} cannot be normalised: {error}. Leave out --normalize."
            ) from None

    def encoded_viewpoints(self, encoding: str) -> np.ndarray:
        """Returns the [views, viewpoint size] vectors of a named encoding."""
        if encoding == "none":
            return np.zeros((len(self), 1), np.float32)
        if encoding in viewpoints.STORED:
            if self.viewpoints is None:
                raise UserError(
                    f"{self.name} has cameras, but the model was trained on bare viewpoint vectors "
                    f"('{encoding}') that cannot be derived from them. Train on data with cameras."
                )
            return self.viewpoints
        if self.cameras is None:
            raise UserError(
                f"{self.name} has no cameras, which the model's '{encoding}' viewpoints are "
                "derived from. Use a model that was trained on this kind of data."
            )
        return viewpoints.encode(self.cameras, encoding)


class SceneSource(abc.ABC):
    """The scenes of one split, read one at a time in any order."""

    #: The name of the stored vectors, where there are no cameras: one of `viewpoints.STORED`.
    stored_encoding = "given"

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        """Reads one scene.

        Args:
            index: Which.
            pick: Chooses the views.
            size: Side of the pictures. Defaults to the source's own.
            pictures_only: Lets the source skip the masks, to save time.
        """

    def __iter__(self) -> Iterator[Scene]:
        return map(self.read, range(len(self)))


def require_size(size: int) -> None:
    """Refuses a picture size past the limit."""
    require(8 <= size <= MAX_SIZE, f"A picture size of {size} is not in 8..{MAX_SIZE}.")
