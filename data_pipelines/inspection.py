"""Summaries and contact sheets, which show a wrong axis or camera before any training."""

import dataclasses
import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from data_pipelines import images, sheets
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.as_scenes import CaptureScenes
from data_pipelines.formats.datasets import shape_folders
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.records import manifest
from data_pipelines.records.shapes import ShapeRecords
from data_pipelines.scenes.scene import Scene, SceneSource
from data_pipelines.scenes.sources import find_scenes
from data_pipelines.shapes.conversion import read_shape
from data_pipelines.shapes.shape import IMAGE_SIZE, Shape
from run_harness.errors import UserError, require
from run_harness.storage.files import PathLike

_LOG = logging.getLogger(__name__)
_SCENES, _SHAPES, _VIEWS = 6, 13, 10
_CHECKED = 2000  # Records of each split that are read through.
_POOR_AGREEMENT = 0.5
_SIDE, _PIXELS_AT_ONCE = 128, 2**24


@dataclasses.dataclass(frozen=True)
class Inspection:
    """What a source holds, as JSON and as a uint8 picture."""

    summary: dict[str, Any]
    sheet: np.ndarray


def inspect_scenes(path: PathLike, normalize: bool = False) -> Inspection:
    """Shows a few scenes with their masks, and their cameras from above and from the side."""
    collection = find_scenes(path)
    sources = {split: collection.open(split) for split in collection.openers}
    for source in sources.values():
        for index in range(min(len(source), _CHECKED)):
            source.read(index, lambda _: [0], 8)
    source = next(iter(sources.values()))
    scenes = [_thumbnails(source, index) for index in range(min(len(source), _SCENES))]
    scenes = [scene.normalized() if normalize else scene for scene in scenes]
    rows: dict[str, list[np.ndarray | None]] = {}
    for scene in scenes:
        rows[scene.name] = list(scene.images[:_VIEWS])
        if scene.cameras is not None:
            rows[scene.name] += [_draw_cameras(scene.cameras, axis) for axis in (1, 2)]
        if scene.masks is not None:
            rows[f"{scene.name} masks"] = list(sheets.color_labels(scene.masks[:_VIEWS]))
    first, known = scenes[0], [scene.cameras for scene in scenes if scene.cameras is not None]
    summary = {
        "kind": "scenes",
        "format": collection.format,
        "splits": {split: len(each) for split, each in sources.items()},
        "views": len(first),
        "image_size": source.read(0, lambda _: [0]).images.shape[1],
        "cameras": Cameras.joined(known).ranges() if known else None,
        "viewpoint_size": None if first.viewpoints is None else first.viewpoints.shape[1],
        "masks": first.masks is not None,
        "object_factors": first.objects is not None,
    }
    if isinstance(source, CaptureScenes):
        capture = source.capture(0)
        summary.update(
            cameras_from=capture.format,
            lenses=sorted({view.lens.distortion.name for view in capture}),
            depth=any(view.has_depth for view in capture),
            left_out=capture.left_out,
        )
    if collection.format == "dataset":
        stored = manifest.read(collection.path)
        summary.update({key: stored.get(key) for key in ("generator", "render_noise_rmse")})
    return Inspection(summary, sheets.sheet(rows, title=collection.path.name))


