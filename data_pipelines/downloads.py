"""Fetches published weights into Hugging Face's cache."""

import logging
from pathlib import Path

import safetensors

from run_harness.errors import UserError, first_line

_LOG = logging.getLogger(__name__)


class Unavailable(UserError):
    """Published weights could not be fetched or read."""


def weights(repository: str, revision: str, megabytes: int = 0) -> str:
    """Returns the path of a `model.safetensors`. A cached one that is damaged is fetched again.

    Raises:
        Unavailable: With advice, which states `megabytes` as the file's size.
    """
    try:
        try:
            return _fetch(repository, revision)
        except safetensors.SafetensorError:
            _LOG.warning("The cached weights of %s are damaged. Fetching them again.", repository)
        return _fetch(repository, revision)
    except Exception as error:  # The hub's client fails with many types.
        size = f" ({megabytes} MB)" if megabytes else ""
        raise Unavailable(
            f"The weights of {repository}{size} could not be loaded ({first_line(error)}). Run "
            "once with huggingface.co in reach, or set HF_HOME to a cache that holds them."
        ) from error


def _fetch(repository: str, revision: str) -> str:
    """A damaged file is removed from the cache. The client retries HTTP 429 unless it is forced."""
    import huggingface_hub

    path = Path(huggingface_hub.hf_hub_download(repository, "model.safetensors", revision=revision))
    try:
        with safetensors.safe_open(path, "np"):
            return str(path)
    except safetensors.SafetensorError:
        for each in (path.resolve(), path):  # The cache's name for it is a link.
            each.unlink(missing_ok=True)
        raise
