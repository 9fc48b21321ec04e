import errno
import runpy

import pytest
from numba.core import caching

SOURCE = """
from data_pipelines.compiled import kernel

@kernel(error_model="numpy")
def inverse(value):
    return 1 / value
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Defines the kernel anew, as another process would."""
    (tmp_path / "kernels.py").write_text(SOURCE)
    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path / "cache"))
    return lambda: runpy.run_path(str(tmp_path / "kernels.py"), run_name="runpy")["inverse"]


def refuse(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_kernel_is_cached_and_a_damaged_cache_mends_itself(load, tmp_path):
    assert load()(0.0) == float("inf")
    for path in (tmp_path / "cache").rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:30])
    for hits in (0, 1):
        inverse = load()
        assert (inverse(4.0), inverse.stats.cache_hits.total()) == (0.25, hits)


@pytest.mark.parametrize(
    ("owner", "method"),
    [(caching._CacheLocator, "ensure_cache_path"), (caching.IndexDataCacheFile, "_save_data")],
    ids=["no folder", "full disk"],
)
def test_a_kernel_runs_without_a_writable_cache(load, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, refuse)
    assert load()(4.0) == 0.25
