"""Bakes a texture from posed photos, by two-band blending (Baumberg, BMVC 2002).

The low frequencies are a robust mean of all photos, which hides seams and rejects highlights. The
high frequencies come from the best photo alone, so that print stays sharp on an inexact mesh.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import images
from data_pipelines.assets import atlas
from data_pipelines.assets.atlas import Texture
from data_pipelines.cameras.lenses import Lens
from data_pipelines.geometry import coloring, mesh, meshing
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.rasterizer import rasterize

LARGEST_CROP = 1536
MOST_PHOTOS = 40  # More would cost time and memory, and add little.
_GUIDE_SIDE = 256  # Of the pictures that hold visibility and the low frequencies.
_TEXELS_PER_PIXEL = 1.5
_BAND = 0.005  # The deviation of the low-pass filter, in diagonals of the object's picture.
_FEATHER = 0.02  # In the same unit: a photo's weight fades over this distance to an outline.
_DEPTH_SLACK = 0.02  # In diagonals of the mesh.
_OUTLIER = 20.0  # The scale, in grey levels, of the Cauchy weight of a photo that disagrees.
_SELECTIVITY = 12  # The power of the weights for the high frequencies.
_GRAZING = 0.25  # Below this cosine, a surface fades into the colours that fill unseen parts.


class Photo(NamedTuple):
    """uint8 pixels and their camera. With an alpha channel, only what is opaque is used."""

    pixels: np.ndarray
    lens: Lens
    pose: np.ndarray

    def project(self, points: np.ndarray) -> np.ndarray:
        """Each point's place in pixels, and its depth, which is negative if it is out of sight."""
        local = (points - self.pose[:, 3]) @ self.pose[:, :3]
        places = self.lens.project(local)
        return np.c_[np.nan_to_num(places), np.where(np.isnan(places).any(1), -1, -local[:, 2])]

    def cropped(self, part: Part) -> "Photo | None":
        """A copy of the region that shows a mesh, if there is one."""
        places, size = self.project(part.vertices), np.array([self.lens.width, self.lens.height])
        places = places[places[:, 2] > 0, :2]
        low = np.maximum(np.floor(places.min(0, initial=1e9)) - 2, 0).astype(int)
        high = np.minimum(np.ceil(places.max(0, initial=0)) + 2, size).astype(int)
        if (high - low).min() < 4:
            return None
        box = tuple(np.r_[low / size, high / size].tolist())
        width, height = (high - low).tolist()
        lens = self.lens.resized(height, width, box).shrunk(LARGEST_CROP)
        region = Image.fromarray(self.pixels[low[1] : high[1], low[0] : high[0]])
        return Photo(np.array(region.resize((lens.width, lens.height))), lens, self.pose)


def bake(
    part: Part,
    colors: np.ndarray,
    photos: Sequence[Photo],
    up: np.ndarray,
    occluders: Sequence[Part] = (),
) -> Texture:
    """Returns the texture of a closed mesh.

    Args:
        part: The mesh.
        colors: sRGB in 0..1 for each vertex. They are used only if no photo shows the mesh.
        photos: At any size, and in the mesh's frame.
        up: The direction that is up. An unseen part takes colours from its own height.
        occluders: Other meshes that may hide it.
    """
    photos = [crop for each in photos if (crop := each.cropped(part))]
    densities = np.array([_pixels_per_unit(each, part) for each in photos])
    uv, texels = atlas.unwrap(part, _TEXELS_PER_PIXEL * np.median(densities) if photos else 0)
    image = np.zeros((*texels.nearest.shape, 4), np.uint8)
    if photos:
        whole = mesh.join([part, *occluders])
        guides = [_guide(each, part, whole) for each in photos]
        places = np.stack([each.project(part.vertices) for each in photos], 1)
        places[..., :2] /= [[each.lens.width, each.lens.height] for each in photos]
        cosines = _cosines(part, photos)
        slack = _DEPTH_SLACK * float(np.linalg.norm(np.ptp(part.vertices, axis=0)))
        image = _blend(
            texels.nearest,
            texels.places.reshape(-1, 3, 3),
            np.ascontiguousarray(part.faces, np.int64),
            np.dstack([places, cosines]).astype(np.float32),
            numba.typed.List([np.ascontiguousarray(each.pixels[..., :3]) for each in photos]),
            numba.typed.List(guides),
            _exposure_gains(guides, places, cosines, slack),
            densities / densities.max(),
            slack,
        )
    if image[..., 3].any():
        # The centres of faces sample what was baked; the vertices receive the filling.
        columns, rows = texels.places.reshape(-1, 3, 3).mean(1)[:, :2].astype(int).T
        baked = image[rows.clip(max=len(image) - 1), columns.clip(max=image.shape[1] - 1)] / 255
        points = np.r_[part.vertices, part.vertices[part.faces].mean(1)]
        baked = np.r_[np.zeros((len(part.vertices), 4)), baked]
        colors = coloring.spread(points, baked[:, :3], baked[:, 3] ** 2 + 1e-9, up)
    filling = images.to_bytes(texels.interpolate(colors[part.faces]))
    return Texture(uv, atlas.padded(images.flatten(image, filling), texels.mask))


