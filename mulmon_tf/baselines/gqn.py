"""The Generative Query Network (Eslami et al., 2018), which predicts views but finds no objects."""

import warnings
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mulmon_tf.baselines import gqn_head_start
from mulmon_tf.baselines.gqn_networks import SHRINK, Draw, Drawn, Tower, Wrap, joined, repeat
from mulmon_tf.model_configs import GQNConfig
from mulmon_tf.parts.likelihoods import log_density
from mulmon_tf.scene_model import SceneModel, annealed, variance
from run_harness.errors import require
from run_harness.training.trainable import Tensors

_CERTAIN = -100.0


@keras.saving.register_keras_serializable("mulmon_tf")
class GQN(SceneModel):
    """Its belief is one slot: the sum of the views' representations, with no spread.

    Its latents belong to a query and not to the scene. `render` takes each at its prior's mean,
    and `uncertainty` samples them.
    """

    config: GQNConfig

    def __init__(self, config: GQNConfig, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(config, precision, **kwargs)
        side, rest = divmod(config.image_size, SHRINK)
        require(not rest, f"GQN needs an --image_size that is a multiple of {SHRINK}.")
        self._map = (side, side, 2 * config.gqn_channels)
        self._noise = (config.num_steps, side, side, config.latent_size)
        with self.precision_scope():
            self.tower = Tower(2 * config.gqn_channels)
            self.draw = Draw(config.gqn_channels, config.latent_size)
        image = tf.zeros([1, config.image_size, config.image_size, 3])
        viewpoint = tf.zeros([1, config.viewpoint_size])
        with warnings.catch_warnings(action="ignore"):
            noise = tf.zeros([1, 1, *self._noise[1:]])
            self._query(self._represent(image, viewpoint), viewpoint, noise, image)
        self.built = True

    def _represent(self, image: tf.Tensor, viewpoint: tf.Tensor) -> tf.Tensor:
        maps = tf.cast(self.tower(image, viewpoint), tf.float32)
        return tf.reshape(maps, [-1, 1, maps.shape[1:].num_elements()])

    def _query(
        self,
        scene: tf.Tensor,
        viewpoint: tf.Tensor,
        noise: tf.Tensor,
        target: Any = None,
        wrap: Wrap | None = None,
    ) -> Drawn:
        context = joined(tf.reshape(scene, [-1, *self._map]), viewpoint)
        return self.draw(context, noise, target, wrap=wrap)

    def initial_belief(
        self, batch_size: int | tf.Tensor, num_slots: int | None = None
    ) -> tf.Tensor:
        nothing = tf.zeros([batch_size, 1, tf.TensorShape(self._map).num_elements()])
        return tf.concat([nothing, nothing + _CERTAIN], -1)

    @tf.function(autograph=False)
    def observe(
        self,
        belief: tf.Tensor,
        image: tf.Tensor,
        viewpoint: tf.Tensor,
        noise: tf.Tensor,
        information_gain: float | tf.Tensor | None = None,
    ) -> tf.Tensor:
        view = self._represent(image, viewpoint)
        return belief + tf.concat([view, tf.zeros_like(view)], -1)

    @tf.function(autograph=False)
    def render(self, latents: tf.Tensor, viewpoint: tf.Tensor) -> dict[str, tf.Tensor]:
        image = self._query(latents, viewpoint, tf.zeros([1, *self._noise])).image
        whole = tf.ones_like(image[..., :1])
        return {
            "image": image,
            "segmentation": tf.zeros_like(image[..., 0], tf.int32),
            "masks": whole[:, None, ..., 0],
            "components": tf.concat([image, whole], -1)[:, None],
        }

    @tf.function(autograph=False)
    def uncertainty(self, belief: tf.Tensor, viewpoint: tf.Tensor, seed: Any) -> tf.Tensor:
        def picture(noise: tf.Tensor) -> tf.Tensor:
            return self._query(tf.split(belief, 2, -1)[0], viewpoint, noise).image

        return tf.reduce_sum(variance(picture, [1, *self._noise], seed), -1)

    def start_afresh(self, color: np.ndarray, viewpoints: np.ndarray) -> None:
        if self.config.head_start:
            gqn_head_start.apply(self.tower, self.draw, color, viewpoints)

    def noise_shapes(self, shapes: Mapping[str, tf.TensorShape]) -> dict[str, list[int]]:
        return {"latents": list(self._noise)}

    def pixel_stddev(self, step: tf.Tensor | int) -> tf.Tensor:
        """σ falls in a straight line from `gqn_first_stddev` to `pixel_stddev`."""
        config = self.config
        return annealed(config.gqn_first_stddev, config.pixel_stddev, config.gqn_anneal_steps, step)

    def loss_terms(
        self, batch: Tensors, noise: Tensors, training: bool = True
    ) -> dict[str, tf.Tensor]:
        """The negative ELBO of each scene's last view, given its first `num_observed`."""
        images, viewpoints = batch["images"], batch["viewpoints"]
        count = max(images.shape[1] - 1, 1)
        is_seen = tf.cast(tf.range(count) < batch["num_observed"][0], tf.float32)
        wrap = self.recomputed if self.config.recompute else None
        scene = self._sum_views(images[:, :count], viewpoints[:, :count], is_seen, wrap)
        drawn = self._query(scene, viewpoints[:, -1], noise["latents"], images[:, -1], wrap)
        stddev = self.pixel_stddev(batch["step"][0])
        pixels = log_density(images[:, -1], drawn.image, stddev)
        nll = -tf.reduce_mean(tf.reduce_sum(pixels, [1, 2, 3]))
        divergence = tf.reduce_mean(drawn.divergence)
        return {"loss": nll + divergence, "loss/query": nll, "loss/kl": divergence}

    def _sum_views(
        self, images: tf.Tensor, viewpoints: tf.Tensor, weights: tf.Tensor, wrap: Wrap | None
    ) -> tf.Tensor:
        """Represents all views at once or, to `wrap` the work on each, one at a time."""
        count, size = images.shape[1], tf.TensorShape(self._map).num_elements()
        if wrap is None:
            flat = (tf.reshape(each, [-1, *each.shape[2:]]) for each in (images, viewpoints))
            views = tf.reshape(self._represent(*flat), [-1, count, size])
            return tf.reduce_sum(views * weights[:, None], 1)
        represent = wrap(lambda *view: [self._represent(*view)[:, 0]])

        def add_view(view: tf.Tensor, so_far: list[tf.Tensor]) -> list[tf.Tensor]:
            (representation,) = represent(
                *(tf.gather(each, view, axis=1) for each in (images, viewpoints))
            )
            return [so_far[0] + tf.gather(weights, view) * representation]

        return repeat(add_view, count, [tf.tile(tf.zeros_like(viewpoints[:, 0, :1]), [1, size])])[0]
