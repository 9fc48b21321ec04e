"""Cameras, renderers, the voxelizer, outside formats, and the datasets of both models."""

from data_pipelines.namespace import lazy

_MODULES = {
    "Cameras": "cameras",
    "Capture": "captures",
    "Lens": "lenses",
    "Scene": "scene",
    "SceneExamples": "records.scene_examples",
    "SceneSettings": "generators.settings",
    "Shape": "shape",
    "ShapeExamples": "records.shape_examples",
    "ShapeRecords": "records.shapes",
    "ShapeSettings": "generators.settings",
    "View": "captures",
    "convert_scenes": "scene_conversion",
    "convert_shapes": "shape_conversion",
    "generate_scenes": "generators.scenes",
    "generate_shapes": "generators.shapes",
    "open_capture": "capture_sources",
    "open_scenes": "scene_sources",
    "voxelize": "geometry.voxels",
}
__all__ = list(_MODULES)
__getattr__ = lazy(__name__, _MODULES)
