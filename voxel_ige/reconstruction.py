"""From one photo, or several with their cameras, to a shape."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.special import expit

from data_pipelines import images, shape
from data_pipelines.cameras import Cameras
from data_pipelines.geometry import surfaces
from data_pipelines.geometry.fields import Field, Frustum
from data_pipelines.namespace import lazy
from run_harness.errors import UserError, require
from run_harness.files import PathLike
from voxel_ige import figures, finishing, framing, fusion, leveling, masks, outlines, posed_views
from voxel_ige.configs import MeshSettings, ViewSettings
from voxel_ige.masks import Cutout
from voxel_ige.model import IGENet
from voxel_ige.result import Reconstruction, Workings

__getattr__ = lazy("voxel_ige", {"reconstruct_files": "batch"})

Picture = np.ndarray | PathLike

_LOG = logging.getLogger(__name__)
_Z = np.array([0, 0, 1.0])
_MESH_CELLS = 112  # Along the diagonal of the shape's box, unless the model has more.


def default_camera(model: IGENet, view: ViewSettings | None = None) -> Cameras:
    """The camera of the settings. What they leave open is as usual, within the training range."""
    view, ranges = view or ViewSettings(), model.origin.camera_ranges
    usual = {"elevation": shape.ELEVATION, "distance": shape.DISTANCE, "fov": shape.FOV}
    values = {name: float(np.clip(usual[name], *ranges.get(name, (0, np.inf)))) for name in usual}
    values.update({name: getattr(view, name) for name in usual if getattr(view, name) is not None})
    return Cameras.orbit(view.azimuth, **values)


def reconstruct(
    model: IGENet,
    picture: Any,
    view: ViewSettings | None = None,
    *,
    mask: Any = None,
    cameras: Cameras | Sequence[Cameras] | None = None,
    mesh: MeshSettings | None = None,
) -> Reconstruction:
    """Reconstructs the object in a photo, or in several whose cameras are known.

    Args:
        model: A trained model.
        picture: A file, or an RGB or RGBA array of any size; with `cameras`, a list of them.
        view: A single photo's camera, if it is known, and the frame of the result.
        mask: A file or an array that is not 0 on the object, or "none" to take the picture as it
            is; with `cameras`, a list. By default the mask is the alpha channel, or else is found.
        cameras: One for each picture, in any frame and unit. The result is in the same.
        mesh: Its size, origin and triangle budget.
    """
    view, mesh = view or ViewSettings(), mesh or MeshSettings()
    if cameras is None:
        require(not _is_list(picture), "Several pictures of one object need their cameras.")
        return single(model, *prepare(picture, mask), view, mesh)
    pictures: Sequence[Any] = list(picture) if _is_list(picture) else [picture]
    given: Sequence[Any] = [mask] * len(pictures)
    if _is_list(picture) and isinstance(mask, list | tuple | np.ndarray):
        given = list(mask)
    listed = [cameras] if isinstance(cameras, Cameras) else cameras
    poses = Cameras.joined([each[None] if each.pose.ndim == 2 else each for each in listed])
    require(
        0 < len(pictures) == len(poses) == len(given),
        f"There are {len(pictures)} pictures, {len(poses)} cameras and {len(given)} masks.",
    )
    cutouts = [prepare(*each)[1] for each in zip(pictures, given, strict=True)]
    return several(model, cutouts, poses, view, mesh)


def _is_list(pictures: object) -> bool:
    return isinstance(pictures, list | tuple) or getattr(pictures, "ndim", 0) == 4


def prepare(
    picture: Picture, mask: Picture | None = None, name: object = None
) -> tuple[np.ndarray, Cutout]:
    """Reads a photo and cuts its object out, with a warning if the mask is doubtful."""
    is_array = isinstance(picture, np.ndarray)
    name = name or ("The picture" if is_array else picture)
    pixels = images.to_bytes(picture) if isinstance(picture, np.ndarray) else images.read(picture)
    require(
        pixels.ndim == 3 and pixels.shape[-1] in (3, 4) and pixels.size,
        f"{name} is not RGB or RGBA: {pixels.shape}.",
    )
    is_whole = isinstance(mask, str) and mask == "none"
    cover = None if mask is None or is_whole else masks.read(mask)
    try:
        cutout = masks.whole(pixels) if is_whole else masks.cut_out(pixels, cover)
    except UserError as error:
        raise UserError(f"{name} {error}") from None
    for doubt in cutout.doubts:
        _LOG.warning("%s %s.", name, doubt)
    return pixels, cutout


def single(
    model: IGENet, pixels: np.ndarray, cutout: Cutout, view: ViewSettings, mesh: MeshSettings
) -> Reconstruction:
    """Reconstructs what `prepare` returned."""
    size, knows_cameras = model.config.resolution, bool(model.config.camera_weight)
    camera = default_camera(model, view)
    span = float(camera.intrinsics[0] / camera.distance)
    if knows_cameras and None in (view.distance, view.fov):
        span = shape.SPAN
    # A model that has learned from photos wants them tightly framed, and renderings as they are.
    may_stay = not knows_cameras or view.distance is not None or len(pixels) == shape.IMAGE_SIZE
    stays = (
        cutout.source == "none"
        or view.framing == "never"
        or (view.framing == "auto" and may_stay and framing.is_framed(cutout, span))
    )
    framed = framing.in_place(pixels, cutout) if stays else framing.centred(cutout, span)
    batch = images.to_floats(framed.shown)[None]
    if knows_cameras:
        seen, estimates = model.look(batch)
        camera = _estimated_camera(view, *seen.angles[0].numpy().tolist())
    else:
        estimates = model.infer(batch)
    estimates = [logits[0] for logits in estimates]
    model.origin.warn_unfamiliar("The camera", camera.outside(dict(model.origin.camera_ranges)))

    logits = outlines.fitted(
        estimates[-1].numpy(), outlines.distances(framed.detailed[..., 3], size)
    )
    frustum, cube = Frustum.round_origin(camera), Field.empty([-0.6] * 3, [0.6] * 3, 1 / 50)
    if knows_cameras and view.elevation is None and mesh.stand:
        frustum = frustum.rebased(np.zeros(3), leveling.levelling(frustum.onto(cube, logits)), 1)
    angles = float(frustum.camera.elevation), float(camera.fov)
    field = frustum.onto(_fine_lattice(frustum.onto(cube, logits), size), logits)
    solid = finishing.solid(
        field, 1 / size, [framed.detailed], [frustum.camera], _Z, mesh, mesh.stand
    )
    if knows_cameras and not stays and len(solid.part.faces):  # Framing only guessed these two.
        low, high = solid.part.vertices.min(0), solid.part.vertices.max(0)
        middle, scale = (low + high) / 2, float(1 / np.linalg.norm(high - low))
        solid = dataclasses.replace(solid, part=solid.part.moved(-middle).scaled(scale))
        frustum = frustum.rebased(middle, np.eye(3), scale)

    turn = surfaces.to_z_up(view.up).T
    upright = figures.world_grid(estimates[-1], frustum, view.resolution or size)
    steps = [frustum.onto(cube, each.numpy()) for each in estimates]
    return Reconstruction(
        framed.shown,
        frustum.camera,
        estimates,
        surfaces.turn_grid(upright, turn),
        solid=dataclasses.replace(
            solid, part=finishing.placed(solid.part.mapped(turn), turn @ _Z, mesh)
        ),
        angles=angles,
        cutouts=[cutout],
        workings=Workings(solid, steps, frustum.camera, _Z),
    )


def _estimated_camera(view: ViewSettings, elevation: float, fov: float, roll: float) -> Cameras:
    """The settings' camera, with the model's estimates for what they leave open."""
    if view.fov is not None:
        fov = view.fov
    elif view.distance is not None:
        fov = float(np.degrees(2 * np.arctan(0.5 / (shape.SPAN * view.distance))))
    else:
        fov = float(np.clip(fov, 15, 70))
    distance = view.distance or 0.5 / np.tan(np.radians(fov) / 2) / shape.SPAN
    if view.elevation is not None:
        return Cameras.orbit(view.azimuth, view.elevation, distance, fov)
    return Cameras.orbit(view.azimuth, np.clip(elevation, -20, 85), distance, fov).rolled(roll)


def _fine_lattice(coarse: Field, resolution: int) -> Field:
    """An empty lattice for meshing, close round the shape in a coarse field."""
    low, high = coarse.bounds(min(-2.0, float(coarse.values.max()) - 1))
    spacing = float(np.linalg.norm(high - low)) / max(_MESH_CELLS, resolution)
    margin = coarse.spacing + 2 * spacing
    return Field.empty(low - margin, high + margin, spacing)


def several(
    model: IGENet,
    cutouts: Sequence[Cutout],
    cameras: Cameras,
    view: ViewSettings,
    mesh: MeshSettings,
    up: np.ndarray | None = None,
) -> Reconstruction:
    """Reconstructs one object from its cut-outs, and a list of their photos' cameras."""
    size, up = model.config.resolution, posed_views.up_of(cameras) if up is None else up
    centre = posed_views.meeting_point(cutouts, cameras)
    views = [posed_views.aimed(each, cameras[i], centre, up) for i, each in enumerate(cutouts)]
    steps = fusion.fuse(model, views, posed_views.lattice_for(views, centre, size))
    last = steps[-1]
    field = fusion.within_outlines(last.resampled(_fine_lattice(last, size)), views, size)
    require(
        (field.values > 0).any(),
        "The pictures have no shape in common. Check that each has its own camera, and that the "
        "masks all show the same object.",
    )
    cell = float(np.mean([each.frustum.far - each.frustum.near for each in views])) / size
    pictures = [each.framed.detailed for each in views]
    aimed = [each.frustum.camera for each in views]
    solid = finishing.solid(field, cell, pictures, aimed, up, mesh, stand=False)
    low, high = field.bounds()
    side, resolution = float(np.linalg.norm(high - low)), view.resolution or size
    cube = Field.empty((low + high - side) / 2, (low + high + side) / 2, side / resolution)
    occupancy = expit(field.resampled(cube).values)
    return Reconstruction(
        views[0].framed.shown,
        aimed[0],
        [tf.constant(views[0].frustum.sample(step, size)) for step in steps],
        occupancy,
        (*((low + high) / 2).tolist(), side),
        dataclasses.replace(solid, part=finishing.placed(solid.part, up, mesh)),
        cutouts=cutouts,
        workings=Workings(solid, steps, aimed[0], up),
    )
