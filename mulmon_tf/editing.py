"""Changes a scene one object at a time. Each function returns a new `Observer`."""

import dataclasses
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from mulmon_tf.model_configs import QuickConfig
from mulmon_tf.observer import Observer
from mulmon_tf.parts.sprites import placed_slots as placed
from run_harness.errors import require


def object_positions(observer: Observer) -> dict[int, np.ndarray]:
    """The world position of each slot that holds an object."""
    unit, present = _unit(observer), observer.mean[:, placed.PRESENCE.start] > 0
    slots = [slot for slot in range(1, len(present)) if present[slot]]
    return {slot: unit * observer.mean[slot, placed.POSITION] for slot in slots}


def move_object(observer: Observer, slot: int, offset: ArrayLike) -> Observer:
    """Moves a slot's object by a world offset (x, y, z)."""
    _require_object(observer, slot)
    edited = observer.copy()
    edited.mean[slot, placed.POSITION] += np.asarray(offset) / _unit(observer)
    return edited


def remove_object(observer: Observer, slot: int) -> Observer:
    """Takes a slot away. The slots after it move down by one."""
    _require_object(observer, slot)
    return _with_belief(observer, np.delete(observer.belief, slot, 0))


def add_object(observer: Observer, source: Observer, slot: int) -> Observer:
    """Adds a slot of another scene's belief, under the same model, as the last slot."""
    _require_object(source, slot)
    require(source.model is observer.model, "Both scenes must have been seen by the same model.")
    return _with_belief(observer, np.vstack([observer.belief, source.belief[slot]]))


def _with_belief(observer: Observer, belief: np.ndarray) -> Observer:
    edited = observer.copy()
    edited.config = dataclasses.replace(observer.config, num_slots=len(belief))
    edited.belief = belief
    return edited


def _require_object(observer: Observer, slot: int) -> None:
    first = int(observer.config.record.places_objects)  # Its slot 0 is the background.
    last = len(observer.belief) - 1
    require(first <= slot <= last, f"Slot {slot} is not an object's. Those are {first} to {last}.")


def _unit(observer: Observer) -> float:
    config = observer.config
    require(
        config.record.places_objects and config.viewpoint_encoding == "camera",
        "Only the quick variant or the fused, trained with cameras, knows where an object is.",
    )
    return placed.UNIT * cast(QuickConfig, config).scene_radius
