"""IGE-Net: one picture in; a voxel shape out, found by descending a learned energy."""

from data_pipelines.namespace import lazy

_MODULES = {
    "IGENet": "model",
    "MODELS": "shipped",
    "MeshSettings": "configs",
    "ModelConfig": "configs",
    "PRESETS": "configs",
    "Reconstruction": "result",
    "ViewSettings": "configs",
    "evaluate": "evaluation",
    "evaluate_photos": "photo_evaluation",
    "export": "serving",
    "load": "runs",
    "pack": "runs",
    "reconstruct": "reconstruction",
    "reconstruct_files": "batch",
    "train": "training",
}
__all__ = list(_MODULES)
__getattr__ = lazy(__name__, _MODULES)
