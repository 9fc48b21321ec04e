"""Fetches published weights into Hugging Face's cache."""

import logging
from pathlib import Path

import safetensors

_LOG = logging.getLogger(__name__)


def weights(repository: str, revision: str) -> str:
    """Returns the path of a `model.safetensors`. A cached one that is damaged is fetched again."""
    import huggingface_hub

    def fetch() -> str:  # The client waits and retries after HTTP 429, unless it is forced.
        return huggingface_hub.hf_hub_download(repository, "model.safetensors", revision=revision)

    path = Path(fetch())
    try:
        with safetensors.safe_open(path, "np"):
            return str(path)
    except safetensors.SafetensorError:
        _LOG.warning("The cached weights of %s are damaged. Fetching them again.", repository)
    for each in (path.resolve(), path):  # The cache's name for it is a link.
        each.unlink(missing_ok=True)
    return fetch()
