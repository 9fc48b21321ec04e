"""The networks of the appendix and of the authors' code."""

from mulmon_tf.model_configs import PaperConfig, ReleasedConfig
from mulmon_tf.parts.beliefs import SharedPrior
from mulmon_tf.parts.published.broadcast_decoder import BroadcastDecoder, ViewTransformer
from mulmon_tf.parts.published.lstm_refiner import LstmRefiner

_Networks = tuple[SharedPrior, BroadcastDecoder, LstmRefiner]


def paper(config: PaperConfig) -> _Networks:
    transformer = ViewTransformer(config.latent_size, None, config.size)
    return _networks(config, transformer, learns_prior=False, last_kernel=3, stride=1)


def released(config: ReleasedConfig) -> _Networks:
    code_size = config.viewpoint_code_size or config.viewpoint_size
    transformer = ViewTransformer(config.latent_size, code_size, config.size)
    return _networks(config, transformer, learns_prior=True, last_kernel=1, stride=2)


def iodine(config: PaperConfig) -> _Networks:
    return _networks(config, None, learns_prior=False, last_kernel=3, stride=2)


def _networks(
    config: PaperConfig,
    transformer: ViewTransformer | None,
    learns_prior: bool,
    last_kernel: int,
    stride: int,
) -> _Networks:
    latent_size, image_size = config.latent_size, config.image_size
    return (
        SharedPrior(latent_size, learns_prior),
        BroadcastDecoder(transformer, latent_size, image_size, last_kernel, config.size),
        LstmRefiner(latent_size, image_size, config.refiner_stride or stride, config.size),
    )