def _thumbnails(source: SceneSource, index: int) -> Scene:
    """A scene no larger than the sheet shows it. Large views are read a few at a time."""
    counts = []

    def first(count: int) -> list[int]:
        counts.append(count)
        return [0]

    side = source.read(index, first).images.shape[1]
    size, step = min(side, _SIDE), max(_PIXELS_AT_ONCE // side**2, 1)
    chunks = np.split(np.arange(counts[0]), range(step, counts[0], step))
    parts = [source.read(index, partial(_these, views), size) for views in chunks]
    return Scene.joined(parts)


def _these(views: np.ndarray, count: int) -> np.ndarray:
    return views


def _draw_cameras(cameras: Cameras, axis: int) -> np.ndarray:
    """Plots x against y or z: an arrow for each camera, and a cross at the origin."""
    figure = Figure(figsize=(1.28, 1.28), dpi=100)
    plot = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
    position, forward = cameras.position[:, [0, axis]], -cameras.pose[:, [0, axis], 2]
    plot.quiver(*position.T, *forward.T, color="tab:blue", scale=6, width=0.015)
    for view, (x, y) in enumerate(position[:_VIEWS]):
        plot.text(x, y, str(view), fontsize=6)
    reach = 1.3 * cameras.distance.max() + 1e-9
    plot.plot(0, 0, "k+")
    plot.set(xlim=(-reach, reach), ylim=(-reach, reach))
    caption = "from above" if axis == 1 else "z up"
    plot.text(0.03, 0.03, caption, fontsize=7, transform=plot.transAxes)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def inspect_shapes(path: PathLike, up: str = "") -> Inspection:
    """Draws the voxels' silhouette over a few shapes' pictures, and measures their agreement."""
    root = Path(path)
    summary, shapes = _stored_shapes(root) if manifest.is_dataset(root) else _raw_shapes(root, up)
    rows, agreements = {}, []
    for shape in shapes:
        views = range(min(len(shape.images), _VIEWS // 2))
        overlays, scores = zip(*(_overlay(shape, view) for view in views), strict=True)
        rows[f"{shape.category}\n{shape.name[:24]}"] = [*shape.images[views], *overlays]
        agreements += [score for score in scores if score is not None]
    agreement = round(float(np.mean(agreements)), 3) if agreements else None
    if agreement is not None and agreement < _POOR_AGREEMENT:
        _LOG.warning("The voxels and the pictures disagree. Check the cameras, and --up.")
    summary["cameras"] = Cameras.joined([shape.cameras for shape in shapes]).ranges()
    summary["silhouette_iou"] = agreement
    title = f"{root.name}. Green: picture and voxels. Red: voxels only. Blue: picture only."
    return Inspection({"kind": "shapes", **summary}, sheets.sheet(rows, title=title))


def _stored_shapes(root: Path) -> tuple[dict[str, Any], list[Shape]]:
    stored = manifest.read(root, "shapes")
    sources = [ShapeRecords(root, split) for split, count in stored["counts"].items() if count]
    require(sources, f"{root} has no shapes in any split.")
    resolution = min(stored["resolutions"], key=lambda n: abs(n - IMAGE_SIZE))
    shown: dict[str, int] = {}
    for source in sources:
        for index in range(min(len(source), _CHECKED)):
            category = source.read(index, lambda _: [0]).category
            if source is sources[0]:
                shown.setdefault(category, index)
    indices = list(dict.fromkeys([*shown.values(), *range(min(len(sources[0]), _SCENES))]))
    shapes = [sources[0].read(index, resolutions=[resolution]) for index in indices[:_SHAPES]]
    kept = {key: stored[key] for key in ("categories", "resolutions", "image_size", "skipped")}
    summary = {"format": "dataset", "splits": stored["counts"], "views": len(shapes[0].images)}
    return summary | kept, shapes


def _raw_shapes(root: Path, up: str) -> tuple[dict[str, Any], list[Shape]]:
    alone = shape_folders.ShapeFile("meshes", root.parent.name, root.stem, root, root.parent)
    listed = [alone] if root.is_file() else shape_folders.find(root)
    require(listed, f"{root} holds no meshes.")
    settings, shapes, skipped = ShapeSettings(views=5, resolutions=(IMAGE_SIZE,), up=up), [], []
    for index in np.unique(np.linspace(0, len(listed) - 1, _SHAPES).astype(int)):
        file = listed[index]
        try:
            shapes.append(read_shape(file, settings))
        except UserError as error:
            skipped.append({"source": f"{file.category}/{file.name}", "reason": str(error)})
    if not shapes:
        raise UserError(skipped[0]["reason"])
    return {
        "format": ", ".join(sorted({file.layout for file in listed})),
        "shapes": len(listed),
        "categories": sorted({file.category for file in listed}),
        "skipped": skipped,
    }, shapes


def _overlay(shape: Shape, view: int) -> tuple[np.ndarray, float | None]:
    """A tinted picture, and the IoU of its alpha, if any, with the voxels' silhouette."""
    from data_pipelines.geometry import frustum  # It loads TensorFlow, which scenes do not need.

    (grid,), picture = shape.grids.values(), shape.images[view]
    outline = frustum.from_world(grid, shape.cameras[view].vectors()).numpy().any(-1)
    voxels = images.resize(outline.astype(np.uint8), IMAGE_SIZE, labels=True) > 0
    has_alpha = picture[..., 3].min() < 128
    drawn = picture[..., 3] >= 128 if has_alpha else voxels
    tints = np.array([[255, 255, 255], [0, 60, 255], [255, 0, 0], [0, 200, 60]])[2 * voxels + drawn]
    overlay = ((images.flatten(picture) + tints) // 2).astype(np.uint8)
    iou = float((voxels & drawn).sum() / max((voxels | drawn).sum(), 1))
    return overlay, iou if has_alpha else None
