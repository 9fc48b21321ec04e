"""What the generators make, and the presets of `data-pipelines scenes`."""

import dataclasses

from data_pipelines.scenes.scene import MAX_VIEWS, require_size
from data_pipelines.shapes.shape import DISTANCE, MAX_RESOLUTION
from run_harness.cli import setting
from run_harness.errors import UserError, choose, require

MAX_RECORDS = 10_000_000  # In one split.
_LAYOUTS = ("tabletop", "chain", "everyday", "close", "pastel", "tetrominoes")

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


def _require_counts(settings: object) -> None:
    for split in ("train", "validation", "test"):
        count = getattr(settings, split) or 0
        require(count <= MAX_RECORDS, f"--{split}={count} is past the limit of {MAX_RECORDS:,}.")


@dataclasses.dataclass(frozen=True)
class SceneSettings:
    """A dataset of generated scenes. The defaults are CLE-MV."""

    train: int = setting(1500, "Training scenes. Each split has up to 10,000,000.")
    validation: int = setting(100, "Validation scenes.")
    test: int = setting(200, "Test scenes.")
    size: int = setting(64, "Side of each picture, in pixels.")
    views: int = setting(10, "Views of each scene.")
    seed: int = setting(0, "The same seed gives the same data.")
    samples: int = setting(64, "Light paths in each pixel of an object: 16, 64, 256 or 1024.")
    min_objects: int = setting(3, "Fewest objects in a scene.")
    max_objects: int = setting(6, "Most objects in a scene.")
    shapes: tuple[str, ...] = setting(
        ("cube", "sphere", "cylinder"), "The pool; repeats weigh more."
    )
    meshes: str = setting("", "A folder of meshes, with y up, to add to the pool.")
    layout: str = setting("tabletop", "tabletop, chain, everyday, close, pastel or tetrominoes.")
    colors: tuple[str, ...] = setting(tuple(SCENE_COLORS)[:8], "The pool of colours.")
    light_jitter: float = setting(0.0, "At 1, lamps move by up to 1.5 and vary by 30%.")
    camera_jitter: float = setting(0.0, "At 1, elevation varies by 8° and distance by 1.")
    deformed: float = setting(0.0, "The share of objects that are stretched, tilted and lifted.")
    table_edges: float = setting(0.0, "everyday: the share of tables that end, above a floor.")
    light_pools: float = setting(0.0, "everyday: the share of tables that are lit unevenly.")

    def __post_init__(self) -> None:
        _require_counts(self)
        require_size(self.size)
        require(1 <= self.views <= MAX_VIEWS, f"--views={self.views} is not in 1..{MAX_VIEWS}.")
        require(self.samples in (16, 64, 256, 1024), "--samples must be 16, 64, 256 or 1024.")
        if not 1 <= self.min_objects <= self.max_objects:
            raise UserError("--min_objects must be at least 1, and at most --max_objects.")
        for name in ("light_jitter", "camera_jitter"):
            require(0 <= getattr(self, name) <= 2, f"--{name} must be in 0..2.")
        for name in ("deformed", "table_edges", "light_pools"):
            require(0 <= getattr(self, name) <= 1, f"--{name} must be in 0..1.")
        choose("--layout", self.layout, dict.fromkeys(_LAYOUTS))
        require(self.max_objects <= 255, "--max_objects is at most 255.")
        for color in self.colors:
            choose("colour", color, SCENE_COLORS)


