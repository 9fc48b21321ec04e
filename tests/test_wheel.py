import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

ROOT = Path(__file__).parents[1]

# By requirements-small.txt.
LEFT_OUT = (
    "torch",
    "mitsuba",
    "sklearn",
    "tensorflow_addons",
    "tensorflow_datasets",
    "av",
    "joblib",
)


@pytest.mark.slow
def test_an_installed_wheel_runs_both_demos_outside_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info")
    source, site = tmp_path / "source", tmp_path / "site"
    for package in ("data_pipelines", "mulmon_tf", "run_harness", "scene_objects", "voxel_ige"):
        shutil.copytree(ROOT / package, source / package, ignore=ignored)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", f"--wheel-dir={tmp_path}", source], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", f"--target={site}", *tmp_path.glob("*.whl")], check=True
    )

    for program in ("mulmon", "voxel-ige"):
        ended = subprocess.run(
            [site / "bin" / program, "demo", f"--out={program}"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(site), "PYTHONVERBOSE": "1"},
            capture_output=True,
            text=True,
        )
        assert ended.returncode == 0, ended.stderr[-3000:]
        assert f"{site}/run_harness/cli/__init__.py" in ended.stderr
        assert not [name for name in LEFT_OUT if f"import '{name}'" in ended.stderr]
        assert "data:image/" in (tmp_path / program / "index.html").read_text()
    assert (np.load(tmp_path / "mulmon/latents.npz")["mean"][1:, 4] > 0).sum() >= 4
    chair = trimesh.load(tmp_path / "voxel-ige/chair.obj")
    chair.merge_vertices(merge_tex=True, merge_norm=True)
    assert chair.is_watertight
    for weights in site.glob("*/pretrained/**/*.h5"):
        assert weights.stat().st_size <= 10_000_000
    for name in ("export/viewer.js", "py.typed", "__init__.pyi"):
        assert (site / "scene_objects" / name).exists()
    for package, count in {"mulmon_tf": 5, "voxel_ige": 4}.items():
        assert len(list(site.glob(f"{package}/pretrained/**/*.h5"))) == count
    assert next(tmp_path.glob("*.whl")).stat().st_size < 60_000_000
