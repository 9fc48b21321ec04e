"""The latents of the `quick` variant, in which a slot has a place in space.

Slot 0 is the background. Every other slot's latent starts with its position, size, presence and
colour, and the rest is a free code. Lengths are in units of `UNIT` scene radii.
"""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from data_pipelines.geometry.graphics import perspective
from mulmon_tf.parts import beliefs
from mulmon_tf.parts.sprites.running_gaussian import RunningGaussian
from mulmon_tf.parts.stacks import Perceptron

POSITION, SIZE, PRESENCE, COLOR = slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 8)
APPEARANCE = slice(5, None)
BACKGROUND = slice(0, 4)  # All that the background's latent may say: too little to draw an object.

UNIT = 0.4
WINDOW = 2.1  # Half the side of the square that holds an object, in its radii.
COLOR_SCALE = 0.2
_TYPICAL_RADIUS = 0.45
_ABSENT = -4.0
_TAMING = 0.7  # Of the spread of an imagined size and shape.


def radius(latents: tf.Tensor) -> tf.Tensor:
    """[..., 1]."""
    return _TYPICAL_RADIUS * tf.exp(tf.tanh(latents[..., SIZE] / 4))


def presence(latents: tf.Tensor) -> tf.Tensor:
    """[..., 1] in 0..1."""
    return tf.sigmoid(2 * latents[..., PRESENCE])


def crowding(latents: tf.Tensor) -> tf.Tensor:
    """[batch, objects, 2] in 0..1: how far each is inside an earlier object, and a later one."""
    position, size = latents[..., POSITION], radius(latents)
    gap = tf.reduce_sum(tf.square(position[:, :, None] - position[:, None]), -1)
    reach = tf.square(size + tf.linalg.matrix_transpose(size))
    overlap = tf.exp(-2 * gap / reach) * tf.linalg.matrix_transpose(presence(latents))
    earlier = np.tri(latents.shape[1], k=-1, dtype=np.float32)
    sides = [tf.reduce_max(overlap * side, -1) for side in (earlier, earlier.T)]
    return tf.stop_gradient(tf.stack(sides, -1))


class Window(NamedTuple):
    """Where objects are in a picture: [batch, objects, ...], in fractions of its side.

    Attributes:
        centre: x and y.
        extent: Half the window's width and height.
        depth: Of the object's centre.
        direction: The unit vector from the camera to the object.
    """

    centre: tf.Tensor
    extent: tf.Tensor
    depth: tf.Tensor
    direction: tf.Tensor


class CameraTensors(NamedTuple):
    """A batch of cameras, in latent units. The columns of `axes` are right, down and forward."""

    axes: tf.Tensor
    origin: tf.Tensor
    focal: tf.Tensor
    principal: tf.Tensor

    def window(self, latents: tf.Tensor) -> Window:
        offset = latents[..., POSITION] - self.origin
        local = offset @ self.axes
        depth = tf.maximum(local[..., 2:], 0.5)
        in_front = tf.concat([local[..., :2], depth], -1)
        centre = perspective.project(in_front, self.focal, self.principal)
        centre += 100 * tf.cast(local[..., 2:] < 0, centre.dtype)  # Behind the camera: far aside.
        extent = WINDOW * self.focal * radius(latents) / depth
        return Window(centre, extent, depth, tf.math.l2_normalize(offset, -1))

    def rays(self, points: tf.Tensor) -> tf.Tensor:
        """The world directions, of depth 1, through [batch, points, 2] places in the picture."""
        local = perspective.ray(tf.cast(points, self.focal.dtype), self.focal, self.principal)
        return tf.matmul(local, self.axes, transpose_b=True)

    def features(self) -> tf.Tensor:
        """[batch, 1, 10], for a network."""
        directions = [self.axes[:, None, :, 0], self.axes[:, None, :, 2]]
        return tf.concat([self.origin / 4, *directions, self.focal[..., :1] - 1], -1)


class ViewpointDecoder(keras.layers.Layer):
    """Turns viewpoint vectors into a `CameraTensors`."""

    def __init__(self) -> None:
        super().__init__(dtype="float32")


class KnownLens(ViewpointDecoder):
    """For viewpoints that are whole cameras, as `Cameras.vectors` gives them."""

    def __init__(self, scene_radius: float) -> None:
        super().__init__()
        self._unit = UNIT * scene_radius

    def call(self, viewpoint: tf.Tensor) -> CameraTensors:
        pose, intrinsics = tf.reshape(viewpoint[:, :12], [-1, 3, 4]), viewpoint[:, None, 12:]
        axes, origin = pose[..., :3] * [1.0, -1.0, -1.0], pose[:, None, :, 3] / self._unit
        return CameraTensors(axes, origin, intrinsics[..., :2], intrinsics[..., 2:])


