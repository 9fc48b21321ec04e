from .benchmark.evaluation import evaluate as evaluate
from .benchmark.tables import generate_table as generate_table
from .config import Settings as Settings, TableSettings as TableSettings
from .editing.requests import Edits as Edits
from .editing.results import edit as edit
from .export.finishing import extract as extract
from .export.options import AssetSettings as AssetSettings
from .export.outputs import extract_files as extract_files
from .result import Extraction as Extraction, SceneObject as SceneObject
