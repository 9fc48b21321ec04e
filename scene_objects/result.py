"""What an extraction gives, all in the frame and unit of its capture's poses."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import spatial

from data_pipelines.assets.atlas import Texture
from data_pipelines.captures.capture import Capture
from data_pipelines.geometry.mesh import Part
from scene_objects.calibration.support import Similarity


@dataclasses.dataclass(frozen=True)
class SceneObject:
    """One object.

    Attributes:
        name: "object_01" and so on, from the largest.
        mesh: Closed, and in one piece unless distant objects were merged.
        colors: sRGB in 0..1 for each vertex.
        fit: From 0 to 1: the mean IoU of the mesh's silhouettes with its masks.
        seen: The share of its surface that two cameras or more saw. The rest is a guess.
        warnings: Why it may be wrong.
        texture: Its `image`, and the `uv` of each face's corners.
        pieces: Its convex decomposition, once that has been computed for a simulator.
        mass: In kilograms, if the user gave it.
    """

    name: str
    mesh: Part
    colors: np.ndarray
    fit: float
    seen: float
    warnings: tuple[str, ...] = ()
    texture: Texture | None = None
    pieces: Sequence[Part] = ()
    mass: float | None = None

    @property
    def volume(self) -> float:
        return self.mesh.volume

    def box(self, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The [4, 4] pose and the sides of the smallest upright box round it: x longest, z up."""
        across = np.linalg.svd(up[None])[2][1:]
        outline = (self.mesh.vertices - self.mesh.vertices[0]) @ across.T
        outline = outline[spatial.ConvexHull(outline, qhull_options="QJ").vertices]
        edges = np.diff(outline, axis=0, append=outline[:1])
        edges /= np.linalg.norm(edges, axis=1, keepdims=True) + 1e-300
        normals = edges[:, ::-1] * [-1, 1]
        lengths, widths = (np.ptp(outline @ each.T, axis=0) for each in (edges, normals))
        best = np.where(edges.any(1), lengths * widths, np.inf).argmin()
        x = (edges if lengths[best] >= widths[best] else normals)[best]
        x = np.copysign(1, x[0]) * x @ across
        pose = np.eye(4)
        pose[:3, :3] = np.transpose([x, np.cross(up, x), up])
        local = self.mesh.vertices @ pose[:3, :3]
        pose[:3, 3] = pose[:3, :3] @ (local.min(0) + local.max(0)) / 2
        return pose, np.ptp(local, axis=0)


class Scale(NamedTuple):
    """The real size of a result.

    Attributes:
        metres_per_unit: Of the result's frame.
        source: "markers", "unit", "format", "length", or "nominal" if the size is unknown.
        description: The same, as a sentence.
    """

    metres_per_unit: float
    source: str
    description: str


_UNKNOWN = Scale(1.0, "nominal", "The real size is unknown.")


class Comparison(NamedTuple):
    """A photo beside our rendering of it, both uint8; and the PSNR over the objects' pixels."""

    name: str
    is_held_out: bool
    photo: np.ndarray
    rendering: np.ndarray
    psnr: float | None


@dataclasses.dataclass(frozen=True)
class Extraction:
    """The objects of a capture.

    Attributes:
        capture: With the poses that were used, which may have been mended.
        stage: Where the support is, and which way is up.
        objects: A mask's id is a place in this list, plus one.
        comparison: Of one photo.
        fitted_views: The names of those that the meshes were made from.
        camera_error: The median miss between matched rays, in pixels at --side, if we checked them.
        warnings: About the whole capture.
        seconds: What each stage took.
        scale: How long the unit is.
    """

    capture: Capture
    stage: Similarity
    objects: Sequence[SceneObject]
    comparison: Comparison
    fitted_views: Sequence[str]
    camera_error: float | None
    warnings: Sequence[str]
    seconds: Mapping[str, float] = dataclasses.field(default_factory=dict)
    scale: Scale = _UNKNOWN
