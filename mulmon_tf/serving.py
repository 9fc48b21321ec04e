"""MulMON as a SavedModel. The posterior goes in and out, so the server keeps no state."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from mulmon_tf.observer import Observer
from mulmon_tf.scene_model import SceneModel
from run_harness.errors import require
from run_harness.storage import export as saved_models
from run_harness.storage.files import PathLike

_Outputs = dict[str, tf.Tensor]


def export(observer: Observer, out: PathLike) -> Path:
    """Exports an observer's model, settings and seed, and returns the version's folder."""
    require(observer.config.record.exports, f"--variant={observer.config.variant} has no export.")
    model = observer.model.with_config(observer.config)
    about = saved_models.described(model, seed=observer.seed, smooth=observer.smooths)
    signatures = _signatures(model, observer.seed, observer.smooths)
    return saved_models.save(out, model.weights, signatures, about)


def _signatures(model: SceneModel, seed: int, smooths: bool) -> dict[str, Any]:
    config = model.config
    specs = {
        "batch_size": tf.TensorSpec([], tf.int32),
        "posterior": tf.TensorSpec([None, *model.initial_belief(1).shape[1:]]),
        "views_seen": tf.TensorSpec([], tf.int32),
        "images": tf.TensorSpec([None, None, config.image_size, config.image_size, 3], tf.uint8),
        "images_bytes": tf.TensorSpec([None, None], tf.string),
        "viewpoints": tf.TensorSpec([None, None, config.viewpoint_size]),
        "query_viewpoints": tf.TensorSpec([None, None, config.viewpoint_size]),
    }

    def prior(batch_size: tf.Tensor) -> _Outputs:
        return {"posterior": model.initial_belief(batch_size), "views_seen": tf.constant(0)}

    # Traced once, though four signatures call it.
    @saved_models.signature(specs)
    def observe(
        posterior: tf.Tensor, views_seen: tf.Tensor, images: tf.Tensor, viewpoints: tf.Tensor
    ) -> _Outputs:
        posterior = model.observe_all(posterior, _pictures(images), viewpoints, seed, views_seen)
        return {"posterior": posterior, "views_seen": views_seen + tf.shape(images)[1]}

    def observe_encoded(
        posterior: tf.Tensor, views_seen: tf.Tensor, images_bytes: tf.Tensor, viewpoints: tf.Tensor
    ) -> _Outputs:
        images = saved_models.decode_pictures(images_bytes, config.image_size)
        return observe(posterior, views_seen, images, viewpoints)

    def predict(posterior: tf.Tensor, query_viewpoints: tf.Tensor) -> _Outputs:
        return _for_each_query(
            posterior,
            query_viewpoints,
            lambda belief, viewpoint: model.render(tf.split(belief, 2, -1)[0], viewpoint),
        )

    def uncertainty(posterior: tf.Tensor, query_viewpoints: tf.Tensor) -> _Outputs:
        return _for_each_query(
            posterior,
            query_viewpoints,
            lambda belief, viewpoint: {"uncertainty": model.uncertainty(belief, viewpoint, seed)},
        )

    def serving_default(
        images: tf.Tensor, viewpoints: tf.Tensor, query_viewpoints: tf.Tensor
    ) -> _Outputs:
        state = prior(tf.shape(images)[0])
        if smooths:
            posterior = model.smooth(state["posterior"], _pictures(images), viewpoints, seed)
            state = {"posterior": posterior, "views_seen": tf.shape(images)[1]}
        else:
            state = observe(**state, images=images, viewpoints=viewpoints)
        prediction = predict(state["posterior"], query_viewpoints)
        return {**state, "image": prediction["image"], "segmentation": prediction["segmentation"]}

    def batched(images: tf.Tensor, viewpoints: tf.Tensor, query_viewpoints: tf.Tensor) -> _Outputs:
        """A request with `instances` needs every output to lead with the batch."""
        outputs = serving_default(images, viewpoints, query_viewpoints)
        return {name: each for name, each in outputs.items() if name != "views_seen"}

    others = (prior, observe_encoded, predict, uncertainty, serving_default, batched)
    return {"observe": observe, **{f.__name__: saved_models.signature(specs)(f) for f in others}}


def _pictures(images: tf.Tensor) -> tf.Tensor:
    return tf.cast(images, tf.float32) / 255


def _for_each_query(
    posterior: tf.Tensor, viewpoints: tf.Tensor, compute: Callable[[tf.Tensor, tf.Tensor], _Outputs]
) -> _Outputs:
    """Folds the axis of queries into the batch for `compute`, and out again."""
    shape = tf.shape(viewpoints)
    beliefs = tf.repeat(posterior, shape[1], 0)
    flat = compute(beliefs, tf.reshape(viewpoints, [-1, viewpoints.shape[-1]]))
    return {
        name: tf.reshape(each, [shape[0], shape[1], *each.shape[1:]]) for name, each in flat.items()
    }
