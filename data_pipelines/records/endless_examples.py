"""Training examples for IGE-Net that worker processes make while it trains."""

import concurrent.futures
import functools
import threading
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from joblib.externals import loky

from data_pipelines import images
from data_pipelines.generators.endless import Example, Recipe, install, installed_examples
from data_pipelines.geometry import frustum
from data_pipelines.records import order


class EndlessExamples:
    """Maps a dataset of (step, ordinal) to one of examples, of which no two are the same.

    An example is like one of `ShapeExamples`. Shapes take turns, 128 at a time (32 on grids finer
    than 64³), so that no batch has one twice. Each view comes once as it is, and once mirrored and
    with its colour channels exchanged.

    Args:
        recipe: Makes the views of each shape.
        workers: Processes. By default there is one for every other core.
    """

    def __init__(self, recipe: Recipe, workers: int = 0) -> None:
        self._recipe, self._workers = recipe, workers or max(loky.cpu_count() // 2, 1)
        self._asked: dict[int, concurrent.futures.Future[Sequence[Example]]] = {}
        self._shapes_in_turn = 128 if recipe.resolution <= 64 else 32
        self._lock = threading.Lock()

    def __call__(self, places: tf.data.Dataset) -> tf.data.Dataset:
        return order.in_parallel(places, order.from_python(self._load)).map(_finish)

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
        turn, place = divmod(ordinal, self._shapes_in_turn)
        group, showing = divmod(turn, 2 * views)
        view = self._views_of(group * self._shapes_in_turn + place)[showing % views]
        picture, occupancy, camera = images.flatten(view.image), view.occupancy, view.camera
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

    def _views_of(self, number: int) -> Sequence[Example]:
        """Waits for a shape's views, and asks for those that will take their place."""
        with self._lock:
            self._asked.pop(number - 2 * self._shapes_in_turn, None)
            for each in (number, number + self._shapes_in_turn):
                if each not in self._asked:
                    self._asked[each] = self._pool.submit(installed_examples, each)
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
