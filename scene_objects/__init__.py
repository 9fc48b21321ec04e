"""A real capture in; one closed, coloured mesh for each object out."""

from data_pipelines.namespace import lazy

_MODULES = {
    "Extraction": "result",
    "SceneObject": "result",
    "Settings": "settings",
    "TableSettings": "settings",
    "evaluate": "evaluation",
    "extract": "extraction",
    "extract_files": "outputs",
    "generate_table": "tables",
}
__all__ = list(_MODULES)
__getattr__ = lazy(__name__, _MODULES)
