"""A real capture in; one closed, coloured mesh for each object out."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
