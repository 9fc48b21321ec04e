from .cameras import Cameras as Cameras
from .capture_sources import open_capture as open_capture
from .captures import Capture as Capture, View as View
from .generators.scenes import generate_scenes as generate_scenes
from .generators.settings import SceneSettings as SceneSettings, ShapeSettings as ShapeSettings
from .generators.shapes import generate_shapes as generate_shapes
from .geometry.voxels import voxelize as voxelize
from .lenses import Lens as Lens
from .records.scene_examples import SceneExamples as SceneExamples
from .records.shape_examples import ShapeExamples as ShapeExamples
from .records.shapes import ShapeRecords as ShapeRecords
from .scene import Scene as Scene
from .scene_conversion import convert_scenes as convert_scenes
from .scene_sources import open_scenes as open_scenes
from .shape import Shape as Shape
from .shape_conversion import convert_shapes as convert_shapes
