"""MulMON: posed views of a scene in; one latent for each object, and any other view, out."""

from data_pipelines.namespace import lazy

_MODULES = {
    "GQN": "baselines.gqn",
    "IODINE": "baselines.iodine",
    "PRESETS": "configs",
    "ModelConfig": "configs",
    "MulMON": "model",
    "Observer": "online",
    "Prediction": "online",
    "add_object": "editing",
    "evaluate": "evaluation",
    "export": "serving",
    "import_checkpoint": "torch_import",
    "infer": "reports",
    "load": "runs",
    "move_object": "editing",
    "object_positions": "editing",
    "pack": "runs",
    "remove_object": "editing",
    "sample": "reports",
    "study": "studies.runner",
    "train": "training",
}
__all__ = list(_MODULES)
__getattr__ = lazy(__name__, _MODULES)
