"""Draws random scenes from a model's prior."""

import numpy as np
import tensorflow as tf

from data_pipelines import images, sheets
from data_pipelines.cameras import viewpoints
from data_pipelines.cameras.pinhole import RING_DISTANCE, RING_ELEVATION, RING_FOV, Cameras
from mulmon_tf.observer import Observer
from run_harness.errors import require
from run_harness.storage import files


def sample(blank: Observer, out: files.PathLike, count: int = 8) -> None:
    """Draws scenes from the prior, as in figure 10, and writes `samples.png` and `latents.npz`."""
    config, origin = blank.config, blank.model.origin
    require(blank.model.finds_objects, f"{origin.model} has no prior over scenes to draw from.")
    shape = [count, config.num_slots, config.latent_size]
    noise = tf.random.stateless_normal(shape, [blank.seed, 0])
    latents, vectors, rows = blank.model.imagine(noise).numpy(), _typical_viewpoints(blank), {}
    for number, scene in enumerate(latents):
        observer = blank.copy()
        observer.mean[:] = scene
        prediction = observer.predict(vectors, uncertainty=False)
        rows[f"scene {number}"] = [
            *prediction.image,
            sheets.color_labels(prediction.segmentation[0]),
        ]
    columns = [*(f"view {view}" for view in range(len(vectors))), "segmentation"]
    with files.new_folder(out) as folder:
        images.write(folder / "samples.png", sheets.sheet(rows, columns, str(origin)))
        np.savez(folder / "latents.npz", latents=latents, **origin.as_dict())


def _typical_viewpoints(observer: Observer) -> np.ndarray:
    """Four viewpoints like those of training."""
    origin, config = observer.model.origin, observer.config
    if origin.viewpoints:
        return np.array(origin.viewpoints)
    degrees = np.arange(4) * 90.0
    if config.viewpoint_encoding in viewpoints.FROM_CAMERAS:  # An imported run: CLE-MV's ring.
        return viewpoints.encode(
            Cameras.orbit(degrees, RING_ELEVATION, RING_DISTANCE, RING_FOV),
            config.viewpoint_encoding,
        )
    if config.viewpoint_encoding == "gqn":
        first = viewpoints.from_gqn_poses(np.array([-2.9, 0, 1.6, 0, -0.5]))
        return viewpoints.turn_gqn(first, degrees)
    return np.zeros((1, config.viewpoint_size))
