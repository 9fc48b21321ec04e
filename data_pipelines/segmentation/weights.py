"""Fetches SAM 2.1's published weights, and reads them once."""

import functools
import threading

import safetensors

from data_pipelines import downloads
from data_pipelines.segmentation.layers import Layer
from run_harness.errors import UserError, first_line

MODEL = "facebook/sam2.1-hiera-tiny"
_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
_LOADING = threading.Lock()


class Unavailable(UserError):
    """The segmenter's weights could not be fetched or read."""


def load() -> Layer:
    """Returns the whole network. After one failure, it raises `Unavailable` without trying."""
    with _LOADING:
        outcome = _first_attempt()
    if isinstance(outcome, Exception):
        raise Unavailable(
            f"Finding a mask needs the weights of {MODEL} (156 MB), which could not be loaded "
            f"({first_line(outcome)}). Run once with huggingface.co in reach, or set HF_HOME to "
            "a cache that holds them."
        ) from outcome
    return outcome


@functools.cache
def _first_attempt() -> Layer | Exception:
    try:
        path = downloads.weights(MODEL, _REVISION)
        with safetensors.safe_open(path, "np") as file:
            names = file.keys()
            for_pictures = [name for name in names if not name.startswith("memory_")]
            return Layer({name: file.get_tensor(name) for name in for_pictures})
    except Exception as error:  # The hub's client fails with many types.
        return error
