"""Known shapes, and ways to compare what a mesh file gives with them."""

import numpy as np

from data_pipelines.formats import meshes

# A U-shaped prism with outward faces: two concave octagons and eight quads.
_OUTLINE = [(0, 0), (9, 0), (9, 7), (7, 7), (7, 2), (2, 2), (2, 7), (0, 7)]
VERTICES = np.array([(x, y, z) for z in (0, 3) for x, y in _OUTLINE], float)
POLYGONS = [
    [0, 7, 6, 5, 4, 3, 2, 1],
    *([i, (i + 1) % 8, (i + 1) % 8 + 8, i + 8] for i in range(8)),
    list(range(8, 16)),
]
AREA, VOLUME = 2 * 38 + 42 * 3, 38 * 3


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return meshes.read(folder / name)


def corners(parts):
    """[triangles, 3, 3]."""
    return np.concatenate([part.vertices[part.faces] for part in parts])


def normals(parts):
    """Each triangle's, as long as its area."""
    a, b, c = corners(parts).swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2


def volume(parts):
    return np.linalg.det(corners(parts)).sum() / 6


def assert_is_prism(parts):
    np.testing.assert_allclose(np.linalg.norm(normals(parts), axis=1).sum(), AREA)
    np.testing.assert_allclose(volume(parts), VOLUME)
    np.testing.assert_allclose(
        np.unique(corners(parts).reshape(-1, 3), axis=0), sorted(VERTICES.tolist())
    )


def colors(parts):
    """[triangles, 3, 3] as each corner is seen, with textures repeating."""
    found = []
    for part in parts:
        color = np.broadcast_to(part.color, (len(part.faces), 3, 3))
        if part.texture is not None:
            height, width, _ = part.texture.shape
            u, v = np.moveaxis(part.uv[part.faces], -1, 0)
            rows, columns = (-v % 1 * height).astype(int), (u % 1 * width).astype(int)
            color = color * part.texture[rows, columns] / 255
        found.append(color)
    return np.concatenate(found)


def words(*numbers):
    return " ".join(f"{number:g}" for number in numbers)


RED, GREEN, BLUE, WHITE, GREY = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0.7, 0.7, 0.7)
# A texture with red at its top left, and blue at its bottom left.
QUARTERS = np.uint8([[RED, GREEN], [BLUE, WHITE]]) * 255
