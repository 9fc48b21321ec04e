"""Our own networks, of the `quick` variant."""

from mulmon_tf.configs import ModelConfig
from mulmon_tf.parts.quick.glimpse_refiner import GlimpseRefiner
from mulmon_tf.parts.quick.placed_slots import KnownLens, LearnedLens, Lens, PlacedPrior
from mulmon_tf.parts.quick.sprite_decoder import SpriteDecoder
from run_harness.errors import require


def networks(config: ModelConfig) -> tuple[PlacedPrior, SpriteDecoder, GlimpseRefiner]:
    prior, lens = PlacedPrior(config.latent_size), lens_for(config)
    decoder = SpriteDecoder(lens, config.image_size, config.size)
    return prior, decoder, GlimpseRefiner(prior, lens, config.latent_size, config.size)


def lens_for(config: ModelConfig) -> Lens:
    if config.viewpoint_encoding != "camera":
        return LearnedLens()
    require(
        config.scene_radius > 0,
        f"The {config.variant} variant needs a scene_radius above 0, which training measures from "
        "the cameras' distance to the origin. Give --scene_radius: half the width in view there.",
    )
    return KnownLens(config.scene_radius)
