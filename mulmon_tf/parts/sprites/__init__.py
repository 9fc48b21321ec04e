"""Our own networks, in which a slot has a place in space and is drawn as a sprite."""

from mulmon_tf.model_configs import FusedConfig, QuickConfig
from mulmon_tf.parts.sprites.fused_slots import FusedPrior
from mulmon_tf.parts.sprites.fusing_refiner import FusingRefiner
from mulmon_tf.parts.sprites.glimpse_refiner import GlimpseRefiner
from mulmon_tf.parts.sprites.placed_slots import (
    KnownLens,
    LearnedLens,
    PlacedPrior,
    ViewpointDecoder,
)
from mulmon_tf.parts.sprites.sprite_decoder import SpriteDecoder
from mulmon_tf.parts.sprites.turning_decoder import TurningDecoder
from run_harness.errors import require


def quick(config: QuickConfig) -> tuple[PlacedPrior, SpriteDecoder, GlimpseRefiner]:
    prior, lens = PlacedPrior(config.latent_size), _viewpoint_decoder(config)
    decoder = SpriteDecoder(lens, config.image_size, config.size)
    return prior, decoder, GlimpseRefiner(prior, lens, config.latent_size, config.size)


def fused(config: FusedConfig) -> tuple[FusedPrior, TurningDecoder, FusingRefiner]:
    size, is_lit = config.latent_size, config.ground_light
    prior, lens = FusedPrior(size, is_lit), _viewpoint_decoder(config)
    decoder = TurningDecoder(lens, config.image_size, config.size, is_lit)
    return prior, decoder, FusingRefiner(prior, lens, size, config.size)


def _viewpoint_decoder(config: QuickConfig) -> ViewpointDecoder:
    if config.viewpoint_encoding != "camera":
        return LearnedLens()
    require(
        config.scene_radius > 0,
        f"The {config.variant} variant needs a scene_radius above 0, which training measures from "
        "the cameras' distance to the origin. Give --scene_radius: half the width in view there.",
    )
    return KnownLens(config.scene_radius)