_CLE_AUG = SceneSettings(
    train=2434,
    test=500,
    size=128,
    shapes=(*SceneSettings.shapes, "mug", "teapot", "duck", "owl", "horse"),
)
_ONLY_TEST = dataclasses.replace(_CLE_AUG, train=0, validation=0, test=30)
_MINIATURE = SceneSettings(
    train=3000,
    size=32,
    views=6,
    min_objects=2,
    max_objects=2,
    layout="close",
    colors=("red", "blue", "green", "purple", "cyan", "yellow"),
)
_TETROMINOES = SceneSettings(
    train=20_000, size=35, views=1, min_objects=3, max_objects=3, layout="tetrominoes"
)
_EVERYDAY = SceneSettings(
    train=3000,
    min_objects=2,
    layout="everyday",
    shapes=(
        *("carton", "can", "fruit", "toy") * 2,
        *("mug", "bowl", "bottle", "tool", "car", "telephone", "speaker", "sofa", "assembly"),
    ),
)

# Sections B and D.2 of the appendix, and then our own.
SCENE_PRESETS = {
    "cle-mv": SceneSettings(),
    "cle-aug": _CLE_AUG,
    "black-aug": dataclasses.replace(_ONLY_TEST, colors=("black",)),
    "unseen-shape": dataclasses.replace(_ONLY_TEST, shapes=("cup", "car", "sphere", "diamond")),
    "shep7": SceneSettings(train=3000, views=15, min_objects=7, max_objects=7, layout="chain"),
    "miniature": _MINIATURE,
    "pastel": dataclasses.replace(
        _MINIATURE, layout="pastel", colors=("red", "blue", "green", "purple", "brown", "black")
    ),
    "tetrominoes": _TETROMINOES,
    "two-tetrominoes": dataclasses.replace(
        _TETROMINOES, train=12_000, size=21, min_objects=2, max_objects=2
    ),
    "everyday": _EVERYDAY,
    "unseen-everyday": dataclasses.replace(
        _EVERYDAY, train=0, validation=0, shapes=("cup", "jug", "shoe", "bag", "machine")
    ),
}

GENERATED_SHAPES = {"train": 5200, "validation": 260, "test": 520}


@dataclasses.dataclass(frozen=True)
class ShapeSettings:
    """A dataset of shapes. The cameras default to those of the IGE-Net authors' data tools."""

    train: int | None = setting(None, "Training shapes: 5,200 generated, or 80% of --meshes.")
    validation: int | None = setting(None, "Validation shapes: 260 generated, or 10% of --meshes.")
    test: int | None = setting(None, "Test shapes: 520 generated, or 10% of --meshes.")
    views: int = setting(24, "Views of each shape; 24 by default.")
    resolutions: tuple[int, ...] = setting((32, 64, 128, 256), "Of the grids; 32,64,128,256.")
    seed: int = setting(0, "The same seed gives the same data.")
    elevation: tuple[float, ...] = setting((25.0, 30.0), "Least and most, in degrees; 25,30.")
    distance: tuple[float, ...] = setting((DISTANCE,), "Least and most; 1.166. A shape spans 1.")
    categories: tuple[str, ...] = setting((), "Only these categories.")
    up: str = setting("", "The meshes' up axis, if not y (z for ModelNet and posed pictures).")
    assemblies: float = setting(0.0, "The share of generated training shapes that are abstract.")

    def __post_init__(self) -> None:
        _require_counts(self)
        require(1 <= self.views <= 1000, f"--views={self.views} is not in 1..1000.")
        require(
            self.resolutions and all(1 <= n <= MAX_RESOLUTION for n in self.resolutions),
            f"Each of --resolutions must be in 1..{MAX_RESOLUTION}.",
        )
        for name, low, high in (("elevation", -90, 90), ("distance", 0.55, 100)):
            span = getattr(self, name)
            require(
                len(span) in (1, 2) and low <= span[0] <= span[-1] <= high,
                f"--{name} must be one number, or the least and the most, in {low}..{high}.",
            )
        require(0 <= self.assemblies <= 1, "--assemblies must be in 0..1.")
        if self.up:
            choose("up axis", self.up.lower().lstrip("+-"), dict.fromkeys("xyz"))

    def counts(self) -> dict[str, int | None]:
        return {"train": self.train, "validation": self.validation, "test": self.test}