def _pixels_per_unit(photo: Photo, part: Part) -> float:
    distance = np.linalg.norm(part.vertices.mean(0) - photo.pose[:, 3])
    return float(max(photo.lens.intrinsics[:2]) / distance)


def _cosines(part: Part, photos: Sequence[Photo]) -> np.ndarray:
    """[vertex, photo]. The normals are smoothed, so that one photo is best over a wide area."""
    normals, means = meshing.vertex_normals(part), meshing.neighbour_means(part)
    for _ in range(min(len(part.vertices) // 500, 20)):
        normals = means @ normals
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    to_eyes = np.array([each.pose[:, 3] for each in photos]) - part.vertices[:, None]
    return np.einsum("nvc,nc->nv", to_eyes, normals) / np.linalg.norm(to_eyes, axis=-1)


def _guide(photo: Photo, part: Part, whole: Part) -> np.ndarray:
    """A small picture of five channels: the low-pass colour, a weight, and the mesh's depth."""
    lens = photo.lens.shrunk(_GUIDE_SIDE)
    size, diagonal = (lens.width, lens.height), np.hypot(lens.width, lens.height)
    small = np.asarray(Image.fromarray(photo.pixels).resize(size, Image.Resampling.BOX))
    places = photo._replace(lens=lens).project(whole.vertices)
    seen = rasterize(places, whole.faces, lens.height, lens.width, cull=True)
    shows = seen.mask & (seen.nearest < len(part.faces)) & (small[..., 3:] > 200).all(-1)
    margins = ndimage.distance_transform_edt(np.pad(shows, 1))[1:-1, 1:-1]
    weights = np.clip((margins - 1) / max(_FEATHER * diagonal, 1), 0, 1)
    # A normalised convolution keeps the background out of the low frequencies.
    layers = np.dstack([small[..., :3], np.ones_like(weights)]) * (weights + 1e-6)[..., None]
    low = ndimage.gaussian_filter(layers.astype(np.float32), _BAND * diagonal, axes=(0, 1))
    depths = ndimage.maximum_filter(np.where(shows, seen.depths, 0), 2)
    return np.dstack([low[..., :3] / low[..., 3:], weights, depths]).astype(np.float32)


def _exposure_gains(
    guides: Sequence[np.ndarray], places: np.ndarray, cosines: np.ndarray, slack: float
) -> np.ndarray:
    """[photo, 3] factors that make the photos agree at the vertices: a median polish of logs."""
    step = max(len(places) // 1500, 1)
    places, cosines = places[::step], cosines[::step]
    logs = np.ma.masked_all((*cosines.shape, 3))
    for view, guide in enumerate(guides):
        columns, rows = (places[:, view, :2].clip(0, 0.9999) * guide.shape[1::-1]).astype(int).T
        *color, weight, depth = guide[rows, columns].T
        is_seen = (weight > 0.5) & (cosines[:, view] > 0.3) & (places[:, view, 2] < depth + slack)
        logs[is_seen, view] = np.log(np.transpose(color)[is_seen] + 8)
    offsets = np.zeros((len(guides), 3))
    logs = logs[logs[..., 0].count(1) > 1]
    for _ in range(4 if len(logs) else 0):
        surface = np.ma.median(logs - offsets, 1, keepdims=True)
        offsets = np.ma.median(logs - surface, 0).filled(0)
    return np.exp(np.median(offsets, 0) - offsets)


@numba.njit(cache=True, inline="always", error_model="numpy")
def _bilinear(picture: np.ndarray, x: float, y: float, out: np.ndarray) -> None:
    """Samples every channel, at a place in fractions of the picture's sides."""
    height, width, channels = picture.shape
    x, y = (
        min(max(x * width - 0.5, 0), width - 1.001),
        min(max(y * height - 0.5, 0), height - 1.001),
    )
    column, row = int(x), int(y)
    across, down = x - column, y - row
    for k in range(channels):
        top = (1 - across) * picture[row, column, k] + across * picture[row, column + 1, k]
        low = (1 - across) * picture[row + 1, column, k] + across * picture[row + 1, column + 1, k]
        out[k] = (1 - down) * top + down * low


@numba.njit(cache=True, inline="always", error_model="numpy")
def _barycentric(corners: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """Of a point in a triangle, or of one on its edge if the point is outside."""
    ax, bx, cx = corners[0, 0] - x, corners[1, 0] - x, corners[2, 0] - x
    ay, by, cy = corners[0, 1] - y, corners[1, 1] - y, corners[2, 1] - y
    u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    sign = 1.0 if u + v + w > 0 else -1.0
    u, v, w = max(sign * u, 1e-12), max(sign * v, 1e-12), max(sign * w, 1e-12)
    return u / (u + v + w), v / (u + v + w), w / (u + v + w)


@numba.njit(cache=True, error_model="numpy", nogil=True, fastmath=True)
def _blend(
    nearest: np.ndarray,
    corners: np.ndarray,
    faces: np.ndarray,
    projected: np.ndarray,
    pictures: Sequence[np.ndarray],
    guides: Sequence[np.ndarray],
    gains: np.ndarray,
    resolutions: np.ndarray,
    slack: float,
) -> np.ndarray:
    """Returns the texels as RGBA, whose alpha says how well the photos show each.

    `projected` is [vertex, photo, 4]: x and y in fractions of the photo, depth, and cosine.
    """
    image, count = np.zeros((*nearest.shape, 4), np.uint8), len(gains)
    views, places, lows = np.empty(count, np.int64), np.empty((count, 2)), np.empty((count, 3))
    weights, greys, sample, color = np.empty(count), np.empty(count), np.empty(5), np.empty(3)
    for row, column in np.ndindex(nearest.shape):
        face = nearest[row, column]
        if face < 0:
            continue
        u, v, w = _barycentric(corners[face], column + 0.5, row + 0.5)
        a, b, c = projected[faces[face, 0]], projected[faces[face, 1]], projected[faces[face, 2]]
        seen, total, confidence = 0, 0.0, 0.0
        for view in range(count):
            cosine = u * a[view, 3] + v * b[view, 3] + w * c[view, 3]
            if cosine <= 0.02 or min(a[view, 2], b[view, 2], c[view, 2]) <= 0:
                continue
            ua, vb, wc = u * a[view, 2], v * b[view, 2], w * c[view, 2]
            depth = ua + vb + wc
            x = (ua * a[view, 0] + vb * b[view, 0] + wc * c[view, 0]) / depth
            y = (ua * a[view, 1] + vb * b[view, 1] + wc * c[view, 1]) / depth
            _bilinear(guides[view], x, y, sample)
            if sample[3] < 1e-3 or depth > sample[4] + slack:
                continue
            views[seen], places[seen, 0], places[seen, 1] = view, x, y
            for k in range(3):
                lows[seen, k] = gains[view, k] * sample[k]
            greys[seen] = lows[seen, 0] + lows[seen, 1] + lows[seen, 2]
            weights[seen] = sample[3] * (cosine * resolutions[view]) ** 2
            total += weights[seen]
            confidence = max(confidence, min(2 * sample[3], 1) * min(cosine / _GRAZING, 1))
            seen += 1
        if not seen:
            continue

        # Reweighted means converge on the colour that most photos agree on. A highlight only adds
        # light, so brighter photos lose weight sooner than darker ones.
        grey = 0.0
        for n in range(seen):
            grey += weights[n] * greys[n] / total
        for last in (False, False, True):
            mean = total = 0.0
            for n in range(seen):
                excess = (greys[n] - grey) / (3 * _OUTLIER)
                weight = weights[n] / (1 + excess**2 * (1 if excess > 0 else 0.3))
                mean, total = mean + weight * greys[n], total + weight
                if last:
                    weights[n] = weight
            grey = mean / total

        best, sharp_total = weights[:seen].max(), 0.0
        for n in range(seen):
            sharp_total += (weights[n] / best) ** _SELECTIVITY
        color[:] = 0.5
        for n in range(seen):
            share = (weights[n] / best) ** _SELECTIVITY / sharp_total
            for k in range(3):
                color[k] += weights[n] / total * lows[n, k]
            if share > 0.01:
                _bilinear(pictures[views[n]], places[n, 0], places[n, 1], sample)
                for k in range(3):
                    color[k] += share * (gains[views[n], k] * sample[k] - lows[n, k])
        for k in range(3):
            image[row, column, k] = min(max(color[k], 0), 255)
        image[row, column, 3] = 255 * confidence
    return image
