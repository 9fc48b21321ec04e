"""What a reconstruction gives."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from data_pipelines.assets import collision, texturing
from data_pipelines.assets.atlas import Texture
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry import meshing, surfaces
from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part
from voxel_ige.photo.masks import Cutout
from voxel_ige.photo.postprocessing import Solid

if TYPE_CHECKING:
    import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Workings:
    """The shape before it was turned, scaled and moved as asked: all in the frame of `camera`.

    Attributes:
        solid: The finished mesh.
        steps: The model's initial estimate, and its logits after each inner step.
        camera: The first picture's, once framed.
        up: The direction that is up.
        photos: What the texture is baked from.
    """

    solid: Solid
    steps: Sequence[Field]
    camera: Cameras
    up: np.ndarray
    photos: Sequence[texturing.Photo]


@dataclasses.dataclass(frozen=True)
class Reconstruction:
    """A shape in the cube [-0.5, 0.5]³, or from posed photos, in their cameras' frame.

    Attributes:
        picture: What the model saw (first): uint8 [128, 128, 3].
        camera: That picture's. For a single photo it is in the frame with z up.
        estimates: Its frustum logits: the initial estimate, and those after each inner step.
        occupancy: Probabilities [x, y, z] in `cube`, with the asked axis up, and not mended.
        cube: The middle of that grid, and then its side.
        solid: See `mesh`, `colors` and `notes`.
        angles: A single photo's elevation and field of view, in degrees, as they were used.
        cutouts: Each photo's object and mask.
        workings: For pictures of the result.
    """

    picture: np.ndarray
    camera: Cameras
    estimates: list["tf.Tensor"]
    occupancy: np.ndarray
    cube: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)
    solid: Solid | None = None
    angles: tuple[float, float] | None = None
    cutouts: Sequence[Cutout] = ()
    workings: Workings | None = None

    @property
    def grid(self) -> np.ndarray:
        return self.occupancy > 0.5

    @property
    def mesh(self) -> Part:
        """One smooth, closed piece, with `vertices` and `faces`."""
        if self.solid is None:
            return surfaces.extract(self.occupancy)
        return self.solid.part.painted(self.colors[self.solid.part.faces])

    @property
    def colors(self) -> np.ndarray:
        """sRGB in 0..1, for each of the mesh's vertices."""
        return self.solid.colors if self.solid else np.full((len(self.mesh.vertices), 3), 0.7)

    @functools.cached_property
    def texture(self) -> Texture | None:
        """The `image` that is baked from the photos, and the `uv` of each face's corners."""
        if self.workings is None or not len(self.workings.solid.part.faces):
            return None
        solid, photos = self.workings.solid, self.workings.photos
        photos = photos[:: len(photos) // (texturing.MOST_PHOTOS + 1) + 1]
        return texturing.bake(solid.part, solid.colors, photos, self.workings.up)

    @functools.cached_property
    def convex_pieces(self) -> list[Part]:
        """Convex solids that follow the mesh into its hollows, for collisions."""
        return collision.decomposed(self.mesh)

    @property
    def hull(self) -> Part:
        """One convex solid round the mesh."""
        return meshing.collision_hull(self.mesh)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to make the mesh whole, and what could not be."""
        return self.solid.notes if self.solid else ()
