"""IGE-Net supplies the sides of an object that no camera saw."""

import numpy as np
from scipy import ndimage

from data_pipelines import images
from data_pipelines.geometry.fields import Field
from scene_objects.calibration.photos import ViewBatch, farthest
from scene_objects.instances.slots import Slots
from voxel_ige.model import IGENet
from voxel_ige.photo import fusion, masks, posed_views
from voxel_ige.photo.outlines import FATNESS

_VIEWS = 6


class Completer:
    """One world grid descends the energies of an object's best views, with what was seen held."""

    def __init__(self, model: IGENet, slots: Slots, photos: ViewBatch, depths: np.ndarray) -> None:
        self._model, self._slots, self._photos, self._depths = model, slots, photos, depths

    def __call__(self, number: int, field: Field, is_seen: np.ndarray) -> np.ndarray | None:
        """Returns logits on the field's lattice, or None if no view shows enough of the object."""
        best, is_known = self._best_views(number), is_seen & (field.values > 0)
        if not best or not is_known.any():
            return None
        low, high = field.holding(is_known - 0.5).bounds()
        centre, colors = (low * [1, 1, 0] + high) / 2, images.to_bytes(self._photos.colors[best])
        outlines = (self._slots.masks[best] == number).astype(np.uint8) * 255
        cutouts = [masks.cut_out(*each) for each in zip(colors, outlines, strict=True)]
        views = posed_views.aim(cutouts, self._photos.cameras[best], centre, np.array([0, 0, 1.0]))
        lattice = posed_views.lattice_for(views, centre, self._model.config.resolution)
        # The model's grids are a little fat, and so must be what it is told.
        fat = FATNESS * lattice.spacing / field.spacing
        known = field.holding(3 * (field.values + fat)).resampled(lattice)
        is_held = field.holding(is_seen * 1.0).resampled(lattice).values > 0.9
        held = np.where(is_held, known.values, np.nan)
        found = fusion.fuse(self._model, views, lattice, held)[-1]
        return found.resampled(field).values - 0.5

    def _best_views(self, number: int) -> list[int]:
        """Views from several sides in which little of the object is hidden or out of the frame."""
        clear = np.zeros(len(self._photos))
        for view, (ids, depths) in enumerate(zip(self._slots.masks, self._depths, strict=True)):
            mask = ids == number
            if mask.sum() >= 100:
                rim = ndimage.binary_dilation(mask, iterations=2) & ~mask
                before = (ids > 0) & (depths < np.median(depths[mask]))
                is_cut = (mask & ~ndimage.binary_erosion(self._photos.valid[view])).any()
                clear[view] = (1 - before[rim].mean()) * (0.5 if is_cut else 1)
        order = np.argsort(-clear)
        good = order[clear[order] > max(0.85 * clear.max(), 0.6)]
        return (
            good[farthest(self._photos.cameras.position[good], _VIEWS)].tolist()
            if len(good)
            else []
        )
