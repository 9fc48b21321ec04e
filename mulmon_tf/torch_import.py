"""Opens the checkpoints of the authors' PyTorch code as the `released` variant."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mulmon_tf import runs
from mulmon_tf.configs import PRESETS
from mulmon_tf.model import MulMON
from mulmon_tf.model_configs import ReleasedConfig
from run_harness.errors import UserError, reading, require
from run_harness.storage import checkpoints, files
from run_harness.storage.run_folder import RunFolder

_Arrays = Mapping[str, np.ndarray]


def import_checkpoint(
    checkpoint: files.PathLike, run: files.PathLike, num_slots: int = 7
) -> MulMON:
    """Makes a run of a `.pth` file, and returns its model. The file does not record K."""
    files.require_vacant(run)
    arrays = _read(Path(checkpoint))
    with reading(checkpoint, "a MulMON checkpoint"):
        model = from_arrays(arrays, num_slots)
    preset = PRESETS["jaco" if model.config.viewpoint_encoding == "gqn" else "cle-mv"]
    with files.new_folder(run) as staging:
        folder = RunFolder(staging, runs.KIND)
        config = dataclasses.replace(preset, model=model.config)
        folder.describe(config, {"imported": Path(checkpoint).name})
        checkpoints.save(folder.checkpoint_folder, model, checkpoints.Progress())
    return runs.load(Path(run))


def _read(path: Path) -> _Arrays:
    try:
        import torch
    except ImportError:
        raise UserError(
            f'Reading {path} takes PyTorch. In the checkout, run: pip install ".[torch]"'
        ) from None
    with reading(path, "a PyTorch checkpoint that holds only weights"):
        content = torch.load(path, map_location="cpu", weights_only=True)
        state = content.get("model", content)
        return {
            re.sub(r"^module\.", "", name): each.float().numpy() for name, each in state.items()
        }


def from_arrays(arrays: _Arrays, num_slots: int = 7) -> MulMON:
    """Builds the model that the authors' arrays describe, named and laid out as in PyTorch."""
    viewpoint_size = arrays["view_encoder.0.weight"].shape[1]
    config = ReleasedConfig(
        variant="released",
        num_slots=num_slots,
        latent_size=arrays["lmbda0"].shape[1] // 2,
        image_size=arrays["decoder.coord_map_const"].shape[-1] - 8,
        viewpoint_encoding={3: "authors", 7: "gqn"}.get(viewpoint_size, "given"),
        viewpoint_size=viewpoint_size,
        viewpoint_code_size=arrays["view_encoder.2.weight"].shape[0],
    )
    model = MulMON(config)
    for name, variable, arrange in correspondence(model):
        require(np.isfinite(arrays[name]).all(), f"The checkpoint's {name} is not finite.")
        variable.assign(arrange(arrays[name]))
    return model


def correspondence(model: MulMON) -> Iterator[tuple[str, keras.Variable, Callable[..., Any]]]:
    """Yields each of the authors' names, our variable, and how to lay their array out for it."""
    transformer, refiner = model.decoder.view_transformer, model.refiner
    stacks = {
        "view_encoder": transformer.encoder.dense,
        "projector": transformer.projector.dense,
        "decoder.convs": model.decoder.convolutions,
        "refine_net.convnet.convs": refiner.convolutions,
        "refine_net.convnet.mlp": refiner.encoder.dense,
    }
    layers = {
        # Their activations are numbered as layers too.
        **{
            f"{name}.{2 * i}.{{}}": layer for name in stacks for i, layer in enumerate(stacks[name])
        },
        "refine_net.lstm.{}_ih": refiner.lstm.from_input,
        "refine_net.lstm.{}_hh": refiner.lstm.from_hidden,
        "refine_net.fc_out.{}": refiner.head,
    }
    yield "lmbda0", model.prior.belief, np.ravel
    for pattern, layer in layers.items():
        arrange = _after_flatten if layer is refiner.encoder.dense[0] else _outputs_last
        yield pattern.format("weight"), layer.kernel, arrange
        yield pattern.format("bias"), layer.bias, np.ravel


def _outputs_last(kernel: np.ndarray) -> np.ndarray:
    return kernel.transpose(*range(2, kernel.ndim), 1, 0)


def _after_flatten(kernel: np.ndarray) -> np.ndarray:
    """They flatten 64 channels before the pixels, and we after."""
    return kernel.reshape(len(kernel), 64, -1).T.reshape(-1, len(kernel))
