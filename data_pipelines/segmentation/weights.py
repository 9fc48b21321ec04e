"""Fetches SAM 2.1's published weights, and makes the network once."""

import functools
import threading
from typing import TYPE_CHECKING

import safetensors

from data_pipelines import downloads
from data_pipelines.downloads import Unavailable

if TYPE_CHECKING:
    from data_pipelines.segmentation.network import Sam

MODEL = "facebook/sam2.1-hiera-tiny"
_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
_LOADING = threading.Lock()


def load() -> "Sam":
    """Returns the network. After one failure, it raises `Unavailable` without trying."""
    with _LOADING:
        outcome = _first_attempt()
    if isinstance(outcome, Unavailable):
        raise outcome
    return outcome


@functools.cache
def _first_attempt() -> "Sam | Unavailable":
    try:
        path = downloads.weights(MODEL, _REVISION, megabytes=156)
    except Unavailable as error:
        return error
    from data_pipelines.segmentation.network import Sam

    with safetensors.safe_open(path, "np") as file:
        return Sam(file.get_tensor)
