"""Turns frustum logits into a world grid of probabilities."""

import numpy as np
import tensorflow as tf
from scipy.special import expit

from data_pipelines.geometry import frustum
from data_pipelines.geometry.fields import Field, Frustum


@tf.function(autograph=False)
def occupancy(logits: tf.Tensor, camera: tf.Tensor, resolution: int) -> tf.Tensor:
    """The world grid of probabilities that frustum logits give. Out of view is empty."""
    logits = frustum.coarsened(logits, resolution)
    return tf.sigmoid(frustum.to_world(logits, camera, resolution, outside=-10.0))


def world_grid(logits: tf.Tensor, place: Frustum, resolution: int) -> np.ndarray:
    """Like `occupancy`, for a frustum grid that lies anywhere."""
    cube = Field.empty([-0.5] * 3, [0.5] * 3, 1 / resolution)
    return expit(place.onto(cube, frustum.coarsened(logits, resolution).numpy(), -10.0).values)
