"""Triangle meshes with their colours. A shape is a sequence of parts."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation


@dataclasses.dataclass(frozen=True)
class Part:
    """Triangles with one material.

    Attributes:
        vertices: Their positions.
        faces: Indices of vertices.
        color: sRGB in 0..1, for the whole part [3] or for each corner [faces, 3, 3]. The path
            tracer alone takes it as a linear reflectance.
        uv: [vertices, 2] places in the texture, with v up.
        texture: uint8 RGB, which multiplies the colour.
    """

    vertices: Float[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]
    color: np.ndarray = dataclasses.field(default_factory=lambda: np.full(3, 0.7))
    uv: np.ndarray | None = None
    texture: np.ndarray | None = None

    @property
    def volume(self) -> float:
        """Of a closed mesh."""
        return float(np.linalg.det(self.vertices[self.faces] - self.vertices.mean(0)).sum() / 6)

    def moved(self, offset: ArrayLike) -> Self:
        return dataclasses.replace(self, vertices=self.vertices + np.asarray(offset))

    def mapped(self, matrix: np.ndarray) -> Self:
        """Applies a 3×3 matrix. Faces keep pointing outwards if it mirrors."""
        faces = self.faces[:, ::-1] if np.linalg.det(matrix) < 0 else self.faces
        color = self.color[:, ::-1] if faces is not self.faces and self.color.ndim > 1 else None
        mapped = dataclasses.replace(self, vertices=self.vertices @ matrix.T, faces=faces)
        return mapped if color is None else mapped.painted(color)

    def scaled(self, factors: ArrayLike) -> Self:
        return self.mapped(np.eye(3) * np.asarray(factors))

    def turned(self, axis: str, degrees: float, about: ArrayLike = (0, 0, 0)) -> Self:
        """Turns the part round the axis "x", "y" or "z" through a point."""
        matrix = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
        return self.moved(-np.asarray(about)).mapped(matrix).moved(about)

    def painted(self, color: ArrayLike) -> Self:
        return dataclasses.replace(self, color=np.asarray(color))


def join(parts: Sequence[Part]) -> Part:
    """Returns the geometry of several parts as one, without their colours."""
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    faces = [part.faces + start for part, start in zip(parts, starts[:-1], strict=True)]
    return Part(np.concatenate([part.vertices for part in parts]), np.concatenate(faces))


def bounds(parts: Sequence[Part]) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the bounding box. Vertices that no face uses do not count."""
    used = np.concatenate([part.vertices[np.unique(part.faces)] for part in parts])
    return used.min(0), used.max(0)


def normalized(parts: Sequence[Part]) -> list[Part]:
    """Centres a shape's bounding box, and scales its diagonal to 1."""
    low, high = bounds(parts)
    middle, scale = (low + high) / 2, 1 / np.linalg.norm(high - low)
    return [dataclasses.replace(part, vertices=(part.vertices - middle) * scale) for part in parts]
