"""A run's config, and the presets that name the experiments."""

import dataclasses
import math
from typing import Any

from mulmon_tf.model_configs import ModelConfig, QuickConfig
from run_harness.cli import setting
from run_harness.config import (
    TrainingConfig,
    with_settings,
)
from run_harness.errors import require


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
    QuickConfig(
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
