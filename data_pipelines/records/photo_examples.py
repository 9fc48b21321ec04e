"""Training examples for IGE-Net that worker processes make while it trains."""

import concurrent.futures
import functools
import threading
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from joblib.externals import loky

from data_pipelines import images
from data_pipelines.generators.photos import Photo, PhotoRecipe, install, installed_photos
from data_pipelines.geometry import frustum
from data_pipelines.records import order

_SHAPES_IN_TURN = 128


class PhotoExamples:
    """Maps a dataset of (step, ordinal) to one of examples, of which no two are the same.

    An example is like one of `ShapeExamples`. Shapes take turns, 128 at a time, so that no batch
    has one twice. Each photo comes once as it is, and once mirrored and with its
    colour channels exchanged.

    Args:
        recipe: Makes the photos.
        workers: Processes. By default there is one for every other core.
    """

    def __init__(self, recipe: PhotoRecipe, workers: int = 0) -> None:
        self._recipe, self._workers = recipe, workers or max(loky.cpu_count() // 2, 1)
        self._asked: dict[int, concurrent.futures.Future[Sequence[Photo]]] = {}
        self._lock = threading.Lock()

    def __call__(self, places: tf.data.Dataset) -> tf.data.Dataset:
        return order.load_examples(places, self._load).map(_finish)

    def batches(self, batch_size: int) -> tf.data.Dataset:
        """Endless batches, for Keras's `fit`."""
        return order.batches(self, batch_size)

    def close(self) -> None:
        """Stops the workers."""
        if "_pool" in vars(self):
            self._pool.shutdown(kill_workers=True)

    @functools.cached_property
    def _pool(self) -> loky.ProcessPoolExecutor:
        one_thread = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"), "1")
        return loky.ProcessPoolExecutor(
            self._workers, initializer=install, initargs=(self._recipe,), env=one_thread
        )

    def _load(self, step: int, ordinal: int) -> dict[str, np.ndarray]:
        views = self._recipe.views
        turn, place = divmod(ordinal, _SHAPES_IN_TURN)
        group, showing = divmod(turn, 2 * views)
        photo = self._photos(group * _SHAPES_IN_TURN + place)[showing % views]
        picture, occupancy, camera = images.flatten(photo.image), photo.occupancy, photo.camera
        angles = np.array([camera.elevation, camera.fov, camera.roll], np.float32)
        if showing >= views:
            picture, occupancy = picture[:, ::-1, ::-1], occupancy[:, ::-1]
            angles[2] *= -1
        return {
            "image": np.ascontiguousarray(picture),
            "occupancy": np.ascontiguousarray(occupancy),
            "camera": camera.vectors(),
            "angles": angles,
        }

    def _photos(self, number: int) -> Sequence[Photo]:
        """Waits for a shape's photos, and asks for those that will take their place."""
        with self._lock:
            self._asked.pop(number - 2 * _SHAPES_IN_TURN, None)
            for each in (number, number + _SHAPES_IN_TURN):
                if each not in self._asked:
                    self._asked[each] = self._pool.submit(installed_photos, each)
            asked = self._asked[number]
        return asked.result()


@tf.autograph.experimental.do_not_convert
def _finish(raw: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    return {
        "images": tf.cast(raw["image"], tf.float32) / 255,
        "occupancy": raw["occupancy"],
        "weights": frustum.volume_weights(raw["camera"], raw["occupancy"].shape[-1]),
        "angles": raw["angles"],
    }
