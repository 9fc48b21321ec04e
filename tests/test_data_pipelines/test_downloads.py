"""Weights come from a stand-in for the hub, which runs in this process."""

import hashlib
import http.server
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from data_pipelines import downloads

CONTENT, REVISION = safetensors.numpy.save({"kernel": np.arange(99.0)}), "a" * 40


@pytest.fixture
def refusals(tmp_path, monkeypatch):
    """A list of HTTP methods, each of which the hub refuses once."""
    pending = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            is_refused = self.command in pending
            if is_refused:
                pending.remove(self.command)
            self.send_response(429 if is_refused else 200)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", hashlib.sha256(CONTENT).hexdigest())
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT if self.command == "GET" else b"")

        do_GET = do_HEAD

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        options = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path}
        download = huggingface_hub.hf_hub_download
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(
            huggingface_hub,
            "hf_hub_download",
            lambda *a, **k: download(*a, **k, **options, token=False),
        )
        yield pending
        server.shutdown()


def test_truncated_weights_are_fetched_again_despite_a_rate_limit(refusals):
    Path(downloads.weights("some/model", REVISION)).write_bytes(CONTENT[:-9])
    refusals += ["HEAD", "GET"]
    assert Path(downloads.weights("some/model", REVISION)).read_bytes() == CONTENT
    assert not refusals
