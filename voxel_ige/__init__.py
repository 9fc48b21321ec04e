"""IGE-Net: one picture in; a voxel shape out, found by descending a learned energy."""

from data_pipelines.namespace import lazy

_MODULES = {
    "IGENet": "model",
    "ModelConfig": "configs",
    "PRESETS": "configs",
    "Reconstruction": "reconstruction",
    "ViewSettings": "configs",
    "evaluate": "evaluation",
    "export": "serving",
    "load": "runs",
    "pack": "runs",
    "reconstruct": "reconstruction",
    "reconstruct_files": "reconstruction",
    "train": "training",
}
__all__ = list(_MODULES)
__getattr__ = lazy(__name__, _MODULES)
