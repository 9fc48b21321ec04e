import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def start():
    """Starts Python processes, which end with the test."""
    started = []

    def launch(*words, **environment):
        options = {"stdout": subprocess.PIPE, "text": True}
        options["env"] = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
        started.append(subprocess.Popen([sys.executable, *map(str, words)], **options))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()
