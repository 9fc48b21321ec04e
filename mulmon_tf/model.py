"""MulMON as a Keras model."""

import dataclasses
import functools
import warnings
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mulmon_tf import inference, smoothing
from mulmon_tf.model_configs import PaperConfig, QuickConfig, SlotConfig
from mulmon_tf.parts.interfaces import Decoded, Evidence, Pixels
from mulmon_tf.scene_model import SceneModel, annealed, variance
from run_harness.registry import resolved
from run_harness.training.trainable import Tensors


@keras.saving.register_keras_serializable("mulmon_tf")
class MulMON(SceneModel):
    """Finds one latent for each object in some views of a scene, and predicts any other view.

    `SceneModel` describes its tensors and methods.
    """

    config: SlotConfig

    def __init__(self, config: SlotConfig, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(config, precision, **kwargs)
        with self.precision_scope():
            self.parts = parts = _parts(config)
        self.prior: Any = parts.prior
        self.decoder: Any = parts.decoder
        self.refiner: Any = parts.refiner
        self._create_weights()

    def _create_weights(self) -> None:
        config = self.config
        image = tf.zeros([1, 3, config.image_size, config.image_size])
        viewpoint, belief = tf.ones([1, config.viewpoint_size]), self.initial_belief(1, 2)
        # One pass forward gives each layer its size.
        with warnings.catch_warnings(action="ignore"):
            decoded = self.decoder(belief[..., : config.latent_size], viewpoint)
            fit = self.parts.likelihood(decoded, image)
            gradients = belief, decoded.colors, decoded.masks  # Only their shapes matter.
            self.refiner(Evidence(image, viewpoint, belief, decoded, fit, *gradients), None)
        self.built = True

    def initial_belief(
        self, batch_size: int | tf.Tensor, num_slots: int | None = None
    ) -> tf.Tensor:
        """λ⁰."""
        belief = self.prior.initial(num_slots or self.config.num_slots)
        return tf.tile(belief[None], [batch_size, 1, 1])

    @tf.function(autograph=False)
    def observe(
        self,
        belief: tf.Tensor,
        image: tf.Tensor,
        viewpoint: tf.Tensor,
        noise: tf.Tensor,
        information_gain: float | tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Folds one view of each scene into the belief, given [batch, L, slots, z_dims] noise."""
        gain = self.config.information_gain if information_gain is None else information_gain
        image = tf.transpose(image, [0, 3, 1, 2])
        return inference.observe(self.parts, belief, image, viewpoint, noise, gain).belief

    def smooth(
        self,
        belief: tf.Tensor,
        images: tf.Tensor,
        viewpoints: tf.Tensor,
        seed: Any,
        num_steps: int | None = None,
        information_gain: float | tf.Tensor | None = None,
    ) -> tf.Tensor:
        gain = self.config.information_gain if information_gain is None else information_gain
        return self._smoother(belief.shape[1], num_steps)(belief, images, viewpoints, seed, gain)

    @functools.cached_property
    def _smoother(self) -> Any:
        return functools.cache(functools.partial(smoothing.compiled, self, self.parts))

    @tf.function(autograph=False)
    def render(
        self, latents: tf.Tensor, viewpoint: tf.Tensor, size: int = 0
    ) -> dict[str, tf.Tensor]:
        """Where the variant `selects_pixels`, this and `uncertainty` draw at any `size`."""
        decoded = self._decode(latents, viewpoint, size)
        components = tf.concat([decoded.colors, tf.sigmoid(decoded.logits)], 2)
        return {
            "image": tf.clip_by_value(tf.transpose(decoded.image(), [0, 2, 3, 1]), 0, 1),
            "segmentation": tf.argmax(decoded.masks[:, :, 0], 1, tf.int32),
            "masks": decoded.masks[:, :, 0],
            "components": tf.clip_by_value(tf.transpose(components, [0, 1, 3, 4, 2]), 0, 1),
        }

    @tf.function(autograph=False)
    def uncertainty(
        self, belief: tf.Tensor, viewpoint: tf.Tensor, seed: Any, size: int = 0
    ) -> tf.Tensor:
        from_noise = self.posterior(belief).bijector

        def picture(noise: tf.Tensor) -> tf.Tensor:
            latents = from_noise(tf.broadcast_to(noise, [tf.shape(belief)[0], *noise.shape]))
            return self._decode(latents, viewpoint, size).image()

        return tf.reduce_sum(variance(picture, [belief.shape[1], self.config.latent_size], seed), 1)

    def posterior(self, belief: tf.Tensor) -> Any:
        return getattr(self.prior, "posterior", super().posterior)(belief)

    def _decode(self, latents: tf.Tensor, viewpoint: tf.Tensor, size: int) -> Decoded:
        if size:
            return self.decoder(latents, viewpoint, Pixels.all(size))
        return self.decoder(latents, viewpoint)

    def imagine(self, noise: tf.Tensor) -> tf.Tensor:
        return self.prior.imagine(noise)

    def start_afresh(self, color: np.ndarray, viewpoints: np.ndarray) -> None:
        head_start = self.config.record.head_start
        if head_start and isinstance(self.config, PaperConfig) and self.config.head_start:
            resolved(head_start)(self.parts, color, viewpoints)

    def prepare_for(self, color: np.ndarray, viewpoint: np.ndarray) -> None:
        if self.config.record.places_objects:
            background = self.initial_belief(1)[:, :1, : self.config.latent_size]
            self.decoder.tint_background(background, tf.constant(viewpoint[None]), color)

    def noise_shapes(self, shapes: Mapping[str, tf.TensorShape]) -> dict[str, list[int]]:
        config, num_views = self.config, shapes["images"][0]
        slots = [config.num_slots, config.latent_size]
        num_queries = min(config.max_queries or num_views, num_views - config.min_observed)
        # Where the last step only scores, a lone one needs a second to score what it refined.
        num_steps = max(config.num_steps, 1 if self.parts.refines_last else 2)
        side = config.query_side if isinstance(config, QuickConfig) else 0
        samples = config.record.selects_pixels and 0 < side < config.image_size
        return {
            "viewpoints": list(shapes["viewpoints"]),
            "observed": [min(config.max_observed, num_views), num_steps, *slots],
            **({"queries": [num_queries, *slots]} if num_queries else {}),
            **({"pixels": [num_queries, 2, side]} if samples and num_queries else {}),
        }

    def loss_terms(
        self, batch: Tensors, noise: Tensors, training: bool = True
    ) -> dict[str, tf.Tensor]:
        """The negative ELBO of Algorithm 2, and its terms."""
        config, size = self.config, tf.shape(batch["images"])[0]
        images = tf.transpose(batch["images"], [0, 1, 4, 2, 3])
        viewpoints = batch["viewpoints"] + training * config.viewpoint_noise * noise["viewpoints"]
        num_observed = batch["num_observed"][0]
        whole = batch["batch_size"][0] if "batch_size" in batch else size
        scale = 1 / tf.cast(whole, tf.float32) if self.parts.averages_gradients else 1.0
        parts = self._parts_at(batch["step"][0]) if config.first_stddev else self.parts
        gain = self._gain_at(batch["step"][0]) if config.first_gain else config.information_gain
        belief, observed, nll = inference.learn_scene(
            parts,
            self.initial_belief(size),
            images,
            viewpoints,
            num_observed,
            noise["observed"],
            gain,
            scale,
            self.recomputed if config.recompute else None,
        )
        if training:
            self.prior.record(belief)
        observed, nll = tf.reduce_mean(observed), tf.reduce_mean(nll)
        terms = {"loss/observed": observed, "loss/likelihood": nll, "loss/kl": observed - nll}
        if "queries" not in noise:
            return {"loss": observed, **terms}
        first = images.shape[1] - noise["queries"].shape[1]
        later = images[:, first:], viewpoints[:, first:]
        draws = tf.math.erfc(noise["pixels"] / 2**0.5) / 2 if "pixels" in noise else None
        queried = inference.query(parts, belief, *later, noise["queries"], draws)
        is_query = tf.cast(tf.range(first, images.shape[1]) >= num_observed, tf.float32)
        queried = tf.reduce_sum(queried * is_query, 1) / tf.maximum(tf.reduce_sum(is_query), 1)
        queried = tf.reduce_mean(queried)
        return {"loss": observed + queried, **terms, "loss/query": queried}

    def _parts_at(self, step: tf.Tensor) -> inference.Parts:
        """With the likelihood's σ on its way from `first_stddev` to `pixel_stddev`."""
        config = self.config
        stddev = annealed(config.first_stddev, config.pixel_stddev, config.anneal_steps, step)
        likelihood = resolved(config.record.loss.likelihood)(stddev)
        return dataclasses.replace(self.parts, likelihood=likelihood)

    def _gain_at(self, step: tf.Tensor) -> tf.Tensor:
        """α_IG: `first_gain` while σ falls, then by equal factors to `information_gain`."""
        config = self.config
        share = tf.minimum(annealed(2, 0, 2 * config.anneal_steps, step), 1)
        return config.first_gain**share * config.information_gain ** (1 - share)


def _parts(config: SlotConfig) -> inference.Parts:
    """Makes the parts of a config's variant, with random weights."""
    networks, loss = config.record.networks, config.record.loss
    assert networks, f"{config.record.title} is not made of parts."
    prior, decoder, refiner = resolved(networks)(config)
    likelihood = resolved(loss.likelihood)(config.pixel_stddev)
    divergence = resolved(loss.divergence) if loss.divergence else prior.divergence
    rules = loss.refines_last, loss.view_weight, loss.averages_gradients, loss.shortcuts
    return inference.Parts(prior, decoder, likelihood, divergence, refiner, *rules)
