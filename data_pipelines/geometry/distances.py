"""How near one surface is to another."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import spatial

from data_pipelines.geometry import mesh
from data_pipelines.geometry.graphics import chamfer_distance, fscore
from data_pipelines.geometry.mesh import Part

POINTS = 40_000
TOLERANCE = 0.02


class SurfaceScore(NamedTuple):
    """The F-score, and the Chamfer distance: the mean of the two mean distances, not squared."""

    f_score: float
    chamfer: float


def sample_points(part: Part, count: int, random: np.random.Generator) -> np.ndarray:
    """Points that are spread evenly over the surface."""
    corners = part.vertices[part.faces]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    chosen = corners[np.sort(random.choice(len(areas), count, p=areas / areas.sum()))]
    return np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), count), chosen)


def compare(
    predicted: Part, true: Part, tolerance: float = TOLERANCE, count: int = POINTS
) -> SurfaceScore:
    """Scores two surfaces where they are. F counts the points within `tolerance` of the other."""
    random = np.random.default_rng(0)
    ours, theirs = (sample_points(part, count, random) for part in (predicted, true))
    there, back = _nearest_distances(ours, theirs), _nearest_distances(theirs, ours)
    f_score = fscore.evaluate(
        tf.cast(back <= tolerance, tf.float64),
        tf.cast(there <= tolerance, tf.float64),
        precision_function=lambda _, is_near: tf.reduce_mean(is_near),
        recall_function=lambda is_near, _: tf.reduce_mean(is_near),
    )
    return SurfaceScore(float(f_score), float(tf.reduce_mean(there + back)) / 2)


def _nearest_distances(points: np.ndarray, target: np.ndarray) -> tf.Tensor:
    """From each point to the nearest of another set.

    `chamfer_distance` compares all pairs in a block, and adds the squares in both directions. A
    k-d tree cuts each block down to one point and its nearest neighbour.
    """
    tree = spatial.KDTree(target, 32, compact_nodes=False, balanced_tree=False)
    nearest = target[tree.query(points)[1]]
    return tf.sqrt(chamfer_distance.evaluate(points[:, None], nearest[:, None]) / 2)


def compare_shapes(predicted: Part, true: Part, count: int = POINTS) -> SurfaceScore:
    """Scores two shapes, each with its box centred and scaled to a diagonal of 1, but not turned.

    An empty shape scores 0, at the distance 0.5: that of the box's corner from its centre.
    """
    if not len(predicted.faces) or not len(true.faces):
        return SurfaceScore(0.0, 0.5)
    return compare(mesh.normalized([predicted])[0], mesh.normalized([true])[0], count=count)
