"""What a user may say about the real size and mass of the objects."""

import dataclasses

from run_harness.cli import setting
from run_harness.errors import require

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


@dataclasses.dataclass(frozen=True)
class AssetSettings:
    """Where the real size comes from, and how heavy the objects are."""

    marker_size: float | None = setting(
        None, "The side in metres of the black square of ArUco or AprilTag markers in the photos."
    )
    unit: str | None = setting(None, "Of the cameras that you give: m, cm or mm.")
    density: float = setting(500.0, "Of the objects, in kg/m³; 500 by default.")

    def __post_init__(self) -> None:
        require(
            self.marker_size is None or 0 < self.marker_size < 2,
            "--marker_size is in metres, above 0 and below 2. For 33 mm, write 0.033.",
        )
        require(self.unit is None or self.unit in METRES, "--unit must be m, cm or mm.")
        require(
            not (self.marker_size and self.unit),
            "--marker_size and --unit each set the real size. Give only one.",
        )
        require(1 <= self.density <= 30_000, "--density is in kg/m³, in 1..30000. Water has 1000.")
