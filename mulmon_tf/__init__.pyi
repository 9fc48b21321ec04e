from .baselines.gqn import GQN as GQN
from .baselines.iodine import IODINE as IODINE
from .configs import PRESETS as PRESETS
from .editing import (
    add_object as add_object,
    move_object as move_object,
    object_positions as object_positions,
    remove_object as remove_object,
)
from .evaluation import evaluate as evaluate
from .model import MulMON as MulMON
from .model_configs import ModelConfig as ModelConfig
from .observer import Observer as Observer, Prediction as Prediction
from .reports.sampling import sample as sample
from .reports.scene_files import infer as infer
from .runs import load as load, pack as pack
from .serving import export as export
from .studies.runner import study as study
from .torch_import import import_checkpoint as import_checkpoint
from .training import train as train
from .variants import Loss as Loss, Variant as Variant, register_variant as register_variant
