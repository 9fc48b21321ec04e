"""Decides which meshes are objects, and what the user should be warned of."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from scene_objects.calibration.scene import Scene
from scene_objects.meshing.scoring import ScoredMesh


@dataclasses.dataclass(frozen=True)
class FilterConfig:
    """The rules that reject a mesh, and those that warn of one.

    Attributes:
        least_fit: A shape that does not explain its own masks is a reflection or a false match,
            unless it stands upright. A vase of twigs fits poorly too, as the twigs get no mesh.
        upright: The least height of such a mesh, as a share of its width.
        least_seen: A wall is extruded away from the cameras, so a smaller share of its mesh was
            seen. The limit is at most half of the best mesh's share.
        hover: A mesh rests on the support if the gap is less than this share of its size.
        poor_fit: A lower fit gets a warning.
        little_seen: So does a mesh of which a smaller share was seen.
        widest_gap: So do cameras that leave more degrees round the objects uncovered.
    """

    least_fit: float = 0.6
    upright: float = 0.5
    least_seen: float = 0.1
    hover: float = 0.15
    poor_fit: float = 0.75
    little_seen: float = 0.35
    widest_gap: float = 150.0


def rests(scene: Scene, one: ScoredMesh, config: FilterConfig = FilterConfig()) -> bool:
    """Whether a mesh reaches the support."""
    size = np.linalg.norm(np.ptp(one.mesh.vertices, axis=0))
    return scene.has_support and one.mesh.vertices[:, 2].min() < config.hover * size


def accepted(
    scene: Scene, meshes: Sequence[ScoredMesh], config: FilterConfig = FilterConfig()
) -> list[ScoredMesh]:
    """Those that are objects."""

    def is_plausible(one: ScoredMesh) -> bool:
        *widths, height = np.ptp(one.mesh.vertices, axis=0)
        stands = rests(scene, one, config) and height > config.upright * max(widths)
        return stands or one.fit >= config.least_fit

    least_seen = min(config.least_seen, max((each.seen for each in meshes), default=0) / 2)
    return [each for each in meshes if is_plausible(each) and each.seen >= least_seen]


def object_warnings(one: ScoredMesh, config: FilterConfig = FilterConfig()) -> tuple[str, ...]:
    poor = ("It explains the pictures poorly, and may be no object.",) * (one.fit < config.poor_fit)
    return poor + ("Most of it was never seen, and is a guess.",) * (one.seen < config.little_seen)


def capture_warnings(scene: Scene, config: FilterConfig = FilterConfig()) -> list[str]:
    warnings, count = [], len(scene.photos)
    angles = np.sort(scene.photos.cameras.azimuth)
    gap = float(np.diff(angles, append=angles[0] + 360).max())
    if count < 12:
        warnings.append(f"{count} views are few, so the shapes are rough. Take about 24.")
    if gap > config.widest_gap:
        warnings.append(
            f"The cameras cover {360 - gap:.0f}° of the way round, so the far sides are guessed."
        )
    if not scene.has_support:
        warnings.append("No support was seen, so up is the way that the cameras were held.")
    return warnings
