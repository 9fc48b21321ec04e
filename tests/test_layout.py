import ast
import graphlib
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from mulmon_tf.variants import VARIANTS
from voxel_ige.networks.encoders import ENCODERS

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "run_harness": (),
    "data_pipelines": (
        "run_harness.cli",
        "run_harness.errors",
        "run_harness.storage.files",
    ),
    "mulmon_tf": ("data_pipelines", "run_harness"),
    "voxel_ige": ("data_pipelines", "run_harness"),
    "scene_objects": ("data_pipelines", "run_harness", "voxel_ige"),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    for path in (ROOT / package).rglob("*.py"):
        ours = [name for name in imports(path) if name.startswith(tuple(MAY_IMPORT))]
        assert not [
            name for name in ours if not name.startswith((package, *MAY_IMPORT[package]))
        ], path


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_every_public_name_is_there_and_documented(package):
    module = importlib.import_module(package)
    for name in module.__all__:
        if callable(value := getattr(module, name)):
            assert value.__doc__, name
            assert not value.__doc__.startswith(f"{name}("), name  # As dataclasses make one up.
        else:  # A table has no docstring of its own, so the manual must name it.
            assert any(name in page.read_text("utf-8") for page in ROOT.glob("docs/*.md")), name
    assert set(module.__all__) <= set(dir(module))
    assert (ROOT / package / "py.typed").exists()


def test_only_the_records_know_the_names_of_variants_and_encoders():
    names = {*VARIANTS, *ENCODERS}
    for path in [*ROOT.glob("mulmon_tf/**/*.py"), *ROOT.glob("voxel_ige/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Compare) and "encoding" not in ast.unparse(node):
                texts = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
                assert not texts & names, (path, node.lineno)


def test_no_modules_import_each_other_in_a_cycle():
    paths = [path for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py")]
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports(path)}
        for module, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(modules)


def test_help_answers_without_the_heavy_libraries():
    script = """
import importlib, sys
from run_harness import cli
for package in ("data_pipelines", "mulmon_tf", "scene_objects", "voxel_ige"):
    commands = importlib.import_module(package + ".__main__").COMMANDS
    for words in [[], *([name] for name in commands)]:
        assert cli.main(package, commands, [*words, "--help"]) == 0
from mulmon_tf import Variant
from voxel_ige import Encoder
assert not {"tensorflow", "keras", "torch", "mitsuba", "numba"} & set(sys.modules)
"""
    shown = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert "--checkpoint_every" in shown.stdout


def test_a_mistake_is_one_line_and_status_2(tmp_path, monkeypatch):
    words = [sys.executable, "-m", "data_pipelines", "inspect", tmp_path / "nothing"]
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    ended = subprocess.run(words, capture_output=True, text=True, cwd=ROOT)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert ended.stderr.splitlines() == [
        f"data-pipelines: {tmp_path / 'nothing'} does not exist. Check the path."
    ]


def test_a_wrong_path_or_flag_is_refused_before_tensorflow_loads(tmp_path):
    mistakes = {
        "mulmon_tf": [
            "train --data=missing --run=new",
            "train --data=. --run=new --variant=quik",
            "evaluate --data=. --run=missing",
            "infer missing --out=new",
            "infer . --out=new --num_slots=99",
            "sample --out=full",
            "study slot --data=. --out=new",
            "export --out=new --model=other",
            "import missing.pth --run=new",
            "demo --out=full",
        ],
        "voxel_ige": [
            "train --data=missing --run=new",
            "evaluate --data=missing",
            "reconstruct missing.png --out=new",
            "reconstruct . --out=new --up=w",
            "export --out=new --run=missing",
            "demo --out=full",
        ],
        "scene_objects": ["extract missing --out=new", "extract . --out=new --side=1"],
        "data_pipelines": [
            "scenes --out=new --samples=5",
            "shapes --out=new --meshes=missing",
            "convert missing --out=new",
        ],
    }
    (tmp_path / "full/file").mkdir(parents=True)
    script = f"""
import importlib, sys
from run_harness import cli
for package, lines in {mistakes}.items():
    commands = importlib.import_module(package + ".__main__").COMMANDS
    for line in lines:
        assert cli.main(package, commands, line.split()) == 2, line
        assert not {{"tensorflow", "numba"}} & set(sys.modules), line
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    assert not (tmp_path / "new").exists()
