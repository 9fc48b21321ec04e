"""MulMON: posed views of a scene in; one latent for each object, and any other view, out."""

from data_pipelines.namespace import lazy

_MODULES = {
    "PRESETS": "configs",
    "ModelConfig": "configs",
    "MulMON": "model",
    "Observer": "online",
    "Prediction": "online",
    "evaluate": "evaluation",
    "export": "serving",
    "import_checkpoint": "torch_import",
    "infer": "reports",
    "load": "runs",
    "pack": "runs",
    "sample": "reports",
    "train": "training",
}
__all__ = list(_MODULES)
__getattr__ = lazy(__name__, _MODULES)
