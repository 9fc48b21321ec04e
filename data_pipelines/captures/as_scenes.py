"""Captures as scenes: square pictures, as pinhole cameras would have taken them."""

import dataclasses
import logging
from collections.abc import Callable, Sequence

import numpy as np

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures.capture import Capture
from data_pipelines.scenes.scene import MAX_SIZE, Scene, SceneSource, ViewPicker
from run_harness.errors import UserError, require

_LOG = logging.getLogger(__name__)
_REMEMBERED = 256  # Captures whose camera files are not read again.


class CaptureScenes(SceneSource):
    """One scene for each capture. A picture that is not square is cut to its central square."""

    def __init__(self, openers: Sequence[Callable[[], Capture]]) -> None:
        self._openers = list(openers)
        self._opened: dict[int, Capture] = {}

    def __len__(self) -> int:
        return len(self._openers)

    def capture(self, index: int) -> Capture:
        """Opens one, or remembers it."""
        index = range(len(self))[index]
        if (capture := self._opened.get(index)) is None:
            capture = _checked(self._openers[index]())
            if len(self._opened) >= _REMEMBERED:
                self._opened.clear()
            self._opened[index] = capture
        return capture

    def read(
        self,
        index: int,
        pick: ViewPicker = range,
        size: int | None = None,
        pictures_only: bool = False,
    ) -> Scene:
        capture = self.capture(index)
        pictures, vectors, labels = [], [], []
        for view in (capture[number] for number in pick(len(capture))):
            size = size or min(view.lens.height, view.lens.width, MAX_SIZE)
            picture, camera = view.square(size, alpha=False)
            if capture.format == "photos":  # We found these cameras, so they may be stood upright.
                picture = np.rot90(picture, view.quarter_turns)
                camera = camera.quarter_turned(view.quarter_turns)
            pictures.append(picture)
            vectors.append(camera.vectors())
            if not pictures_only and (mask := view.square_mask(size)) is not None:
                labels.append(mask.astype(np.uint8) if mask.max() < 256 else mask)
        scene = Scene(capture.name, np.stack(pictures), Cameras.from_vectors(vectors))
        return dataclasses.replace(scene, masks=_object_ids(capture, labels)) if labels else scene


def _checked(capture: Capture) -> Capture:
    bare = [view for view in capture if not view.has_mask]
    if 0 < len(bare) < len(capture):
        raise UserError(
            f"{bare[0].entry.named_by} has no mask, so only some pictures have one. Give all of "
            "them a mask, or none."
        )
    if bent := next((view for view in capture if not view.lens.is_pinhole), None):
        _LOG.warning(
            "%s has lens distortion (%s). Its pictures are resampled as a pinhole's, which cuts "
            "off their edges.",
            bent.folder,
            bent.lens.distortion.name,
        )
    return capture


def _object_ids(capture: Capture, labels: list[np.ndarray]) -> np.ndarray:
    """Numbers the objects from 1, alike in all views, unless their ids already fit a byte."""
    ids = np.unique(np.concatenate([[0], *map(np.unique, labels)]))
    require(
        len(ids) <= 256,
        f"The masks in {capture[0].folder} have {len(ids)} ids. Save them unblended.",
    )
    renumbered = (mask if ids.max() < 256 else np.searchsorted(ids, mask) for mask in labels)
    return np.stack([mask.astype(np.uint8) for mask in renumbered])
