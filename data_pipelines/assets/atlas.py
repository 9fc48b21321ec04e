"""A UV atlas for a closed mesh, and the texture that is laid out in it."""

import dataclasses
import functools
import io

import numpy as np
import xatlas
from jaxtyping import Float, UInt8
from PIL import Image
from scipy import ndimage

from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.rasterizer import Fragments, rasterize

_PACKED_SIDE = 512  # Charts are packed at about this size, and the layout is then scaled up.
_LARGEST_SIDE = 2048
_DIAGONAL = 1000  # The mesh is scaled to this, because xatlas skips faces below an absolute area.
_LARGEST_CHART = 0.02  # In squared diagonals. Growing a chart takes quadratic time.


@dataclasses.dataclass(frozen=True)
class Texture:
    """Coordinates belong to the corners of faces, so the mesh itself is not cut along the seams.

    Attributes:
        uv: With v up.
        image: sRGB.
    """

    uv: Float[np.ndarray, "faces 3 2"]
    image: UInt8[np.ndarray, "height width 3"]

    @functools.cached_property
    def jpeg(self) -> bytes:
        """The image, as GLB files and pages embed it."""
        buffer = io.BytesIO()
        Image.fromarray(self.image).save(buffer, "JPEG", quality=95, subsampling=0)
        return buffer.getvalue()

    def split(self, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Duplicates the vertices on seams. Returns each one's original and uv, and the faces."""
        corners = np.c_[faces.ravel(), self.uv.reshape(-1, 2)]
        distinct, indices = np.unique(corners, axis=0, return_inverse=True)
        return distinct[:, 0].astype(int), distinct[:, 1:], indices.reshape(-1, 3)

    def sample(self, uv: Float[np.ndarray, "n 2"]) -> UInt8[np.ndarray, "n 3"]:
        """Bilinear."""
        height, width = self.image.shape[:2]
        indices = [(1 - uv[:, 1]) * height - 0.5, uv[:, 0] * width - 0.5]
        layers = np.moveaxis(self.image, -1, 0)
        channels = [ndimage.map_coordinates(n, indices, order=1, mode="nearest") for n in layers]
        return np.stack(channels, -1)


def unwrap(part: Part, texels_per_unit: float) -> tuple[Float[np.ndarray, "faces 3 2"], Fragments]:
    """Lays a mesh out with xatlas. Returns the coordinates, and the face at each texel."""
    scale = _DIAGONAL / np.linalg.norm(np.ptp(part.vertices, axis=0))
    atlas, charts, packing = xatlas.Atlas(), xatlas.ChartOptions(), xatlas.PackOptions()
    charts.max_chart_area = _LARGEST_CHART * _DIAGONAL**2
    atlas.add_mesh((part.vertices - part.vertices.mean(0)) * scale, part.faces)
    packing.resolution, packing.padding = _PACKED_SIDE, 1
    atlas.generate(charts, packing)
    _, indices, uv = atlas.get_mesh(0)
    packed = np.array([atlas.width, atlas.height])
    zoom = max(texels_per_unit / (scale * atlas.texels_per_unit), 1)
    width, height = np.minimum(np.ceil(zoom * packed / 4) * 4, _LARGEST_SIDE).astype(int).tolist()

    uv = uv[indices].astype(float)
    places = np.dstack([uv[..., 0] * width, (1 - uv[..., 1]) * height, np.ones(indices.shape)])
    corners = np.arange(indices.size).reshape(-1, 3)
    texels = rasterize(places.reshape(-1, 3), corners, height, width)
    # A chart may be too thin to cover the centre of any texel.
    columns, rows = np.minimum(places.mean(1)[:, :2].astype(int), [width - 1, height - 1]).T
    missed = np.flatnonzero(texels.nearest[rows, columns] < 0)
    texels.nearest[rows[missed], columns[missed]] = missed
    return uv, texels


def padded(image: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Gives each texel between the charts the nearest colour, so that filtering shows no seams."""
    nearest = ndimage.distance_transform_edt(~is_used, return_distances=False, return_indices=True)
    return image[tuple(nearest)]
