"""Draws a fine closed mesh in a few milliseconds, for turntables and for tests of visibility."""

import numpy as np

from data_pipelines.cameras import Cameras
from data_pipelines.compiled import kernel
from data_pipelines.geometry.mesh import Part

_LAMPS = np.array([[-0.45, 0.7, 0.55], [0.7, -0.1, 0.7]])  # As right, up and back from the camera.


def depths(part: Part, camera: Cameras, size: int) -> np.ndarray:
    """The depth of the nearest face at each of size² pixels, or infinity."""
    places = camera.project(part.vertices) * [size, size, 1]
    return draw(places, part.faces, np.zeros((len(places), 0)), size, size)[0]


def picture(
    part: Part, normals: np.ndarray, colors: np.ndarray, camera: Cameras, size: int, relief: float
) -> np.ndarray:
    """Returns uint8 RGB on white, from each vertex's normal and colour.

    With a `relief` of 1 the lamps alone light the mesh, and with 0 it shows its bare colours.
    """
    lit = 0.3 + np.maximum(normals @ (camera.pose[:, :3] @ _LAMPS.T), 0) @ [0.6, 0.25]
    shaded = colors * (1 + relief * (lit[:, None] - 1))
    places = camera.project(part.vertices) * [size, size, 1]
    return draw(places, part.faces, np.clip(shaded, 0, 1), size, size)[1]


@kernel(error_model="numpy", fastmath={"contract", "arcp"}, nogil=True)
def draw(
    places: np.ndarray, faces: np.ndarray, colors: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns depths and uint8 channels, from each vertex's x, y and depth, and values in 0..1.

    The faces are so small that interpolating in the picture's plane is exact enough.
    """
    nearest = np.full((height, width), np.inf, np.float32)
    pixels = np.full((height, width, colors.shape[1]), 255, np.uint8)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, bx, cx = places[a, 0] - 0.5, places[b, 0] - 0.5, places[c, 0] - 0.5
        ay, by, cy = places[a, 1] - 0.5, places[b, 1] - 0.5, places[c, 1] - 0.5
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area >= 0 or min(places[a, 2], places[b, 2], places[c, 2]) <= 0:  # It faces away.
            continue
        top, bottom = max(np.ceil(min(ay, by, cy)), 0), min(max(ay, by, cy) + 1, height)
        left, right = max(np.ceil(min(ax, bx, cx)), 0), min(max(ax, bx, cx) + 1, width)
        for y in range(int(top), int(bottom)):
            for x in range(int(left), int(right)):
                u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area
                v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area
                w = 1 - u - v
                depth = u * places[a, 2] + v * places[b, 2] + w * places[c, 2]
                if min(u, v, w) >= -1e-9 and depth < nearest[y, x]:
                    nearest[y, x] = depth
                    for k in range(colors.shape[1]):
                        color = u * colors[a, k] + v * colors[b, k] + w * colors[c, k]
                        pixels[y, x, k] = 255 * color + 0.4
    return nearest, pixels
