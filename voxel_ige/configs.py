"""IGE-Net's settings, and the presets that name the experiments."""

import dataclasses
from typing import Any

from data_pipelines.shapes.shape import IMAGE_SIZE, MAX_RESOLUTION
from run_harness.cli import setting
from run_harness.config import TrainingConfig, require_one_of, require_positive, with_settings
from run_harness.errors import require
from voxel_ige.networks import encoders

RESOLUTIONS = (8, 16, 32, 64, 128, 256)
MAX_STEPS, MAX_WIDTH = 64, 8
DINOV2_SIZE = 224  # The side of the pictures that DINOv2 is given.
ENDLESS = "endless"  # In place of a dataset.


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The networks and their loss."""

    encoder: str = setting("mobilenet-v2", f"One of {', '.join(encoders.ENCODERS)}.")
    estimator: str = setting("features", "features (figure 7), baseline (figure 8), or columns.")
    resolution: int = setting(32, "Side of the frustum grid: 32, 64, 128 or 256.")
    num_steps: int = setting(4, "Steps of the inner loop; 0 leaves the energy out.")
    width: float = setting(1.0, "A factor on the channels of all but the published encoders.")
    pool_depth: bool = setting(True, "Level i of the energy pools depth by 2^i.")
    energy_init_scale: float = setting(1e-3, "Of the energy's last kernels, against Glorot's.")
    loss: str = setting("iou", "iou (continuous), cross-entropy (α-balanced), or both.")
    balance: float = setting(0.75, "α: the weight of occupied cells in the cross entropy.")
    step_decay: float = setting(0.9, "Step t of T weighs this to the power T - t in the loss.")
    weight_decay: float = setting(5e-4, "L2 on all kernels outside the energy.")
    batch_norm_momentum: float = setting(0.9, "Of the moving statistics.")
    freeze_batch_norm: bool = setting(False, "Train with the moving statistics, and keep them.")
    frozen_stages: int = setting(0, "Of the encoder's five, the first that keep their weights.")
    camera_weight: float = setting(0.0, "Above 0, a head learns the camera, with this weight.")
    entropy_weight: float = setting(0.1, "Of the cross entropy, where the loss is both.")
    feature_blocks: int = setting(0, "With columns: residual blocks at each of the coarse levels.")
    encoder_rate: float = setting(1.0, "A factor on the learning rate of the encoder's kernels.")
    inner_rate: float = setting(1.0, "The inner loop's rate at the start; training learns it.")
    dinov2: bool = setting(False, "With columns: add DINOv2's frozen features of a 224² picture.")

    def __post_init__(self) -> None:
        encoders.ENCODERS.choose(self.encoder)
        require_one_of(self, "estimator", ("features", "baseline", "columns"))
        require_one_of(self, "loss", ("iou", "cross-entropy", "both"))
        require_positive(
            self, "width", "energy_init_scale", "step_decay", "inner_rate", "encoder_rate"
        )
        require(
            self.resolution in RESOLUTIONS,
            f"--resolution={self.resolution} must be a power of two from 8 to 256.",
        )
        require(self.is_lean or not self.dinov2, "--dinov2 needs --estimator=columns.")
        limits = {
            "num_steps": MAX_STEPS,
            "width": MAX_WIDTH,
            "frozen_stages": 5,
            "feature_blocks": 16,
            "camera_weight": 100,
            "entropy_weight": 100,
        }
        for name, most in limits.items():
            require(0 <= getattr(self, name) <= most, f"--{name} must be in 0..{most}.")
        for name in ("balance", "batch_norm_momentum", "weight_decay"):
            require(0 <= getattr(self, name) < 1, f"--{name} must be at least 0 and below 1.")

    @property
    def is_lean(self) -> bool:
        """Whether the networks are ours, of `columns`, and not the published ones."""
        return self.estimator == "columns"

    @property
    def picture_size(self) -> int:
        """The side of the largest pictures that the networks can use. Others are resampled."""
        return DINOV2_SIZE if self.dinov2 else IMAGE_SIZE

    @property
    def ignored(self) -> list[str]:
        """The fields that the others leave without effect."""
        is_read = {
            "feature_blocks": self.is_lean,
            "pool_depth": self.num_steps and not self.is_lean,
            "energy_init_scale": self.num_steps,
            "inner_rate": self.num_steps,
            "step_decay": self.num_steps,
            "balance": self.loss == "cross-entropy",
            "entropy_weight": self.loss == "both",
        }
        return [name for name in is_read if not is_read[name]]

    @property
    def num_levels(self) -> int:
        """Levels have the sides 4, 8 and so on, up to the grid's."""
        return self.resolution.bit_length() - 2

    def channels(self, published: float) -> int:
        """A published channel count at this width."""
        return max(round(published * self.width), 2)


