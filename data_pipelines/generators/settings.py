"""What the generators make, and the presets of `data-pipelines scenes`."""

import dataclasses

from data_pipelines.scene import MAX_VIEWS, require_size
from run_harness.cli import setting
from run_harness.errors import choose, require

# CLEVR's colours. Its renderer takes them as linear reflectances, and so does ours.
SCENE_COLORS = {
    "grey": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
    "black": (4, 4, 4),
}


@dataclasses.dataclass(frozen=True)
class SceneSettings:
    """A dataset of generated scenes. The defaults are CLE-MV."""

    train: int = setting(1500, "Training scenes.")
    validation: int = setting(100, "Validation scenes.")
    test: int = setting(200, "Test scenes.")
    size: int = setting(64, "Side of each picture, in pixels.")
    views: int = setting(10, "Views of each scene.")
    seed: int = setting(0, "The same seed gives the same data.")
    samples: int = setting(64, "Light paths in each pixel of an object: 16, 64, 256 or 1024.")
    min_objects: int = setting(3, "Fewest objects in a scene.")
    max_objects: int = setting(6, "Most objects in a scene.")
    shapes: tuple[str, ...] = setting(("cube", "sphere", "cylinder"), "The pool of shapes.")
    colors: tuple[str, ...] = setting(tuple(SCENE_COLORS)[:8], "The pool of colours.")
    light_jitter: float = setting(0.0, "At 1, lamps move by up to 1.5 and vary by 30%.")
    camera_jitter: float = setting(0.0, "At 1, elevation varies by 8° and distance by 1.")

    def __post_init__(self) -> None:
        require_size(self.size)
        require(1 <= self.views <= MAX_VIEWS, f"--views={self.views} is not in 1..{MAX_VIEWS}.")
        require(self.samples in (16, 64, 256, 1024), "--samples must be 16, 64, 256 or 1024.")
        require(
            1 <= self.min_objects <= self.max_objects,
            "--min_objects must be at least 1, and at most --max_objects.",
        )
        for name in ("light_jitter", "camera_jitter"):
            require(0 <= getattr(self, name) <= 2, f"--{name} must be in 0..2.")
        for color in self.colors:
            choose("colour", color, SCENE_COLORS)


SCENE_PRESETS = {"cle-mv": SceneSettings()}
