"""Our own networks, of the `fused` variant: each view measures a slot, and the measures add up."""

from mulmon_tf.configs import ModelConfig
from mulmon_tf.parts.fused.fusing_refiner import FusingRefiner
from mulmon_tf.parts.fused.slots import FusedPrior
from mulmon_tf.parts.fused.turning_decoder import TurningDecoder
from mulmon_tf.parts.quick import lens_for


def networks(config: ModelConfig) -> tuple[FusedPrior, TurningDecoder, FusingRefiner]:
    size, is_lit = config.latent_size, config.ground_light
    prior, lens = FusedPrior(size, is_lit), lens_for(config)
    decoder = TurningDecoder(lens, config.image_size, config.size, is_lit)
    return prior, decoder, FusingRefiner(prior, lens, size, config.size)
