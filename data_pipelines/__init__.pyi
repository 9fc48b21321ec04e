from .cameras.lenses import Lens as Lens
from .cameras.pinhole import Cameras as Cameras
from .captures.capture import Capture as Capture, View as View
from .captures.sources import open_capture as open_capture
from .generators.scenes import generate_scenes as generate_scenes
from .generators.settings import SceneSettings as SceneSettings, ShapeSettings as ShapeSettings
from .generators.shapes import generate_shapes as generate_shapes
from .geometry.voxels import voxelize as voxelize
from .records.scene_examples import SceneExamples as SceneExamples
from .records.shape_examples import ShapeExamples as ShapeExamples
from .records.shapes import ShapeRecords as ShapeRecords
from .scenes.conversion import convert_scenes as convert_scenes
from .scenes.scene import Scene as Scene
from .scenes.sources import open_scenes as open_scenes
from .shapes.conversion import convert_shapes as convert_shapes
from .shapes.shape import Shape as Shape
