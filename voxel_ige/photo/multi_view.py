"""From several cut-outs of one object, and their cameras, to one shape."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy.special import expit

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry.fields import Field
from run_harness.errors import require
from voxel_ige.configs import MeshSettings, ViewSettings
from voxel_ige.model import IGENet
from voxel_ige.photo import fusion, posed_views, postprocessing, texture_photos
from voxel_ige.photo.masks import Cutout
from voxel_ige.photo.result import Reconstruction, Workings


def several(
    model: IGENet,
    cutouts: Sequence[Cutout],
    cameras: Cameras,
    view: ViewSettings,
    mesh: MeshSettings,
) -> Reconstruction:
    """Reconstructs one object from its cut-outs, and a list of their photos' cameras."""
    size, up = model.config.resolution, posed_views.up_of(cameras)
    centre = posed_views.meeting_point(cutouts, cameras)
    views = posed_views.aim(cutouts, cameras, centre, up, model.config.picture_size)
    steps = fusion.fuse(model, views, posed_views.lattice_for(views, centre, size))
    last = steps[-1]
    field = fusion.within_outlines(
        last.resampled(postprocessing.lattice(last, size, -4.0)), views, size
    )
    require(
        (field.values > 0).any(),
        "The pictures have no shape in common. Check that each has its own camera, and that the "
        "masks all show the same object.",
    )
    cell = float(np.mean([each.frustum.far - each.frustum.near for each in views])) / size
    pictures = [each.framed.detailed for each in views]
    aimed = [each.frustum.camera for each in views]
    solid = postprocessing.solid(field, cell, pictures, aimed, up, mesh, stand=False)
    low, high = field.bounds()
    side, resolution = float(np.linalg.norm(high - low)), view.resolution or size
    cube = Field.empty((low + high - side) / 2, (low + high + side) / 2, side / resolution)
    occupancy = expit(field.resampled(cube).values)
    photos = [texture_photos.of_cutout(c, c.camera(cameras[n])) for n, c in enumerate(cutouts)]
    return Reconstruction(
        views[0].framed.shown,
        aimed[0],
        [tf.constant(views[0].frustum.sample(step, size)) for step in steps],
        occupancy,
        (*((low + high) / 2).tolist(), side),
        dataclasses.replace(solid, part=postprocessing.placed(solid.part, up, mesh)),
        cutouts=cutouts,
        workings=Workings(solid, steps, aimed[0], up, photos),
    )
