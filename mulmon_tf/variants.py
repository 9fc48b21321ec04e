"""The three variants and IODINE, as choices of parts."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from mulmon_tf.configs import ModelConfig
from mulmon_tf.inference import Parts
from mulmon_tf.parts import beliefs, likelihoods, placed_slots
from mulmon_tf.parts.broadcast_decoder import BroadcastDecoder, ViewTransformer
from mulmon_tf.parts.glimpse_refiner import GlimpseRefiner
from mulmon_tf.parts.lstm_refiner import LstmRefiner
from mulmon_tf.parts.sprite_decoder import SpriteDecoder
from run_harness.errors import require


def _equal(view: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return 1 / count


def _rising(view: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return 2 * (view + 1) / (count * (count + 1))


def paper(config: ModelConfig) -> Parts:
    """The appendix to the letter: Algorithm 2, and Tables 3 and 4."""
    transformer = ViewTransformer(config.latent_size, viewpoint_code_size=None)
    return Parts(
        prior=beliefs.SharedPrior(config.latent_size, learned=False),
        decoder=BroadcastDecoder(transformer, config.latent_size, config.image_size, last_kernel=3),
        likelihood=likelihoods.PixelMixture(config.pixel_stddev),
        divergence=beliefs.exact_divergence,
        refiner=LstmRefiner(config.latent_size, config.image_size, config.refiner_stride or 1),
        refines_last=True,
        view_weight=_equal,
    )


def released(config: ModelConfig) -> Parts:
    """The authors' code, which produced the published figures."""
    transformer = ViewTransformer(
        config.latent_size, config.viewpoint_code_size or config.viewpoint_size
    )
    return Parts(
        prior=beliefs.SharedPrior(config.latent_size, learned=True),
        decoder=BroadcastDecoder(transformer, config.latent_size, config.image_size, last_kernel=1),
        likelihood=likelihoods.ChannelMixture(config.pixel_stddev),
        divergence=beliefs.sampled_divergence,
        refiner=LstmRefiner(config.latent_size, config.image_size, config.refiner_stride or 2),
        refines_last=False,
        view_weight=_rising,
        averages_gradients=True,
    )


def quick(config: ModelConfig) -> Parts:
    """Our own design, in which a slot has a place in space. It learns in CPU minutes."""
    prior = placed_slots.PlacedPrior(config.latent_size)
    if config.viewpoint_encoding == "camera":
        require(
            config.scene_radius > 0,
            "The quick variant needs a scene_radius above 0, which training measures from the "
            "cameras' distance to the origin. Give --scene_radius: half the width in view there.",
        )
        lens: placed_slots.Lens = placed_slots.KnownLens(config.scene_radius)
    else:
        lens = placed_slots.LearnedLens()
    return Parts(
        prior=prior,
        decoder=SpriteDecoder(lens, config.image_size),
        likelihood=likelihoods.PixelMixture(config.pixel_stddev),
        divergence=prior.divergence,
        refiner=GlimpseRefiner(prior, lens, config.latent_size),
        refines_last=True,
        view_weight=_equal,
    )


def iodine(config: ModelConfig) -> Parts:
    """The `paper` variant without its view transformer. No query scores a last refinement."""
    return dataclasses.replace(
        paper(dataclasses.replace(config, refiner_stride=config.refiner_stride or 2)),
        decoder=BroadcastDecoder(None, config.latent_size, config.image_size, last_kernel=3),
        refines_last=False,
    )


VARIANTS: dict[str, Callable[[ModelConfig], Parts]] = {
    "paper": paper,
    "released": released,
    "quick": quick,
    "iodine": iodine,
}
