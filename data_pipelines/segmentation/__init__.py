"""Finds objects in ordinary photos with SAM 2.1 (Ravi et al., 2024), as a Keras model.

`find_object` needs only a picture. To ask for masks of your own, `embed` a picture once and
`segment` it as often as you like. The weights are downloaded on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
