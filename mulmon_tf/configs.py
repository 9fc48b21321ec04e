"""MulMON's settings, and the presets that name the experiments."""

import dataclasses
import math
from typing import Any, ClassVar

from data_pipelines import viewpoints
from data_pipelines.scene import require_size
from mulmon_tf import variants
from run_harness.cli import setting
from run_harness.config import (
    TrainingConfig,
    require_at_most,
    require_one_of,
    require_positive,
    with_settings,
)
from run_harness.errors import choose, require

MAX_SLOTS = 64
_LIMITS = {
    "num_steps": 1000,
    "latent_size": 4096,
    "viewpoint_code_size": 4096,
    "refiner_stride": 1024,
    "gqn_channels": 2048,
}


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The settings of all variants. A `Variant` lists those that it reads.

    `train` fills in the fields that are left to the data.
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
    viewpoint_code_size: int = setting(0, "released: the size that v is encoded to; 0 is v_dims.")
    viewpoint_noise: float = setting(0.015, "MulMON: deviation of the viewpoints' training noise.")
    refiner_stride: int = setting(0, "Of its convolutions; 0 is 1 for paper and 2 for released.")
    min_observed: int = setting(1, "Fewest views observed in a training step.")
    max_observed: int = setting(6, "Most views observed in a training step.")
    max_queries: int = setting(0, "Most views queried in a training step; 0 is the rest, to 20.")
    scene_radius: float = setting(0.0, "fused, quick: half the width in view; 0 measures.")
    gqn_channels: int = setting(128, "gqn: of its LSTMs, up to 2,048. Its tower has twice as many.")
    gqn_first_stddev: float = setting(2.0, "gqn: σ at step 0, from which it falls.")
    gqn_anneal_steps: int = setting(200_000, "gqn: the step at which σ reaches --pixel_stddev.")
    recompute: bool = setting(False, "Compute each view twice, to save memory.", compare=False)
    sizes: tuple[str, ...] = setting((), "Changes to the variant's own, such as decoder=16.")
    query_side: int = setting(0, "quick, fused: rows and columns scored in a query; 0 is all.")
    head_start: bool = setting(False, "Published networks: first weights that learn sooner.")
    first_stddev: float = setting(0.0, "σ at step 0, from which it falls; 0 is --pixel_stddev.")
    anneal_steps: int = setting(3000, "The step at which --first_stddev has fallen all the way.")
    ground_light: bool = setting(False, "fused: measure how unevenly the ground is lit.")
    first_gain: float = setting(0.0, "α_IG until --anneal_steps, gone by twice that; 0 is off.")

    @property
    def record(self) -> variants.Variant:
        return variants.VARIANTS.choose(self.variant)

    @property
    def size(self) -> dict[str, int]:
        """The variant's sizes, as `sizes` changes them."""
        found = dict(self.record.sizes)
        for name, _, number in (each.partition("=") for each in self.sizes):
            choose(f"size of {self.variant}", name, found)
            is_sound = number.isdecimal() and 4 <= int(number) <= 4096 and int(number) % 4 == 0
            require(is_sound, f"--sizes={name}={number} must be a multiple of 4, up to 4,096.")
            found[name] = int(number)
        return found

    def __post_init__(self) -> None:
        self.size  # noqa: B018  Refuses an unknown variant or size.
        encodings = ("auto", *viewpoints.FROM_CAMERAS, *viewpoints.STORED)
        require_one_of(self, "viewpoint_encoding", encodings)
        require_positive(self, "num_steps", "pixel_stddev", "min_observed")
        require_positive(self, "gqn_channels", "gqn_first_stddev", "gqn_anneal_steps")
        require_positive(self, "anneal_steps")
        require(0 <= self.first_stddev < math.inf, "--first_stddev must be 0 or more.")
        require(0 <= self.first_gain < 1e9, "--first_gain must be 0 or more.")
        require_at_most(self, **_LIMITS)
        require(0 <= self.scene_radius < math.inf, "--scene_radius must be 0 or more.")
        require(math.isfinite(self.viewpoint_noise), "--viewpoint_noise must be a finite number.")
        require(2 <= self.num_slots <= MAX_SLOTS, f"--num_slots must be in 2..{MAX_SLOTS}.")
        least = self.record.least_latent_size
        require(self.latent_size >= least, f"--latent_size must be at least {least}.")
        require(0 <= self.information_gain < 1e9, "--information_gain must be 0 or more.")
        require(self.query_side >= 0, "--query_side must be 0 or more.")
        require(self.min_observed <= self.max_observed, "--min_observed exceeds --max_observed.")
        if self.image_size:
            require_size(self.image_size)


@dataclasses.dataclass(frozen=True)
class DataConfig:
    """How much of a dataset to use, and how to vary it."""

    max_scenes: int = setting(0, "Use only the first scenes of the training split; 0 is all.")
    max_views: int = setting(0, "Use only so many views of each scene; 0 is all.")
    exposure_jitter: float = setting(0.0, "Deviation of a random gain on each scene's colours.")
    sample_scenes: bool = setting(False, "Draw --max_scenes at random, by --seed, from all files.")

    def __post_init__(self) -> None:
        require(math.isfinite(self.exposure_jitter), "--exposure_jitter must be a finite number.")


