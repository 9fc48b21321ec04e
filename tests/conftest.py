import base64
import gc
import importlib
import json
import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # Compiles sooner.
gc.set_threshold(50_000)  # Tracing makes many objects that last.

import hypothesis
import numpy as np
import pytest

from run_harness import cli

hypothesis.settings.register_profile(
    "quick",
    max_examples=30,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="module", autouse=True)
def seeded():
    """Random weights do not depend on which files ran before."""
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(0)


@pytest.fixture(scope="session")
def reference():
    if "REFERENCE_DATA" not in os.environ:
        pytest.skip("REFERENCE_DATA does not name the folder of reference files")
    return Path(os.environ["REFERENCE_DATA"])


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A generated dataset of 32² scenes with 4 views."""
    from data_pipelines.generators.scenes import generate_scenes
    from data_pipelines.generators.settings import SceneSettings
    from data_pipelines.records.builder import Job

    folder = tmp_path_factory.mktemp("data") / "scènes [1]"
    settings = SceneSettings(train=5, validation=2, test=2, size=32, views=4, samples=16)
    generate_scenes(folder, settings, Job(workers=1))
    return folder


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A generated dataset of shapes with 2 views."""
    from data_pipelines import ShapeSettings, generate_shapes
    from data_pipelines.records.builder import Job

    folder = tmp_path_factory.mktemp("data") / "shapes (é)"
    settings = ShapeSettings(train=13, validation=2, test=3, views=2, resolutions=(8, 16, 32, 64))
    generate_shapes(folder, settings, Job(workers=1))
    return folder


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A generated capture of two objects, with its truth."""
    import scene_objects

    folder = tmp_path_factory.mktemp("tables") / "one"
    scene_objects.generate_table(
        folder, scene_objects.TableSettings(objects=2, views=12, width=160, gap=0.04, seed=1)
    )
    return folder


@pytest.fixture
def command(capsys):
    """Runs a console script in this process, and returns its standard output.

    With `fails`, it expects a clean refusal whose message has each of those words. With `warns`,
    it expects each of those words on standard error. `status` is any other exit status than 0 or 2.
    """

    def run(program, *words, fails=(), warns=(), status=None):
        package = {"mulmon": "mulmon_tf"}.get(program, program.replace("-", "_"))
        commands = importlib.import_module(f"{package}.__main__").COMMANDS
        capsys.readouterr()
        ended = cli.main(program, commands, [str(word) for word in words])
        out, err = capsys.readouterr()
        assert ended == (status or (2 if fails else 0)), err
        for word in [fails] if isinstance(fails, str) else fails:
            assert str(word) in err.splitlines()[-1]
        for word in warns:
            assert word in err
        return out

    yield run
    for name in ("run_harness", "data_pipelines", "mulmon_tf", "voxel_ige", "scene_objects"):
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [], True


@pytest.fixture
def serve(tmp_path):
    """Sends one request to each signature of an export, and returns "SIGNATURE/OUTPUT" arrays.

    Each request must have the form that the manual shows.
    """

    def as_json(value):
        return (
            {"b64": base64.b64encode(value).decode()}
            if isinstance(value, bytes)
            else value.tolist()
        )

    def call(export, **requests):
        page = (Path(__file__).parents[1] / "docs/serving.md").read_text("utf-8")
        shown = map(json.loads, re.findall(r"^```json\n(.*?)^```", page, re.M | re.S))
        documented = [
            (body["signature_name"], set(body.get("inputs") or body["instances"][0]))
            for body in shown
        ]
        assert all((name, set(inputs)) in documented for name, inputs in requests.items())
        bodies = [{"signature_name": name, "inputs": inputs} for name, inputs in requests.items()]
        paths = [
            shutil.copytree(export, tmp_path / "served"),
            tmp_path / "requests.json",
            tmp_path / "answers.npz",
        ]
        paths[1].write_text(json.dumps(bodies, default=as_json))
        client = Path(__file__).with_name("serving_client.py")
        subprocess.run([sys.executable, "-I", client, *paths], check=True)
        return dict(np.load(paths[2]))

    return call
