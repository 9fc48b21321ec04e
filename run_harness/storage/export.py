"""Writes a SavedModel in TensorFlow Serving's layout."""

import dataclasses
import inspect
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from run_harness.errors import require, writing
from run_harness.storage import files
from run_harness.training.trainable import TrainableModel

FORMAT_VERSION = 1


def signature(specs: Mapping[str, tf.TensorSpec]) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that makes a `tf.function`, with each argument's spec found by its name."""

    def decorate(function: Callable[..., Any]) -> Any:
        names = inspect.signature(function).parameters
        inputs = [tf.TensorSpec.from_spec(specs[name], name) for name in names]
        return tf.function(function, input_signature=inputs, autograph=False)

    return decorate


def described(model: TrainableModel, **more: Any) -> dict[str, Any]:
    """A model's origin and config, and more, as `save` takes them."""
    return {**model.origin.as_dict(), **dataclasses.asdict(model.config), **more}


def save(
    out: files.PathLike,
    weights: Sequence[keras.Variable],
    signatures: Mapping[str, Any],
    about: Mapping[str, Any],
) -> Path:
    """Adds the next numbered version to `out`, and returns its folder.

    Args:
        out: A new folder, or one with earlier versions.
        weights: All that the signatures read.
        signatures: Functions made by `signature`, which return dicts, by name.
        about: What a client needs to know, for `assets.extra/model.json`.
    """
    root = Path(out)
    _next_version(root)  # Refuses a wrong folder before anything is put in it.
    module = tf.Module()
    module.weights = [weight.value for weight in weights]
    with files.owned(root):
        folder = _next_version(root)
        # TensorFlow takes brackets in the path for a pattern, so it writes elsewhere first.
        with tempfile.TemporaryDirectory() as plain, files.staged(root, folder) as staging:
            with writing(f"The copy of {folder} in {tempfile.gettempdir()}"):
                tf.saved_model.save(module, plain, signatures=dict(signatures))
            shutil.copytree(plain, staging, dirs_exist_ok=True, copy_function=shutil.copyfile)
            staging.chmod(root.stat().st_mode)
            description = {"format_version": FORMAT_VERSION, **about}
            files.write_json(staging / "assets.extra" / "model.json", description)
            staging.rename(folder)  # All at once, since a server may be watching.
    return folder


def _next_version(root: Path) -> Path:
    versions = files.children(root) if root.is_dir() else []
    require(
        not root.is_file() and all(_is_version(path) for path in versions),
        f"{root} holds something other than exported versions. Name a new or empty folder.",
    )
    return root / str(max((int(path.name) for path in versions), default=0) + 1)


def _is_version(path: Path) -> bool:
    return path.name.isdecimal() and (path / "saved_model.pb").is_file()


def decode_rgba(contents: tf.Tensor) -> tf.Tensor:
    """Turns the bytes of a PNG, JPEG, GIF or BMP into [height, width, 4] floats in 0..255."""
    picture = tf.io.decode_image(contents, expand_animations=False)
    picture = tf.cast(tf.ensure_shape(picture, [None, None, None]), tf.float32)
    depth = tf.shape(picture)[-1]
    colors = tf.gather(picture, tf.where(depth < 3, [0, 0, 0], [0, 1, 2]), axis=-1)
    return tf.concat([colors, tf.where(depth % 2 == 0, picture[..., -1:], 255.0)], -1)


def central_square(picture: tf.Tensor, size: int) -> tf.Tensor:
    """Lays the central square of `decode_rgba`'s result over white, as uint8 [size, size, 3]."""
    side = tf.reduce_min(tf.shape(picture)[:2])
    colors, alpha = tf.split(tf.image.resize_with_crop_or_pad(picture, side, side), [3, 1], -1)
    flat = colors * (alpha / 255) + 255 - alpha
    resized = tf.image.resize(flat, [size, size], "bicubic", antialias=True)
    return tf.saturate_cast(resized + 0.5, tf.uint8)


def decode_pictures(encoded: tf.Tensor, size: int) -> tf.Tensor:
    """Turns strings into uint8 [..., size, size, 3], as `central_square` does."""
    shape = [size, size, 3]
    pictures = tf.map_fn(
        lambda contents: central_square(decode_rgba(contents), size),
        tf.reshape(encoded, [-1]),
        fn_output_signature=tf.TensorSpec(shape, tf.uint8),
    )
    return tf.reshape(pictures, tf.concat([tf.shape(encoded), shape], 0))