@dataclasses.dataclass(frozen=True)
class Config:
    """All that decides a run."""

    preset: str
    model: ModelConfig
    data: DataConfig
    training: TrainingConfig


def _published(preset: str, **settings: Any) -> Config:
    """Table 1 of the appendix. The clipping is the authors' code's."""
    training = TrainingConfig(
        steps=300_000,
        batch_size=8,
        learning_rate=3e-4,
        schedule="linear",
        decay_steps=600_000,
        clip_norm=5.0,
        precision="auto",
    )
    return with_settings(Config(preset, ModelConfig(), DataConfig(), training), **settings)


_QUICK = Config(
    "quick",
    ModelConfig(
        variant="quick",
        latent_size=24,
        num_steps=3,
        viewpoint_noise=0.0,
        min_observed=1,
        max_observed=4,
        max_queries=3,
    ),
    DataConfig(exposure_jitter=0.04),
    TrainingConfig(
        steps=20_000,
        batch_size=8,
        optimizer="muon",
        learning_rate=3e-3,
        warmup_steps=100,
        clip_norm=5.0,
        xla=True,
        xla_from_step=200,
    ),
)

_FUSED = with_settings(
    dataclasses.replace(_QUICK, preset="fused"),
    variant="fused",
    latent_size=32,
    information_gain=0.2,
    query_side=32,
    xla=False,
    xla_from_step=0,
)

_IODINE = {"variant": "iodine", "max_observed": 1}
_GQN = {"variant": "gqn", "num_steps": 12, "latent_size": 3, "pixel_stddev": 0.7, "max_queries": 1}
_ON_A_CPU = {"image_size": 32, "steps": 5000, "schedule": "cosine", "warmup_steps": 50}
_SOON = {
    "steps": 6000,
    "batch_size": 4,
    "optimizer": "soap",
    "learning_rate": 2e-3,
    "schedule": "cosine",
    "warmup_steps": 40,
    "precision": "float32",
}
_MUON = {"optimizer": "muon", "learning_rate": 3e-3}
_NARROW = {
    **_SOON,
    "head_start": True,
    "first_stddev": 0.22,
    "anneal_steps": 2500,
    "num_slots": 3,
    "refiner_stride": 2,
    "sizes": ("decoder=16", "refiner=16", "memory=64"),
}
_NARROW_MULMON = {
    **_NARROW,
    "sizes": ("decoder=16", "refiner=16", "memory=64", "transformer=128"),
    "viewpoint_encoding": "authors",
    "max_observed": 3,
    "max_queries": 1,
}
_TETROMINOES = {
    **_NARROW,
    **_IODINE,
    "steps": 18_000,
    "first_stddev": 0.3,
    "first_gain": 0.03,
    "anneal_steps": 7500,
    "refiner_stride": 1,
    "sizes": ("decoder=24", "refiner=8", "memory=64"),
}

PRESETS = {
    config.preset: config
    for config in (
        _QUICK,
        _FUSED,
        # Tables 1 and 2, and the subsets of section B.
        _published("cle-mv"),
        _published("cle-aug"),
        _published(
            "jaco", batch_size=16, latent_size=32, max_scenes=2000, max_views=11, sample_scenes=True
        ),
        _published("shep7", batch_size=12, max_scenes=3000, max_views=15, sample_scenes=True),
        _published("iodine", **_IODINE),
        _published("gqn", **_GQN, clip_norm=0.0),
        _published(
            "iodine-small", **_IODINE, **_ON_A_CPU, num_steps=4, batch_size=4, learning_rate=1e-3
        ),
        _published(
            "gqn-small",
            **{**_GQN, **_ON_A_CPU, "num_steps": 4, "pixel_stddev": 0.3},
            gqn_channels=24,
            gqn_first_stddev=0.7,
            gqn_anneal_steps=2000,
            learning_rate=1.5e-3,
        ),
        _published("released-miniature", **_NARROW_MULMON),
        _published("paper-miniature", **_NARROW_MULMON, variant="paper"),
        _published("iodine-miniature", **_NARROW, **_IODINE),
        _published("iodine-two-tetrominoes", **_TETROMINOES),
        _published("iodine-tetrominoes", **{**_TETROMINOES, "num_slots": 4}),
        _published(
            "gqn-miniature",
            **{**_GQN, **_SOON, **_MUON, "num_steps": 3, "batch_size": 16},
            head_start=True,
            gqn_channels=16,
            gqn_anneal_steps=2000,
            viewpoint_encoding="authors",
            min_observed=3,
            max_observed=4,
        ),
        _published(
            "tiny",
            steps=3,
            batch_size=2,
            num_slots=3,
            num_steps=2,
            max_observed=2,
            max_queries=1,
            refiner_stride=2,
            validation_examples=2,
            precision="float32",
        ),
    )
}
