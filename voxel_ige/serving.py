"""IGE-Net as a SavedModel, with the inner loop inside."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipelines.cameras import VECTOR_SIZE
from data_pipelines.geometry import frustum
from data_pipelines.shape import IMAGE_SIZE
from run_harness import export as saved_models
from run_harness.files import PathLike
from voxel_ige.model import IGENet
from voxel_ige.single_view import default_camera

_SPECS = {
    "images": tf.TensorSpec([None, IMAGE_SIZE, IMAGE_SIZE, 3], tf.uint8),
    "images_bytes": tf.TensorSpec([None], tf.string),
    "cameras": tf.TensorSpec([None, VECTOR_SIZE]),
}
_BITS = 2 ** np.arange(7, -1, -1, dtype=np.uint8)


def export(model: IGENet, out: PathLike) -> Path:
    """Exports a model, and returns the version's folder."""
    about = saved_models.described(model, default_camera=default_camera(model).vectors().tolist())
    return saved_models.save(out, model, _signatures(model), about)


def _signatures(model: IGENet) -> dict[str, Any]:
    resolution = model.config.resolution

    def frustum_logits(images: tf.Tensor) -> dict[str, tf.Tensor]:
        seen, estimates = model.look(tf.cast(images, tf.float32) / 255)
        return {"logits": estimates[-1], **({} if seen.angles is None else {"angles": seen.angles})}

    def pack(one: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        occupied = frustum.to_world(*one, resolution, outside=-1.0) > 0
        return tf.reduce_sum(tf.cast(tf.reshape(occupied, [-1, 8]), tf.uint8) * _BITS, -1)

    def serving_default(images: tf.Tensor, cameras: tf.Tensor) -> dict[str, tf.Tensor]:
        logits = frustum_logits(images)["logits"]
        packed = tf.map_fn(
            pack, (logits, cameras), fn_output_signature=tf.uint8, parallel_iterations=1
        )
        return {"grid": packed, "resolution": tf.fill([tf.shape(images)[0]], resolution)}

    def encoded(images_bytes: tf.Tensor, cameras: tf.Tensor) -> dict[str, tf.Tensor]:
        return serving_default(saved_models.decode_pictures(images_bytes, IMAGE_SIZE), cameras)

    functions = (serving_default, encoded, frustum_logits)
    return {each.__name__: saved_models.signature(_SPECS)(each) for each in functions}
