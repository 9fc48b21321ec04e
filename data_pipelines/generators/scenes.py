"""Generates multi-view scenes like those of the MulMON appendix, section B."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.generators.layouts import LAYOUTS, check_shapes
from data_pipelines.generators.settings import SceneSettings
from data_pipelines.geometry.mesh import Part
from data_pipelines.records import builder, manifest, scenes as scene_records
from data_pipelines.records.sources import Sources
from data_pipelines.records.tfrecords import Features
from data_pipelines.scenes.scene import Scene
from run_harness.errors import UserError
from run_harness.storage.files import PathLike

_VISIBLE_SHARE = 0.004


class SceneRenderer(Protocol):
    """A scene that is ready to be seen from any camera."""

    def picture(self, camera: Cameras, size: int, samples: int, seed: int) -> np.ndarray: ...

    def mask(self, camera: Cameras, size: int) -> np.ndarray: ...


def generate_scenes(
    out: PathLike, settings: SceneSettings, job: builder.Job | None = None
) -> dict[str, Any] | None:
    """Renders a dataset of scenes, and returns its manifest. See `builder.build`."""
    check_shapes(settings)
    generator = dataclasses.asdict(settings)
    for name in ("table_edges", "light_pools"):  # So a build that began without them resumes.
        if not generator[name]:
            del generator[name]
    plan = {
        "kind": "scenes",
        "image_size": settings.size,
        "seed": settings.seed,
        "generator": generator,
        "render_noise_rmse": round(render_noise(settings), 4),
    }
    items = {split: range(getattr(settings, split)) for split in manifest.SPLITS}
    sources = Sources(Path(settings.meshes)) if settings.meshes else None
    make = functools.partial(_record, settings)
    return builder.build(out, plan, items, make, job, sources=sources)


def generate_scene(settings: SceneSettings, split: str, index: int) -> Scene:
    """Renders one scene, which depends only on the settings and its place in the dataset."""
    scene, renderer, seeds = _set_up(settings, split, index)
    assert scene.cameras is not None
    pictures = [
        renderer.picture(scene.cameras[view], settings.size, settings.samples, seed)
        for view, seed in enumerate(seeds)
    ]
    return dataclasses.replace(scene, images=np.stack(pictures))


def render_noise(settings: SceneSettings, scenes: int = 6) -> float:
    """Estimates the noise in a picture as MulMON's `rmse`, from pairs of independent renders."""
    squared_errors = []
    for index in range(scenes):
        try:
            scene, renderer, _ = _set_up(dataclasses.replace(settings, views=1), "train", index)
        except UserError:  # A crowd may need all the views for each object to show in one.
            scene, renderer, _ = _set_up(settings, "train", index)
        assert scene.cameras is not None
        first, second = (
            renderer.picture(scene.cameras[0], settings.size, settings.samples, seed) / 255
            for seed in (0, 1)
        )
        squared_errors.append(np.square(first - second).sum(-1).mean() / 2)
    return float(np.sqrt(np.mean(squared_errors)))


def _record(settings: SceneSettings, split: str, index: int) -> Features:
    return scene_records.to_features(generate_scene(settings, split, index))


def _set_up(
    settings: SceneSettings, split: str, index: int
) -> tuple[Scene, SceneRenderer, list[int]]:
    """Draws all of a scene but its pictures, and a render seed for each of those."""
    from data_pipelines.rendering import path_tracer

    random = np.random.default_rng([settings.seed, manifest.SPLITS.index(split), index])
    layout = LAYOUTS[settings.layout]
    cameras = layout.cameras(settings, random)
    lighting = path_tracer.Lighting(
        offsets=settings.light_jitter * random.uniform(-1.5, 1.5, (3, 3)),
        gains=np.exp(settings.light_jitter * random.uniform(-0.3, 0.3, 4)),
    )

    def studio(objects: list[dict[str, Any]], parts: list[Part]) -> SceneRenderer:
        metal = [factors["material"] == "metal" for factors in objects]
        solids = list(map(path_tracer.Solid, parts, metal))
        return path_tracer.SceneRenderer(solids, lighting, layout.ground)

    seeds = random.integers(2**20, size=settings.views).tolist()
    count = int(random.integers(settings.min_objects, settings.max_objects + 1))
    for _ in range(50):
        if not (arranged := layout.arrange(settings, count, random)):
            continue
        objects, parts = arranged
        renderer = (
            layout.renderer(settings, parts, random) if layout.renderer else studio(objects, parts)
        )
        masks = np.stack([renderer.mask(cameras[v], settings.size) for v in range(settings.views)])
        shares = [(masks == number).mean((1, 2)).max() for number in range(1, count + 1)]
        if min(shares) >= _VISIBLE_SHARE * layout.ground:
            name = f"{split}-{index:05}"
            return Scene(name, np.empty(0), cameras, masks=masks, objects=objects), renderer, seeds
    raise UserError(f"{count} objects do not fit on the ground in sight. Lower --max_objects.")
