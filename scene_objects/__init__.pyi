from .benchmark.evaluation import evaluate as evaluate
from .benchmark.tables import generate_table as generate_table
from .config import Settings as Settings, TableSettings as TableSettings
from .export.outputs import extract_files as extract_files
from .pipeline import extract as extract
from .result import Extraction as Extraction, SceneObject as SceneObject
