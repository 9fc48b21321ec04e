"""IGE-Net: one picture in; a voxel shape out, found by descending a learned energy."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
