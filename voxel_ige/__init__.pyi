from .configs import (
    PRESETS as PRESETS,
    MeshSettings as MeshSettings,
    ModelConfig as ModelConfig,
    ViewSettings as ViewSettings,
)
from .evaluation import evaluate as evaluate
from .ladder import train_ladder as train_ladder
from .model import IGENet as IGENet
from .networks.encoders import Encoder as Encoder, register_encoder as register_encoder
from .photo.mesh_evaluation import evaluate_photos as evaluate_photos
from .photo.outputs import reconstruct_files as reconstruct_files
from .photo.reconstruction import reconstruct as reconstruct
from .photo.result import Reconstruction as Reconstruction
from .runs import MODELS as MODELS, load as load, pack as pack
from .serving import export as export
from .training import train as train
