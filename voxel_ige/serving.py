"""IGE-Net as a SavedModel, with the inner loop inside."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipelines.cameras.pinhole import VECTOR_SIZE, Cameras
from data_pipelines.geometry import frustum
from data_pipelines.geometry.graphics import rotation_matrix_3d
from data_pipelines.shapes.shape import IMAGE_SIZE, SPAN
from run_harness.storage import export as saved_models
from run_harness.storage.files import PathLike
from voxel_ige.model import IGENet
from voxel_ige.photo import graph_framing
from voxel_ige.photo.single_view import ELEVATION_LIMITS, FOV_LIMITS, default_camera

_SPECS = {
    "images": tf.TensorSpec([None, IMAGE_SIZE, IMAGE_SIZE, 3], tf.uint8),
    "images_bytes": tf.TensorSpec([None], tf.string),
    "cameras": tf.TensorSpec([None, VECTOR_SIZE]),
}
_CAMERA = tf.TensorSpec([VECTOR_SIZE])
_EMPTY = -10.0  # The logit outside the frustum.
_BITS = 2 ** np.arange(7, -1, -1, dtype=np.uint8)


def export(model: IGENet, out: PathLike) -> Path:
    """Exports a model, and returns the version's folder."""
    about = saved_models.described(model, default_camera=default_camera(model).vectors().tolist())
    frozen = model.frozen_network().weights if model.config.dinov2 else []
    return saved_models.save(out, model.weights + frozen, _signatures(model), about)


def _signatures(model: IGENet) -> dict[str, Any]:
    resolution, estimates_camera = model.config.resolution, bool(model.config.camera_weight)
    usual, size = default_camera(model), model.config.picture_size
    span = SPAN if estimates_camera else float(usual.intrinsics[0] / usual.distance)

    def frustum_logits(images: tf.Tensor) -> dict[str, tf.Tensor]:
        seen, estimates = model.look(tf.cast(images, tf.float32) / 255)
        return {"logits": estimates[-1], **({} if seen.angles is None else {"angles": seen.angles})}

    def posed(shown: tf.Tensor, camera: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        logits = frustum_logits(shown[None])["logits"][0]
        return frustum.to_world(logits, camera, resolution, _EMPTY), camera

    def unposed(picture: tf.Tensor, camera: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Follows `single_view.single`."""
        framed = graph_framing.frame(picture, span, size, keeps_any_size=not estimates_camera)
        if not estimates_camera:
            return posed(framed.shown, camera)
        both = frustum_logits(tf.stack([framed.shown, framed.shown[:, ::-1, ::-1]]))
        camera = _estimated_camera(tf.reduce_mean(both["angles"] * [[1, 1, 1], [1, 1, -1]], 0))
        own, mirrored = tf.unstack(both["logits"], 2)
        centre, side = graph_framing.bounding_cube(own + mirrored[:, ::-1], framed.alpha, camera)
        centre, side = (
            tf.where(framed.is_reframed, *each) for each in ((centre, 0.0), (side, 1.0))
        )
        grid = frustum.to_world(own, camera, resolution, _EMPTY, centre, side)
        pose = tf.reshape(camera[:12], [3, 4])
        pose = tf.concat([pose[:, :3], (pose[:, 3:] - centre[:, None]) / side], 1)
        return grid, tf.concat([tf.reshape(pose, [12]), camera[12:]], 0)

    @tf.function(input_signature=[tf.TensorSpec([None, None, 4]), _CAMERA], autograph=False)
    def reconstruct(picture: tf.Tensor, camera: tf.Tensor) -> dict[str, tf.Tensor]:
        is_unposed = tf.reduce_all(tf.abs(camera - usual.vectors()) < 1e-5)
        grid, used = tf.cond(
            is_unposed,
            lambda: unposed(picture, camera),
            lambda: posed(saved_models.central_square(picture, size), camera),
        )
        packed = tf.reduce_sum(tf.cast(tf.reshape(grid > 0, [-1, 8]), tf.uint8) * _BITS, -1)
        return {"grid": packed, "resolution": tf.constant(resolution), "camera": used}

    def for_each(decode: Any, pictures: tf.Tensor, cameras: tf.Tensor) -> dict[str, tf.Tensor]:
        return tf.map_fn(
            lambda one: reconstruct(decode(one[0]), one[1]),
            (pictures, cameras),
            fn_output_signature={"grid": tf.uint8, "resolution": tf.int32, "camera": _CAMERA},
            parallel_iterations=1,
        )

    def serving_default(images: tf.Tensor, cameras: tf.Tensor) -> dict[str, tf.Tensor]:
        return for_each(_opaque, images, cameras)

    def encoded(images_bytes: tf.Tensor, cameras: tf.Tensor) -> dict[str, tf.Tensor]:
        return for_each(_decoded, images_bytes, cameras)

    functions = (serving_default, encoded, frustum_logits)
    return {each.__name__: saved_models.signature(_SPECS)(each) for each in functions}


def _opaque(image: tf.Tensor) -> tf.Tensor:
    return tf.pad(tf.cast(image, tf.float32), [[0, 0], [0, 0], [0, 1]], constant_values=255)


def _decoded(contents: tf.Tensor) -> tf.Tensor:
    orientation = graph_framing.exif_orientation(contents)
    return graph_framing.upright(saved_models.decode_rgba(contents), orientation)


def _estimated_camera(angles: tf.Tensor) -> tf.Tensor:
    """The vector of a camera over +x, from the model's elevation, field of view and roll."""
    limits = np.array([ELEVATION_LIMITS, FOV_LIMITS, (-180, 180)], np.float32).T
    elevation, fov, roll = tf.unstack(tf.clip_by_value(angles, *limits) * (np.pi / 180))
    lifted = rotation_matrix_3d.from_axis_angle([0.0, 1.0, 0.0], -elevation[None])
    rolled = rotation_matrix_3d.from_axis_angle([0.0, 0.0, 1.0], roll[None])
    axes = lifted @ np.float32(Cameras.orbit(0, 0, 1, 1).pose[:, :3]) @ rolled
    focal = 0.5 / tf.tan(fov / 2)
    pose = tf.concat([axes, axes[:, 2:] * focal / SPAN], 1)
    return tf.concat([tf.reshape(pose, [12]), [focal, focal, 0.5, 0.5]], 0)
