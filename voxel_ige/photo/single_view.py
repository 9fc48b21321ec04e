"""From one cut-out to a shape."""

import dataclasses
import logging

import numpy as np
import tensorflow as tf

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry import surfaces
from data_pipelines.geometry.fields import Field, Frustum
from data_pipelines.shapes import shape
from voxel_ige import world_grids
from voxel_ige.configs import MeshSettings, ViewSettings
from voxel_ige.model import IGENet
from voxel_ige.photo import (
    framing,
    graph_framing,
    outlines,
    postprocessing,
    symmetry,
    texture_photos,
)
from voxel_ige.photo.framing import Framed
from voxel_ige.photo.masks import Cutout
from voxel_ige.photo.result import Reconstruction, Workings

ELEVATION_LIMITS, FOV_LIMITS = (-20, 85), (15, 70)  # Of an estimated camera, in degrees.

_LOG = logging.getLogger(__name__)
_Z = np.array([0, 0, 1.0])
_ROUND_THE_CUBE = Field.empty([-0.6] * 3, [0.6] * 3, 1 / 50)


def default_camera(model: IGENet, view: ViewSettings | None = None) -> Cameras:
    """The camera of the settings. What they leave open is as usual, within the training range."""
    view, ranges = view or ViewSettings(), model.origin.camera_ranges
    usual = {"elevation": shape.ELEVATION, "distance": shape.DISTANCE, "fov": shape.FOV}
    values = {name: float(np.clip(usual[name], *ranges.get(name, (0, np.inf)))) for name in usual}
    values.update({name: getattr(view, name) for name in usual if getattr(view, name) is not None})
    return Cameras.orbit(view.azimuth, **values)


def single(
    model: IGENet, pixels: np.ndarray, cutout: Cutout, view: ViewSettings, mesh: MeshSettings
) -> Reconstruction:
    """Reconstructs a photo, given with its cut-out."""
    size, knows_photos = model.config.resolution, bool(model.config.camera_weight)
    framed, is_reframed = _framed(model, pixels, cutout, view)
    batch = images.to_floats(framed.shown)[None]
    if knows_photos:
        estimates, logits, camera = _with_mirror_images(model, batch, view)
    else:
        estimates, camera = [each[0] for each in model.infer(batch)], default_camera(model, view)
        logits = estimates[-1].numpy()
    differences = camera.outside(dict(model.origin.camera_ranges))
    model.origin.warn_unfamiliar(f"The camera of {cutout.name}", differences)

    if size > shape.IMAGE_SIZE:  # A finer mesh would only follow the pixels of the outline.
        block, size = size // shape.IMAGE_SIZE, shape.IMAGE_SIZE
        logits = logits.reshape([size, block] * 3).mean((1, 3, 5))
    frustum, unmended = Frustum.round_origin(camera), logits
    if knows_photos:
        logits = symmetry.mended(logits, frustum, _ROUND_THE_CUBE)
    logits = outlines.fitted(logits, outlines.distances(framed.detailed[..., 3], size))
    field = frustum.onto(
        postprocessing.lattice(frustum.onto(_ROUND_THE_CUBE, logits), size), logits
    )
    solid = postprocessing.solid(field, 1 / size, [framed.detailed], [camera], _Z, mesh, mesh.stand)
    if knows_photos and is_reframed:  # An export places its grid in the same way.
        alpha = images.to_floats(framed.detailed[..., 3])
        centre, diagonal = graph_framing.bounding_cube(unmended, alpha, camera.vectors())
        middle, scale = centre.numpy().astype(float), 1 / float(diagonal)
        solid = dataclasses.replace(solid, part=solid.part.moved(-middle).scaled(scale))
        frustum = frustum.rebased(middle, np.eye(3), scale)

    turn = surfaces.to_z_up(view.up).T
    upright = world_grids.world_grid(
        estimates[-1], frustum, view.resolution or model.config.resolution
    )
    placed = postprocessing.placed(solid.part.mapped(turn), turn @ _Z, mesh)
    steps = [frustum.onto(_ROUND_THE_CUBE, each.numpy()) for each in estimates]
    photo = texture_photos.of_cutout(cutout, frustum.camera.cropped(*framed.box), pixels)
    return Reconstruction(
        framed.shown,
        frustum.camera,
        estimates,
        surfaces.turn_grid(upright, turn),
        solid=dataclasses.replace(solid, part=placed),
        angles=(float(camera.elevation), float(camera.fov)),
        cutouts=[cutout],
        workings=Workings(solid, steps, frustum.camera, _Z, [photo]),
    )


def _framed(
    model: IGENet, pixels: np.ndarray, cutout: Cutout, view: ViewSettings
) -> tuple[Framed, bool]:
    """Also tells whether the object was centred and scaled."""
    camera, knows_photos = default_camera(model, view), bool(model.config.camera_weight)
    span = float(camera.intrinsics[0] / camera.distance)
    if knows_photos and None in (view.distance, view.fov):
        span = shape.SPAN
    # A model that has learned from photos wants them tightly framed, and renderings as they are.
    may_stay = not knows_photos or view.distance is not None or len(pixels) == shape.IMAGE_SIZE
    if (
        cutout.source == "none"
        or view.framing == "never"
        or (view.framing == "auto" and may_stay and framing.is_framed(cutout, span))
    ):
        square = np.array(images.central_square(*cutout.size))
        if cutout.source != "none" and ((square - cutout.box) * [1, 1, -1, -1] > 0.01).any():
            _LOG.warning(
                "--framing=never cuts off what is outside the middle square of %s.", cutout.name
            )
        return framing.in_place(pixels, cutout, model.config.picture_size), False
    return framing.centred(cutout, span, model.config.picture_size), True


def _with_mirror_images(
    model: IGENet, batch: np.ndarray, view: ViewSettings
) -> tuple[list[tf.Tensor], np.ndarray, Cameras]:
    """Returns the picture's own estimates, the logits to mesh, and the camera.

    The last two are means with what the mirrored picture gives.
    """
    seen, estimates = model.look(np.concatenate([batch, batch[:, :, ::-1, ::-1]]))
    angles = np.asarray(seen.angles) * [[1, 1, 1], [1, 1, -1]]
    camera, (own, other) = _estimated_camera(view, *angles.mean(0).tolist()), estimates[-1].numpy()
    return [each[0] for each in estimates], (own + other[:, ::-1]) / 2, camera


def _estimated_camera(view: ViewSettings, elevation: float, fov: float, roll: float) -> Cameras:
    """The settings' camera, with the model's estimates for what they leave open."""
    if view.fov is not None:
        fov = view.fov
    elif view.distance is not None:
        fov = float(np.degrees(2 * np.arctan(0.5 / (shape.SPAN * view.distance))))
    else:
        fov = float(np.clip(fov, *FOV_LIMITS))
    distance = view.distance or 0.5 / np.tan(np.radians(fov) / 2) / shape.SPAN
    if view.elevation is not None:
        return Cameras.orbit(view.azimuth, view.elevation, distance, fov)
    elevation = np.clip(elevation, *ELEVATION_LIMITS)
    return Cameras.orbit(view.azimuth, elevation, distance, fov).rolled(roll)
