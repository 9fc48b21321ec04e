"""Finds objects in ordinary photos with SAM 2.1 (Ravi et al., 2024), run in NumPy.

`find_object` needs only a picture. To ask for masks of your own, `embed` a picture once and
`segment` it as often as you like. The weights are downloaded on first use.
"""

from data_pipelines.namespace import lazy

_MODULES = {
    "Embedding": "sam",
    "Found": "main_object",
    "Masks": "sam",
    "Unavailable": "weights",
    "embed": "sam",
    "find_object": "main_object",
    "segment": "sam",
}
__all__ = list(_MODULES)
__getattr__ = lazy(__name__, _MODULES)
