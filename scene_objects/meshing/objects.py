"""Makes the mesh of each object that was found."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from data_pipelines.geometry import meshing
from scene_objects import threads
from scene_objects.calibration.scene import Scene, depth_points
from scene_objects.completion.bounds import free_space
from scene_objects.config import Settings
from scene_objects.instances.surface import SUPPORT, Surface
from scene_objects.instances.tracking import Instances
from scene_objects.meshing import crops, refinement, scoring
from scene_objects.meshing.scoring import ScoredMesh

_FEWEST_OUTLINES = 3
_DEEPEST_FLOOR = 0.08  # In the workspace's radii, under the support plane.


def reconstruct(
    scene: Scene,
    surface: Surface,
    instances: Instances,
    settings: Settings,
    tick: Callable[[], object] = lambda: None,
    numbers: Sequence[int] = (),
) -> list[ScoredMesh]:
    """An object that the user masked always gets a mesh. Others need outlines that agree.

    `numbers` chooses some of the objects.
    """
    photos, are_masked = scene.photos, (scene.photos.masks > 0).any()
    complete = _completer() if settings.completion and instances.numbers else None
    ground = depth_points(photos, photos.depths * (surface.pixels == SUPPORT), 20_000)
    clouds = {number: surface.points[instances.owners == number] for number in instances.numbers}
    config = refinement.RefinementConfig()
    config = dataclasses.replace(config, widest_gap=1.0) if are_masked else config

    def of_object(number: int) -> ScoredMesh | None:
        tick()
        if instances.is_outlined[:, number].sum() < _FEWEST_OUTLINES and not are_masked:
            return None
        points = clouds[number]
        others = [cloud for other, cloud in clouds.items() if other != number]
        floor = _local_floor(points, ground) if scene.has_support else None
        bound = free_space(points, others, floor)
        observations = crops.observe(scene, instances, number, points)
        part = refinement.reconstruct(observations, points, bound, floor, complete, config)
        if not len(part.faces):
            if not are_masked:
                return None
            part = refinement.envelope(points, surface.spacing)
        return scoring.score(meshing.simplified(part, settings.triangles or 10**9), observations)

    chosen = [number for number in instances.numbers if not numbers or number in numbers]
    return [each for each in threads.each(of_object, chosen) if each]


def _local_floor(points: np.ndarray, ground: np.ndarray) -> float:
    """The height of the support round an object, which on a board or a carpet is not quite 0."""
    low, high = points[:, :2].min(0), points[:, :2].max(0)
    is_near = (np.abs(ground[:, :2] - (low + high) / 2) < 0.5 * (high - low) + 0.03).all(1)
    heights = ground[is_near & (ground[:, 2] > -_DEEPEST_FLOOR), 2]
    return float(np.median(heights)) if len(heights) >= 30 else 0.0


@functools.cache
def _completer() -> refinement.Completer:
    from scene_objects.completion.runs import RUNS

    return RUNS.load().complete