@dataclasses.dataclass(frozen=True)
class DataConfig:
    """How the training pictures are varied."""

    augment: bool = setting(False, "Mirror half of the examples, and vary their colours.")
    backgrounds: str = setting("", "A folder of pictures to put behind the objects.")
    meshes: str = setting("", "With --data=endless: a folder of meshes, with y up, to mix in.")
    prints: str = setting("", "With --data=endless: a folder of pictures to print on surfaces.")
    style: str = setting("photos", "Of --data=endless: photos, or renderings like ShapeNet's.")

    def __post_init__(self) -> None:
        require_one_of(self, "style", ("photos", "renderings"))


@dataclasses.dataclass(frozen=True)
class Config:
    """All that decides a run."""

    preset: str
    model: ModelConfig
    data: DataConfig
    training: TrainingConfig


@dataclasses.dataclass(frozen=True)
class ViewSettings:
    """The camera that took a picture, and the frame of its reconstruction."""

    azimuth: float = setting(0.0, "Degrees round the up axis from +x; 0 by default.")
    elevation: float | None = setting(None, "Degrees above level; by default estimated.")
    distance: float | None = setting(
        None, "In diagonals of the object's box; by default it follows from --fov."
    )
    fov: float | None = setting(None, "Field of view once framed; by default estimated.")
    up: str = setting("y", "The result's up axis: y by default, or z as in datasets.")
    resolution: int = setting(0, "Of the result's grid; 0 is the model's.")
    framing: str = setting("auto", "Centre and scale the object: always, never, or auto.")

    def __post_init__(self) -> None:
        require_one_of(self, "up", ("x", "y", "z"))
        require_one_of(self, "framing", ("auto", "always", "never"))
        require(
            0 <= self.resolution <= MAX_RESOLUTION, f"--resolution is at most {MAX_RESOLUTION}."
        )
        limits = {
            "azimuth": (-720, 720),
            "elevation": (-90, 90),
            "distance": (0.55, 100),
            "fov": (1, 170),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            require(value is None or low <= value <= high, f"--{name} must be in {low}..{high}.")


@dataclasses.dataclass(frozen=True)
class MeshSettings:
    """The mesh that a reconstruction gives."""

    size: float = setting(0.0, "The real length of the box's longest side, in any unit.")
    height: float = setting(0.0, "The real height, in place of --size.")
    origin: str = setting("centre", "centre, or floor: under the middle of the mesh.")
    triangles: int = setting(0, "At most this many; 0 keeps all, some 30,000.")
    stand: bool = setting(True, "Cut a flat sole for it to stand on; on unless --nostand.")

    def __post_init__(self) -> None:
        require_one_of(self, "origin", ("centre", "center", "floor"))
        for name in ("size", "height"):
            require(0 <= getattr(self, name) < 1e12, f"--{name} must be a length above 0.")
        require(not (self.size and self.height), "Give --size or --height, not both.")
        require(self.triangles == 0 or self.triangles >= 20, "--triangles must be 20 or more.")


def _preset(name: str, **settings: Any) -> Config:
    """Section 8.2 of the supplement at 32³, with some changes."""
    training = TrainingConfig(
        steps=100_000,
        batch_size=16,
        learning_rate=5e-5,
        schedule="constant",
        validation_examples=104,
        precision="auto",
    )
    return with_settings(Config(name, ModelConfig(), DataConfig(), training), **settings)


# Table 6, and figure 8's baselines.
_BASELINE = {"estimator": "baseline", "num_steps": 0}
_PUBLISHED = (
    _preset("ige-mn", style="renderings"),
    _preset("ige-i4", style="renderings", encoder="inception-v4"),
    _preset("baseline-mn", style="renderings", **_BASELINE),
    _preset("baseline-i4", style="renderings", encoder="inception-v4", **_BASELINE),
)
# The same networks and loss, with an optimizer and rates that learn in hours on a CPU.
_FOR_A_CPU: dict[str, Any] = {
    "optimizer": "spherical-muon",
    "schedule": "cosine",
    "warmup_steps": 50,
    "encoder_rate": 0.35,
    "inner_rate": 6.0,
}
_CPU_LADDER: dict[int, dict[str, Any]] = {
    32: {"learning_rate": 3.5e-3, "batch_size": 16, "steps": 20_000},
    64: {"learning_rate": 2e-3, "batch_size": 16, "steps": 16_000},
    128: {"learning_rate": 6e-4, "batch_size": 8, "steps": 4000},
    256: {"learning_rate": 2e-4, "batch_size": 2, "steps": 1200, "warmup_steps": 10},
}
_ON_A_CPU = tuple(
    with_settings(
        dataclasses.replace(config, preset=f"{config.preset}-cpu"), **_FOR_A_CPU, **_CPU_LADDER[32]
    )
    for config in _PUBLISHED
)
_QUICK = _preset(
    "quick",
    encoder="small",
    num_steps=2,
    pool_depth=False,
    energy_init_scale=0.1,
    weight_decay=0.0,
    step_decay=0.5,
    augment=True,
    steps=20_000,
    optimizer="muon",
    learning_rate=3e-3,
    schedule="cosine",
    warmup_steps=100,
    clip_norm=1.0,
)
_PHOTO = _preset(
    "photo",
    estimator="columns",
    resolution=64,
    num_steps=2,
    energy_init_scale=0.1,
    loss="both",
    step_decay=0.4,
    weight_decay=0.0,
    batch_norm_momentum=0.97,
    frozen_stages=3,
    feature_blocks=2,
    camera_weight=0.5,
    batch_size=24,
    steps=20_000,
    optimizer="muon",
    learning_rate=2e-3,
    schedule="cosine",
    warmup_steps=50,
    clip_norm=1.0,
)
_TINY = _preset(
    "tiny",
    encoder="small",
    width=0.125,
    num_steps=2,
    steps=3,
    batch_size=2,
    learning_rate=1e-3,
    validation_examples=2,
    precision="float32",
)
PRESETS = {config.preset: config for config in (_QUICK, _PHOTO, *_PUBLISHED, *_ON_A_CPU, _TINY)}


def at_resolution(config: Config, resolution: int) -> Config:
    """Applies a resolution, and a published or CPU preset's settings for it."""
    settings: dict[str, Any] = {"resolution": resolution}
    if config.preset in (published.preset for published in _PUBLISHED):
        settings.update(learning_rate=2e-5 if resolution > 32 else 5e-5, freeze_batch_norm=False)
        if resolution == 256:  # With batch norm frozen, micro-batches change only the memory.
            settings.update(batch_size=4, steps=20_000, freeze_batch_norm=True, micro_batch_size=1)
    elif config.preset in (each.preset for each in _ON_A_CPU):
        settings.update(_CPU_LADDER.get(resolution, {}), freeze_batch_norm=resolution == 256)
    return with_settings(config, **settings)
