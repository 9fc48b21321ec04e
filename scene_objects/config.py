"""What a user may tell `extract`. None of it is required."""

import dataclasses

from run_harness.cli import setting
from run_harness.errors import require

MAX_OBJECTS = 254


@dataclasses.dataclass(frozen=True)
class Settings:
    """How the objects are extracted."""

    objects: int = setting(0, "How many there are, if you know; 0 finds out.")
    box: tuple[float, ...] = setting(
        (), "Look only in here: low x,y,z and high x,y,z, as the cameras."
    )
    depth: bool = setting(True, "Use the capture's depth maps, if it has any.")
    masks: bool = setting(True, "Use the capture's masks, if it has any.")
    segmenter: bool = setting(True, "Ask SAM 2.1 where objects part. It is downloaded once.")
    completion: bool = setting(True, "Let the learned energy supply what no camera saw.")
    max_views: int = setting(32, "Use at most this many views, well spread; 32 by default.")
    side: int = setting(512, "Look for objects at this many pixels a side; 512.")
    triangles: int = setting(20_000, "At most this many in each mesh; 20,000. 0 keeps all.")

    def __post_init__(self) -> None:
        require(0 <= self.objects <= MAX_OBJECTS, f"--objects must be in 0..{MAX_OBJECTS}.")
        require(5 <= self.max_views <= 256, "--max_views must be in 5..256.")
        require(64 <= self.side <= 2048, "--side must be in 64..2048.")
        require(self.triangles == 0 or self.triangles >= 20, "--triangles must be 20 or more.")
        sides = [high - low for low, high in zip(self.box[:3], self.box[3:], strict=False)]
        require(
            not self.box or (len(self.box) == 6 and all(0 < side < 1e30 for side in sides)),
            "--box must be six numbers: the lowest x,y,z, and then the highest.",
        )


@dataclasses.dataclass(frozen=True)
class TableSettings:
    """A generated capture of objects on a table."""

    objects: int = setting(5, "How many; 5 by default.")
    views: int = setting(24, "Pictures; 24 by default.")
    width: int = setting(400, "Of each picture, whose shape is 4:3; 400 by default.")
    arc: float = setting(360.0, "Degrees that the camera walks round; 360 by default.")
    gap: float = setting(0.025, "Between the objects, in metres; 0.025 by default.")
    plain: bool = setting(False, "A table of one colour, in place of wood.")
    pose_noise: float = setting(0.0, "Degrees by which the stated cameras are turned at random.")
    seed: int = setting(0, "The same seed gives the same table.")
    meshes: str = setting("", "A folder of meshes with y up, in place of generated shapes.")
    copies: bool = setting(False, "All objects have the same shape, size and colours.")
    sizes: tuple[float, ...] = setting((0.13, 0.24), "The least and greatest size, in metres.")
    gloss: float = setting(0.0, "The strength of the highlights on the glossiest object, to 1.")
    printed: bool = setting(False, "A table with bold print on it, in place of wood.")
    hard_shadows: bool = setting(False, "One lamp gives most of the light.")
    table: bool = setting(True, "Without it, the objects hang in the air.")
    turntable: bool = setting(False, "The objects turn, and the lamps and the backdrop do not.")

    def __post_init__(self) -> None:
        limits = {
            "objects": (0, 20),
            "views": (1, 1000),
            "width": (64, 2048),
            "arc": (1, 360),
            "gap": (0, 0.2),
            "gloss": (0, 1),
            "pose_noise": (0, 180),
        }
        for name, (low, high) in limits.items():
            require(low <= getattr(self, name) <= high, f"--{name} must be in {low}..{high}.")
        require(self.width % 8 == 0, "--width must be a multiple of 8.")
        require(
            len(self.sizes) == 2 and 0.02 <= self.sizes[0] <= self.sizes[1] <= 0.5,
            "--sizes must be two lengths from 0.02 to 0.5, the smaller first.",
        )
