"""MulMON: posed views of a scene in; one latent for each object, and any other view, out."""

import lazy_loader

from data_pipelines.namespace import moved

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_MOVED = {
    **{
        f"parts.{name}": f"parts.published.{name}" for name in ("broadcast_decoder", "lstm_refiner")
    },
    **{
        f"parts.{name}": f"parts.quick.{name}"
        for name in ("glimpse_refiner", "placed_slots", "seeding", "sprite_decoder")
    },
    "parts.census": "parts.quick.running_gaussian",
    "reports": "scene_files scene_page sampling",
}
moved(__name__, _MOVED, Census="RunningGaussian")
