"""Our own networks, of the `quick` variant."""

from mulmon_tf.configs import ModelConfig
from mulmon_tf.parts.quick.glimpse_refiner import GlimpseRefiner
from mulmon_tf.parts.quick.placed_slots import KnownLens, LearnedLens, PlacedPrior
from mulmon_tf.parts.quick.sprite_decoder import SpriteDecoder
from run_harness.errors import require


def networks(config: ModelConfig) -> tuple[PlacedPrior, SpriteDecoder, GlimpseRefiner]:
    has_cameras = config.viewpoint_encoding == "camera"
    require(
        config.scene_radius > 0 or not has_cameras,
        "The quick variant needs a scene_radius above 0, which training measures from the "
        "cameras' distance to the origin. Give --scene_radius: half the width in view there.",
    )
    prior = PlacedPrior(config.latent_size)
    lens = KnownLens(config.scene_radius) if has_cameras else LearnedLens()
    decoder = SpriteDecoder(lens, config.image_size, config.size)
    return prior, decoder, GlimpseRefiner(prior, lens, config.latent_size, config.size)
