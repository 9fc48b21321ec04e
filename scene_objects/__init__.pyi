from .evaluation import evaluate as evaluate
from .extraction import extract as extract
from .outputs import extract_files as extract_files
from .result import Extraction as Extraction, SceneObject as SceneObject
from .settings import Settings as Settings, TableSettings as TableSettings
from .tables import generate_table as generate_table
