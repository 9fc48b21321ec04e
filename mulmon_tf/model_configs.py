"""The settings of each variant's networks and loss."""

import dataclasses
import math
from typing import Any, ClassVar

from data_pipelines.cameras import viewpoints
from data_pipelines.scenes.scene import require_size
from mulmon_tf import variants
from run_harness.cli.flags import fields_of, setting
from run_harness.config import require_at_most, require_one_of, require_positive
from run_harness.errors import choose, require
from run_harness.registry import resolved

MAX_SLOTS = 64


class _ByVariant(type):
    """Makes the config of the named variant, and drops the settings of other variants."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        name = args[0] if args else kwargs.get("variant", ModelConfig.variant)
        kind: Any = resolved(variants.VARIANTS.choose(name).config)
        foreign = fields_of(ModelConfig).keys() - {each.name for each in dataclasses.fields(kind)}
        return type.__call__(kind, *args, **{k: kwargs[k] for k in kwargs.keys() - foreign})


@dataclasses.dataclass(frozen=True)
class ModelConfig(metaclass=_ByVariant):
    """The settings that all variants have. `train` fills in those that are left to the data.

    `ModelConfig(variant, ...)` gives that variant's subclass, and takes its settings too.
    """

    LEFT_TO_DATA: ClassVar = ("image_size", "viewpoint_encoding", "viewpoint_size", "scene_radius")

    variant: str = setting("released", "paper, released, fused or quick; or iodine or gqn.")
    num_slots: int = setting(7, "K: objects, the background included; up to 64.")
    latent_size: int = setting(16, "z_dims: the size of each slot's latent; up to 4,096.")
    num_steps: int = setting(5, "L: inner steps for each view; up to 1,000.")
    information_gain: float = setting(1.0, "α_IG: the weight of the KL term.")
    pixel_stddev: float = setting(0.1, "σ of the likelihood.")
    image_size: int = setting(0, "Side of the pictures; 0 takes the data's.")
    viewpoint_encoding: str = setting("auto", "auto, or a name from the manual, such as pose.")
    viewpoint_size: int = setting(0, "v_dims; 0 takes the encoding's.")
    _: dataclasses.KW_ONLY
    min_observed: int = setting(1, "Fewest views observed in a training step.")
    max_observed: int = setting(6, "Most views observed in a training step.")
    max_queries: int = setting(0, "Most views queried in a training step; 0 is the rest, to 20.")
    recompute: bool = setting(False, "Compute each view twice, to save memory.", compare=False)
    sizes: tuple[str, ...] = setting((), "Changes to the variant's own, such as decoder=16.")

    @property
    def record(self) -> variants.Variant:
        return variants.VARIANTS.choose(self.variant)

    @property
    def size(self) -> dict[str, int]:
        """The variant's sizes, as `sizes` changes them."""
        values = dict(self.record.sizes)
        for name, _, number in (each.partition("=") for each in self.sizes):
            choose(f"size of {self.variant}", name, values)
            is_sound = number.isdecimal() and 4 <= int(number) <= 4096 and int(number) % 4 == 0
            require(is_sound, f"--sizes={name}={number} must be a multiple of 4, up to 4,096.")
            values[name] = int(number)
        return values

    def __post_init__(self) -> None:
        self.size  # noqa: B018  Refuses an unknown size.
        encodings = ("auto", *viewpoints.FROM_CAMERAS, *viewpoints.STORED)
        require_one_of(self, "viewpoint_encoding", encodings)
        require_positive(self, "num_steps", "pixel_stddev", "min_observed")
        require_at_most(self, num_steps=1000, latent_size=4096)
        require(2 <= self.num_slots <= MAX_SLOTS, f"--num_slots must be in 2..{MAX_SLOTS}.")
        least = self.record.least_latent_size
        require(self.latent_size >= least, f"--latent_size must be at least {least}.")
        require(0 <= self.information_gain < 1e9, "--information_gain must be 0 or more.")
        require(self.min_observed <= self.max_observed, "--min_observed exceeds --max_observed.")
        if self.image_size:
            require_size(self.image_size)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SlotConfig(ModelConfig):
    """What the variants with slots and an inner loop share."""

    viewpoint_noise: float = setting(0.015, "MulMON: deviation of the viewpoints' training noise.")
    first_stddev: float = setting(0.0, "σ at step 0, from which it falls; 0 is --pixel_stddev.")
    anneal_steps: int = setting(3000, "The step at which --first_stddev has fallen all the way.")
    first_gain: float = setting(0.0, "α_IG until --anneal_steps, gone by twice that; 0 is off.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "anneal_steps")
        require(0 <= self.first_stddev < math.inf, "--first_stddev must be 0 or more.")
        require(0 <= self.first_gain < 1e9, "--first_gain must be 0 or more.")
        require(math.isfinite(self.viewpoint_noise), "--viewpoint_noise must be a finite number.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PaperConfig(SlotConfig):
    """The appendix's networks, which IODINE also has."""

    refiner_stride: int = setting(0, "Of its convolutions; 0 is 1 for paper and 2 for released.")
    head_start: bool = setting(False, "Published networks: first weights that learn sooner.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_most(self, refiner_stride=1024)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReleasedConfig(PaperConfig):
    """The networks of the authors' code."""

    viewpoint_code_size: int = setting(0, "released: the size that v is encoded to; 0 is v_dims.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_most(self, viewpoint_code_size=4096)


@dataclasses.dataclass(frozen=True, kw_only=True)
class QuickConfig(SlotConfig):
    """Our sprite networks."""

    scene_radius: float = setting(0.0, "fused, quick: half the width in view; 0 measures.")
    query_side: int = setting(0, "quick, fused: rows and columns scored in a query; 0 is all.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.scene_radius < math.inf, "--scene_radius must be 0 or more.")
        require(self.query_side >= 0, "--query_side must be 0 or more.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class FusedConfig(QuickConfig):
    """Our sprite networks with a Kalman filter."""

    ground_light: bool = setting(False, "fused: measure how unevenly the ground is lit.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PluginConfig(ReleasedConfig, FusedConfig):
    """The default for a variant from another package, which may use any of MulMON's settings."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class GQNConfig(ModelConfig):
    """The Generative Query Network."""

    gqn_channels: int = setting(128, "gqn: of its LSTMs, up to 2,048. Its tower has twice as many.")
    gqn_first_stddev: float = setting(2.0, "gqn: σ at step 0, from which it falls.")
    gqn_anneal_steps: int = setting(200_000, "gqn: the step at which σ reaches --pixel_stddev.")
    head_start: bool = setting(False, "Published networks: first weights that learn sooner.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "gqn_channels", "gqn_first_stddev", "gqn_anneal_steps")
        require_at_most(self, gqn_channels=2048)
