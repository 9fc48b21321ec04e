"""MulMON: posed views of a scene in; one latent for each object, and any other view, out."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
