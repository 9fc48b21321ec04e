"""Draws printed objects on a table over a floor, with shadows, in milliseconds."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry import mesh, solids
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering import shading

_TABLE_HEIGHT = 0.75


@dataclasses.dataclass(frozen=True)
class Room:
    """All but the objects, in metres. The table's top is at z = 0, round the origin.

    Attributes:
        grain: A square pattern that tiles, with a deviation of 1.
        table: Its colour, and by how much the grain changes that: [2, 3].
        floor: The same for all that lies beyond the table.
        reach: Half the table's side.
        lamps: [lamps, 3] unit vectors towards distant lights.
        strengths: [lamps, 1 or 3].
        ambient: Light from everywhere.
        pools: Where the lamps shine more or less brightly, as [pools, 4]: x and y, the deviation
            of a Gaussian, and the logarithm of the gain at its middle.
    """

    grain: np.ndarray
    table: np.ndarray
    floor: np.ndarray
    reach: float
    lamps: np.ndarray
    strengths: np.ndarray
    ambient: float
    pools: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, 4)))

    def gain(self, points: np.ndarray) -> np.ndarray:
        """What the pools multiply the light by at [..., 3] points."""
        squares = np.square(points[..., None, :2] - self.pools[:, :2]).sum(-1)
        return np.exp(np.exp(-0.5 * squares / self.pools[:, 2] ** 2) @ self.pools[:, 3])


class Tabletop:
    """Things within half a metre of the origin, ready to be seen from any camera.

    Args:
        things: The parts of each.
        room: What is round them.
        paint: Given a thing's number, from 1, and what is seen of it, returns its colours.
        shadow_cells: The side of the grid that casts the shadows.
        glosses: The strength of each thing's highlights. Without them all are matte.
    """

    def __init__(
        self,
        things: Sequence[Sequence[Part]],
        room: Room,
        paint: Callable[[int, shading.GBuffer], np.ndarray],
        shadow_cells: int = 160,
        glosses: Sequence[float] = (),
    ) -> None:
        self._glosses = np.array(glosses)
        self._room, self._paint, self._shadow_cells = room, paint, shadow_cells
        self._renderers = [shading.Renderer(each) for each in things]
        self._parts = [part for each in things for part in each]

    @functools.cached_property
    def _shadows(self) -> np.ndarray:
        whole = mesh.join([solids.box([0] * 3, [1e-3] * 3), *self._parts])
        return voxelize(whole.vertices, whole.faces, self._shadow_cells)

    def layers(self, camera: Cameras, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The number of the thing at each pixel's centre, where 0 is the room; and the depth."""
        ids, depths = np.zeros((size, size), np.uint8), self._empty(camera, size)[0]
        for number, each in enumerate(self._renderers, 1):
            place, _ = _claim(each.g_buffer(camera, size), camera, depths)
            ids[place] = number
        return ids, depths

    def photo(self, camera: Cameras, size: int, lamps: np.ndarray | None = None) -> np.ndarray:
        """The picture, from four samples in each pixel.

        `lamps` replaces the directions of the room's lamps.
        """
        side, room = 2 * size, self._room
        lamps = room.lamps if lamps is None else lamps
        depths, points, colors = self._empty(camera, side)
        ids, normals = np.zeros((side, side), np.uint8), np.zeros_like(points)
        normals[..., 2] = 1
        for number, each in enumerate(self._renderers, 1):
            seen = each.g_buffer(camera, side)
            if seen.mask.any():
                place, is_nearer = _claim(seen, camera, depths)
                ids[place], colors[place] = number, self._paint(number, seen)[is_nearer]
                points[place], normals[place] = seen.points[is_nearer], seen.normals[is_nearer]
        flat = (each.reshape(-1, 3).astype(np.float32) for each in (points, normals))
        reached = shading.irradiance(*flat, self._shadows, lamps.astype(np.float32))
        light = (room.ambient + reached @ room.strengths) * room.gain(points).reshape(-1, 1)
        shaded = colors * light.reshape(side, side, -1) ** 0.6
        if len(self._glosses):
            shown = ids > 0
            highlights = _blinn_phong(normals[shown], camera.position - points[shown], lamps[:3])
            highlights *= reached.reshape(side, side, -1)[shown][:, :3] > 0
            shaded[shown] += (self._glosses[ids[shown] - 1] * highlights.sum(1))[:, None]
        return np.asarray(Image.fromarray(images.to_bytes(shaded)).reduce(2))

    def _empty(self, camera: Cameras, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The room's depths, points and colours."""
        room = self._room
        centres = (np.stack(np.meshgrid(range(side), range(side)), -1) + 0.5) / side - 0.5
        local = np.dstack([centres / camera.intrinsics[:2] * [1, -1], -np.ones((side, side))])
        rays = local @ camera.pose[:, :3].T
        depths = camera.position[2] / np.maximum(-rays[..., 2], 0.02)
        points = camera.position + depths[..., None] * rays
        is_table = np.maximum(np.abs(points[..., 0]), np.abs(points[..., 1])) < room.reach
        depths = np.where(is_table, depths, depths * (1 + _TABLE_HEIGHT / camera.position[2]))
        points = camera.position + depths[..., None] * rays
        places = np.moveaxis(points[..., :2], -1, 0) * np.where(is_table, 500, 60)
        pattern = ndimage.map_coordinates(room.grain, places, order=1, mode="grid-wrap")[..., None]
        color, change = np.stack([room.floor, room.table], 1)[:, is_table.astype(int)]
        return depths, points, np.maximum(color + change * pattern, 0)


def _blinn_phong(normals: np.ndarray, to_eye: np.ndarray, lamps: np.ndarray) -> np.ndarray:
    """[points, lamps]: each lamp's highlight."""
    halfway = (to_eye / np.linalg.norm(to_eye, axis=1, keepdims=True))[:, None] + lamps
    cosines = np.einsum("nc,nlc->nl", normals, halfway) / np.linalg.norm(halfway, axis=2)
    return np.maximum(cosines, 0) ** 60


def _claim(
    seen: shading.GBuffer, camera: Cameras, depths: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Lowers `depths` where a surface is nearer. Returns those pixels, and which of its rows."""
    own = (camera.position - seen.points) @ camera.pose[:, 2]
    is_nearer = own < depths[seen.mask]
    place = tuple(np.argwhere(seen.mask)[is_nearer].T)
    depths[place] = own[is_nearer]
    return place, is_nearer