class LearnedLens(ViewpointDecoder):
    """For bare viewpoint vectors: learns where a camera that looks at the scene must be.

    It starts as one camera for all views, and turns it as the objects' motion demands.
    """

    def __init__(self) -> None:
        super().__init__()
        self.linear = Perceptron([8], output_scale=0.1, dtype="float32")
        self.network = Perceptron([64, 8], "gelu", output_scale=0.1, dtype="float32")

    def call(self, viewpoint: tf.Tensor) -> CameraTensors:
        values = self.linear(viewpoint) + self.network(viewpoint)
        forward = tf.math.l2_normalize(values[:, :3] + [0.0, 0.3, -0.1], -1)
        down = 0.1 * values[:, 3:6] + [0.0, 0.0, -1.0]
        right = tf.math.l2_normalize(tf.linalg.cross(down, forward), -1)
        axes = tf.stack([right, tf.linalg.cross(forward, right), forward], -1)
        focal, distance = tf.split(tf.exp(0.1 * values[:, None, 6:]), 2, -1)
        focal = tf.tile(1.1 * focal, [1, 1, 2])
        return CameraTensors(
            axes, -5.5 * distance * forward[:, None], focal, 0.5 * tf.ones_like(focal)
        )


class PlacedPrior(keras.layers.Layer):
    """λ⁰: a learned Gaussian over objects, all of them absent, and one over backgrounds."""

    def __init__(self, latent_size: int) -> None:
        super().__init__(dtype="float32")
        start = np.zeros((2, 2, latent_size), np.float32)
        start[1, :, 2] = 0.3, -3.0  # Objects start out near a level a little above the origin.
        self.belief = self.add_weight((2, 2 * latent_size), start.reshape(2, -1))
        self._is_presence = np.arange(2 * latent_size) == PRESENCE.start
        self._is_spread = np.roll(self._is_presence, latent_size)
        self.backgrounds, self.objects = RunningGaussian(latent_size), RunningGaussian(latent_size)

    def idle(self) -> tf.Tensor:
        """The belief of a slot that has no object: [2 z_dims]."""
        return tf.where(self._is_presence, _ABSENT, tf.where(self._is_spread, 0.0, self.belief[1]))

    def initial(self, num_slots: int) -> tf.Tensor:
        """The belief before any view: [slots, 2 z_dims]."""
        return tf.stack([self.belief[0], *[self.idle()] * (num_slots - 1)])

    def record(self, belief: tf.Tensor) -> None:
        """Counts the background and the sure objects of each scene that training has learned."""
        background, objects = tf.split(tf.split(belief, 2, -1)[0], [1, -1], 1)
        self.backgrounds.count(background, tf.ones_like(background[..., :1]))
        self.objects.count(objects, tf.nn.relu(20 * presence(objects) - 19))

    def imagine(self, noise: tf.Tensor) -> tf.Tensor:
        """The latents of random scenes, from [scenes, slots, z_dims] noise.

        λ⁰ is only where inference starts, and its samples are no objects, so these are like those
        that training found. They stand at the usual height, and none touches another.
        """
        spread = np.full(noise.shape[-1], _TAMING, np.float32)
        spread[POSITION], spread[PRESENCE], spread[COLOR] = (1, 1, 0), 0, 1
        scenes = self.objects.draw(spread * noise.numpy())
        scenes[:, 0] = self.backgrounds.draw(_TAMING * noise.numpy()[:, 0])
        for objects in scenes[:, 1:]:
            sizes = radius(objects).numpy()
            gaps = np.linalg.norm(objects[:, None, POSITION] - objects[:, POSITION], axis=-1)
            for slot, touches in enumerate(gaps < sizes + sizes.T):
                is_free = (objects[:slot, PRESENCE][touches[:slot]] < 0).all()
                objects[slot, PRESENCE] = -_ABSENT if is_free else _ABSENT
        return tf.constant(scenes)

    def divergence(self, belief: tf.Tensor, prior: tf.Tensor, latents: tf.Tensor) -> Any:
        """The KL divergence, damped where it is huge: there a slot has taken a new object."""
        is_idle = tf.concat([prior[:, :1, PRESENCE] > np.inf, prior[:, 1:, PRESENCE] < 0], 1)
        exact = beliefs.exact_divergence(belief, tf.where(is_idle, self.idle(), prior), latents)
        return 100 * tf.math.log1p(exact / 100)
