"""Each variant as one record. Nothing here needs TensorFlow, and nothing else tests a name."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from run_harness.registry import Reference, Registry

_OF_BASELINES = (
    "latent_size",
    "num_steps",
    "pixel_stddev",
    "image_size",
    "recompute",
    "head_start",
)
_OF_SLOTS = ("num_slots", "information_gain", "first_stddev", "first_gain", "anneal_steps")
_OF_VIEWS = ("viewpoint_encoding", "viewpoint_size", "min_observed", "max_observed", "max_queries")


@dataclasses.dataclass(frozen=True)
class Loss:
    """The terms of Algorithm 2, as `inference.Parts` has them. No divergence is the prior's own."""

    likelihood: Reference = "mulmon_tf.parts.likelihoods:PixelMixture"
    divergence: Reference | None = "mulmon_tf.parts.beliefs:exact_divergence"
    refines_last: bool = True
    view_weight: Callable[[Any, Any], Any] = dataclasses.field(
        default=lambda view, count: 1 / count
    )
    averages_gradients: bool = False
    shortcuts: bool = False


@dataclasses.dataclass(frozen=True)
class Variant:
    """All that sets one scene model apart from the others.

    Attributes:
        name: For --variant.
        networks: Takes a `ModelConfig`, and returns a prior, a decoder and a refiner.
        loss: What those are trained by.
        model: A `SceneModel`. One that is no `MulMON` has its own networks and loss.
        title: What outputs call it.
        settings: The fields of its `config` that it reads, if not all.
        sizes: Its own numbers, which --sizes changes and `ModelConfig.size` gives.
        encodings: Its viewpoint encoding for cameras on one ring, and for any others.
        least_latent_size: The fewest numbers that a slot needs.
        finds_objects: Whether its slots divide a scene into objects.
        relates_views: Whether views add up, so that novel ones can be predicted.
        places_objects: Whether its latents are those of `placed_slots`, so that objects can be
            moved. Slot 0 is then the background, whose colour the decoder takes from the data.
        selects_pixels: Whether its decoder takes `Pixels`, and so draws at any size.
        exports: Whether it can be written as a SavedModel.
        convolves_singly: Whether a convolution may get one picture, on which oneDNN is slow.
        head_start: For --head_start. Takes new `Parts`, a colour and viewpoints, and sets weights.
        config: Its subclass of `ModelConfig`.
        smooths: Whether views that are given together are revisited by default: see `smoothing`.
    """

    name: str
    networks: Reference | None = None
    loss: Loss = Loss()
    model: Reference = "mulmon_tf.model:MulMON"
    title: str = "MulMON"
    settings: tuple[str, ...] = ()
    sizes: Mapping[str, int] = dataclasses.field(default_factory=dict)
    encodings: tuple[str, str] = ("appendix", "pose")
    least_latent_size: int = 2
    finds_objects: bool = True
    relates_views: bool = True
    places_objects: bool = False
    selects_pixels: bool = False
    exports: bool = True
    convolves_singly: bool = False
    head_start: Reference | None = None
    config: Reference = "mulmon_tf.model_configs:PluginConfig"
    smooths: bool = False


#: The appendix to the letter: Algorithm 2, and Tables 3 and 4.
paper = Variant(
    "paper",
    "mulmon_tf.parts.published:paper",
    config="mulmon_tf.model_configs:PaperConfig",
    sizes={"transformer": 512, "decoder": 32, "refiner": 32, "memory": 128},
    head_start="mulmon_tf.parts.published.head_start:apply",
)
#: The authors' code, which produced the published figures.
released = Variant(
    "released",
    "mulmon_tf.parts.published:released",
    Loss(
        "mulmon_tf.parts.likelihoods:ChannelMixture",
        "mulmon_tf.parts.beliefs:sampled_divergence",
        refines_last=False,
        view_weight=lambda view, count: 2 * (view + 1) / (count * (count + 1)),
        averages_gradients=True,
    ),
    config="mulmon_tf.model_configs:ReleasedConfig",
    sizes=paper.sizes,
    encodings=("authors", "pose"),
    head_start=paper.head_start,
)
#: Our own design, in which a slot has a place in space. It learns in CPU minutes.
quick = Variant(
    "quick",
    "mulmon_tf.parts.sprites:quick",
    Loss(divergence=None, shortcuts=True),
    config="mulmon_tf.model_configs:QuickConfig",
    sizes={"sprite": 24, "backdrop": 24, "decoder": 192, "glimpse": 16, "refiner": 192},
    encodings=("camera", "camera"),
    least_latent_size=12,
    places_objects=True,
    selects_pixels=True,
    smooths=True,
)
#: `quick`, with a Kalman filter for a refiner, and latents that turn with the camera.
fused = dataclasses.replace(
    quick,
    name="fused",
    networks="mulmon_tf.parts.sprites:fused",
    loss=Loss("mulmon_tf.parts.likelihoods:MixtureAndBlend", divergence=None, shortcuts=True),
    config="mulmon_tf.model_configs:FusedConfig",
    least_latent_size=28,
)
#: `paper` without its view transformer. No query would score a last refinement.
iodine = Variant(
    "iodine",
    "mulmon_tf.parts.published:iodine",
    Loss(refines_last=False),
    "mulmon_tf.baselines.iodine:IODINE",
    "IODINE",
    config=paper.config,
    settings=(*_OF_BASELINES, *_OF_SLOTS, "refiner_stride"),
    sizes={name: size for name, size in paper.sizes.items() if name != "transformer"},
    relates_views=False,
    head_start=paper.head_start,
)
gqn = Variant(
    "gqn",
    model="mulmon_tf.baselines.gqn:GQN",
    title="GQN",
    config="mulmon_tf.model_configs:GQNConfig",
    settings=(*_OF_BASELINES, *_OF_VIEWS, "gqn_channels", "gqn_first_stddev", "gqn_anneal_steps"),
    finds_objects=False,
    convolves_singly=True,
)

VARIANTS = Registry("--variant", "mulmon_tf.variants", paper, released, quick, fused, iodine, gqn)
register_variant = VARIANTS.register
