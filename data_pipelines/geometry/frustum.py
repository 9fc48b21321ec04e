"""Frustum grids, indexed [row, column, depth], whose first two axes follow a picture's.

Depth runs in even planar slices through the sphere of radius 0.5 round the origin. A camera here
is a tensor of the 16 numbers of `Cameras.vectors`.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from jaxtyping import Bool, Float, Int

from data_pipelines.geometry.graphics import perspective, trilinear

_CELLS_AT_ONCE = 2**18


def _unpack(camera: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    """The axes (right, down, forward) as columns, position, focal lengths and principal point."""
    pose = tf.reshape(camera[:12], [3, 4])
    return pose[:, :3] * [1.0, -1.0, -1.0], pose[:, 3], camera[12:14], camera[14:]


def _near(camera: tf.Tensor) -> tf.Tensor:
    axes, position, _, _ = _unpack(camera)
    return -tf.tensordot(position, axes[:, 2], 1) - 0.5


def _centres(resolution: int) -> np.ndarray:
    return (np.arange(resolution, dtype=np.float32) + 0.5) / resolution


def _in_slabs(
    compute: Callable[[tf.Tensor], tf.Tensor], rows: tf.Tensor, dtype: tf.DType
) -> tf.Tensor:
    """Computes a cubic grid a few rows at a time, since a cell's coordinates outweigh its value."""
    size = rows.shape[0]
    step = max(
        n for n in range(1, size + 1) if size % n == 0 and (n == 1 or n * size**2 <= _CELLS_AT_ONCE)
    )
    if step == size:
        return compute(rows)
    slabs = tf.reshape(rows, [size // step, step, *rows.shape[1:]])
    grid = tf.map_fn(compute, slabs, fn_output_signature=dtype, parallel_iterations=2)
    return tf.reshape(grid, [size] * 3)


def volume_weights(camera: tf.Tensor, resolution: int) -> tf.Tensor:
    """The volume of a cell in each depth slice, b³ - a³, scaled to a mean of 1."""
    planes = tf.maximum(_near(camera) + tf.linspace(0.0, 1.0, resolution + 1), 0)
    volumes = planes[1:] ** 3 - planes[:-1] ** 3
    return volumes / tf.reduce_mean(volumes)


def from_world(
    grid: Bool[tf.Tensor, "x y z"], camera: Float[tf.Tensor, "16"]
) -> Bool[tf.Tensor, "row column depth"]:
    """Gives each frustum cell the boolean world voxel at its centre. Outside is empty."""
    size = grid.shape[0]
    axes, position, focal, principal = _unpack(camera)
    pixels = np.stack(np.meshgrid(_centres(size), _centres(size)), -1).reshape(-1, 2)
    local = perspective.ray(pixels, focal, principal)
    rays = tf.reshape(tf.reduce_sum(local[:, None] * axes, -1), [size, size, 3])
    depths = _near(camera) + _centres(size)
    padded = tf.reshape(tf.pad(grid, [[1, 1]] * 3), [-1])

    def sample(some_rays: tf.Tensor) -> tf.Tensor:
        index = 0
        for axis in range(3):
            place = (position[axis] + 0.5 + some_rays[..., axis, None] * depths) * size + 1
            index = index * (size + 2) + tf.cast(tf.clip_by_value(place, 0, size + 1), tf.int32)
        return tf.gather(padded, index)

    return _in_slabs(sample, rays, tf.bool)


def to_world(
    values: Float[tf.Tensor, "row column depth"],
    camera: Float[tf.Tensor, "16"],
    resolution: int,
    outside: float = 0.0,
    centre: tf.Tensor | float = 0.0,
    side: tf.Tensor | float = 1.0,
) -> Float[tf.Tensor, "x y z"]:
    """Interpolates a frustum grid trilinearly at the centres of a world grid.

    The grid fills the cube of this `centre` and `side`.
    """
    axes, position, focal, principal = _unpack(camera)
    line = _centres(resolution) - 0.5

    def sample(some_x: tf.Tensor) -> tf.Tensor:
        points = tf.stack(tf.meshgrid(some_x, line, line, indexing="ij"), -1)
        local = (side * tf.reshape(points, [-1, 3]) + (centre - position)) @ axes
        depth = local[:, 2:]
        in_front = tf.concat([local[:, :2], tf.maximum(depth, 1e-3)], -1)
        pixel = perspective.project(in_front, focal, principal)
        place = tf.concat([pixel[:, ::-1], depth - _near(camera)], -1)
        within = tf.reduce_all((place >= 0) & (place <= 1), -1)
        cells = tf.clip_by_value(place, 0, 1) * values.shape[0] - 0.5
        sampled = trilinear.interpolate(values[..., None], cells)[:, 0]
        return tf.reshape(tf.where(within, sampled, outside), points.shape[:3])

    return _in_slabs(sample, tf.constant(line), tf.float32)


def centres(cells: Int[tf.Tensor, "n 3"], camera: tf.Tensor, size: int) -> Float[tf.Tensor, "n 3"]:
    """The world positions of some cells, given by their row, column and depth."""
    axes, position, focal, principal = _unpack(camera)
    places = (tf.cast(cells, tf.float32) + 0.5) / size
    rays = perspective.ray(places[:, 1::-1], focal, principal)
    return position + tf.matmul(rays * (_near(camera) + places[:, 2:]), axes, transpose_b=True)


def coarsened(logits: tf.Tensor, resolution: int) -> tf.Tensor:
    """Pools [n, n, n] towards a lower resolution. As in voxelizing, any part of a cell fills it."""
    size = logits.shape[0]
    block = max(
        n for n in range(1, size + 1) if n == 1 or (size % n == 0 and n * resolution <= size)
    )
    return tf.reduce_max(tf.reshape(logits, [size // block, block] * 3), [1, 3, 5])


def interpolation(old: int, new: int) -> np.ndarray:
    """The [old, new] matrix that interpolates linearly between evenly spaced cells."""
    places = np.clip(_centres(new) * old - 0.5, 0, old - 1)
    return np.maximum(1 - np.abs(np.arange(old)[:, None] - places), 0).astype(np.float32)


def resize(values: tf.Tensor, resolution: int) -> tf.Tensor:
    """Resamples [batch, n, n, n] trilinearly, one axis at a time, which is far quicker."""
    size = values.shape[-1]
    if size == resolution:
        return values
    for _ in range(3):
        values = tf.tensordot(values, interpolation(size, resolution), [[1], [0]])
    return values
