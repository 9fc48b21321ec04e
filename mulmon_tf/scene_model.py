"""What MulMON and its baselines all offer, and so all that the commands may use."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import tensorflow as tf

from mulmon_tf.model_configs import ModelConfig
from mulmon_tf.parts import beliefs
from run_harness.errors import require
from run_harness.storage.origin import Origin
from run_harness.training.trainable import Tensors, TrainableModel

UNCERTAINTY_SAMPLES = 20


class SceneModel(TrainableModel):
    """Folds views of a scene into a belief, one at a time, and draws the scene from that.

    Pictures are [..., height, width, 3] floats in 0..1. A belief is [batch, slots, 2 z_dims]:
    the means of the slots' latents, then their log-variances. `posterior` gives its distribution.

    A training batch has `images` [batch, views, ...], `viewpoints` [batch, views, v_dims] and
    `num_observed` [batch], whose first entry counts for all. The other views are the queries.
    """

    config_class = ModelConfig
    config: ModelConfig

    def __init__(self, config: ModelConfig, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(config, precision, **kwargs)
        require(
            config.image_size and config.viewpoint_size,
            "A model's config needs its image_size and viewpoint_size.",
        )
        record = config.record
        self.title = record.title
        self.finds_objects, self.relates_views = record.finds_objects, record.relates_views
        self.origin = Origin(self.title, config.variant)

    def at_size(self, image_size: int) -> Self:
        """Returns a model with the same weights, which observes and draws at another size."""
        config = self.config
        require(
            config.record.selects_pixels or image_size == config.image_size,
            f"The {config.variant} variant works only at its {config.image_size} pixels. Leave out "
            "--image_size.",
        )
        resized = dataclasses.replace(config, image_size=image_size)
        return self.with_config(resized, precision=self.precision)

    def with_config(self, config: ModelConfig, **options: Any) -> Self:
        """Returns a model with the same weights and origin, for a config that they still fit."""
        model = type(self)(config, **options)
        model.set_weights(self.get_weights())
        model.origin = self.origin
        return model

    def initial_belief(
        self, batch_size: int | tf.Tensor, num_slots: int | None = None
    ) -> tf.Tensor:
        """The belief before any view."""
        raise NotImplementedError

    def observe(
        self,
        belief: tf.Tensor,
        image: tf.Tensor,
        viewpoint: tf.Tensor,
        noise: tf.Tensor,
        information_gain: float | tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Folds one view of each scene into the belief, given `view_noise`."""
        raise NotImplementedError

    def smooth(
        self,
        belief: tf.Tensor,
        images: tf.Tensor,
        viewpoints: tf.Tensor,
        seed: Any,
        num_steps: int | None = None,
        information_gain: float | tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Like `observe_all`, but revisits the views, as `mulmon_tf.smoothing` describes."""
        raise NotImplementedError

    def posterior(self, belief: tf.Tensor) -> Any:
        """A belief as a TFP distribution, in which each slot's latent is one event."""
        return beliefs.posterior(belief)

    def render(self, latents: tf.Tensor, viewpoint: tf.Tensor) -> dict[str, tf.Tensor]:
        """Decodes [batch, slots, z_dims] latents.

        Returns:
            `image`; `segmentation` [batch, height, width], the slot of each pixel; `masks`
            [batch, slots, height, width]; and `components` [batch, slots, height, width, 4], each
            slot's colour and silhouette as if nothing hid it.
        """
        raise NotImplementedError

    def uncertainty(self, belief: tf.Tensor, viewpoint: tf.Tensor, seed: Any) -> tf.Tensor:
        """The picture's variance over samples, summed over channels: [batch, height, width]."""
        raise NotImplementedError

    def imagine(self, noise: tf.Tensor) -> tf.Tensor:
        """The latents of random scenes, from [scenes, slots, z_dims] noise, if it finds objects."""
        raise NotImplementedError

    def start_afresh(self, color: np.ndarray, viewpoints: np.ndarray) -> None:
        """Adapts random weights to the data's median colour, and to [n, v_dims] viewpoints."""

    def prepare_for(self, color: np.ndarray, viewpoint: np.ndarray) -> None:
        """Before training, takes note of the data's median colour, and of one of its viewpoints."""

    def view_noise(
        self, belief: tf.Tensor, seed: Any, view: Any, num_steps: int | None = None
    ) -> tf.Tensor:
        """The noise for a scene's view number `view` at inference: the same in any batch."""
        shape = [1, num_steps or self.config.num_steps, belief.shape[1], self.config.latent_size]
        return tf.random.stateless_normal(shape, [seed, view])

    def observe_all(
        self, belief: tf.Tensor, images: tf.Tensor, viewpoints: tf.Tensor, seed: Any, seen: Any = 0
    ) -> tf.Tensor:
        """Observes [batch, views, ...] in turn, after `seen` earlier views."""

        def add_view(view: tf.Tensor, prior: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            noise = self.view_noise(prior, seed, seen + view)
            posterior = self.observe(prior, images[:, view], viewpoints[:, view], noise)
            return view + 1, tf.ensure_shape(posterior, prior.shape)

        count = tf.shape(images)[1]
        return tf.while_loop(lambda view, _: view < count, add_view, (0, belief))[1]

    def targets_and_predictions(self, batch: Tensors, terms: Tensors) -> tuple[Any, Any]:
        """Each scene's last picture, and its prediction from the first `num_observed` views."""
        pictures, viewpoints, count = batch["images"], batch["viewpoints"], batch["num_observed"][0]
        observed = slice(count) if self.relates_views else slice(-1, None)
        belief = self.call({"images": pictures[:, observed], "viewpoints": viewpoints[:, observed]})
        return pictures[:, -1], self.render(tf.split(belief, 2, -1)[0], viewpoints[:, -1])["image"]

    def call(self, inputs: Tensors) -> tf.Tensor:
        """Returns the belief after all of `images` and `viewpoints`."""
        prior = self.initial_belief(tf.shape(inputs["images"])[0])
        return self.observe_all(prior, inputs["images"], inputs["viewpoints"], seed=0)


def annealed(first: float, last: float, steps: int, step: tf.Tensor | int) -> tf.Tensor:
    """Goes in a straight line from `first` to `last`, and stays there."""
    return last + tf.maximum(1 - tf.cast(step, tf.float32) / steps, 0) * (first - last)


def variance(draw: Callable[[tf.Tensor], tf.Tensor], shape: list[int], seed: Any) -> tf.Tensor:
    """The unbiased variance of what `draw` makes of standard-normal noise of a shape."""
    noise = tf.random.stateless_normal([UNCERTAINTY_SAMPLES, *shape], [seed, -1])
    samples = tf.map_fn(draw, noise, parallel_iterations=1)
    return tf.math.reduce_variance(samples, 0) * UNCERTAINTY_SAMPLES / (UNCERTAINTY_SAMPLES - 1)
