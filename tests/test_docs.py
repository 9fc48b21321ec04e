import doctest
import importlib
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

from run_harness import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "BUILD.md", *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = {
    "mulmon": "mulmon_tf",
    "voxel-ige": "voxel_ige",
    "data-pipelines": "data_pipelines",
    "scene-objects": "scene_objects",
}


@pytest.fixture
def workplace(scenes, shapes, table, tmp_path, monkeypatch):
    """A working folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name, target in {"cle-mv": scenes, "shapes": shapes, "table": table}.items():
        Path("data", name).symlink_to(target)
    Path("chair.png").symlink_to(ROOT / "voxel_ige/samples/chair.png")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
@pytest.mark.slow
def test_the_python_examples_run(page, workplace, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


MAIN_FUNCTIONS = {
    "data_pipelines": ["voxelize"],
    "mulmon_tf": ["train", "Observer", "evaluate"],
    "voxel_ige": ["train", "reconstruct"],
    "scene_objects": ["extract"],
}


@pytest.mark.parametrize(
    ("package", "name"), [(p, n) for p in MAIN_FUNCTIONS for n in MAIN_FUNCTIONS[p]]
)
@pytest.mark.slow
def test_the_docstrings_examples_run(package, name, workplace):
    names = {each: importlib.import_module(each) for each in MAIN_FUNCTIONS}
    text = getattr(names[package], name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {**names, "np": np}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_commands_shown_have_those_flags():
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    lines = [shlex.split(line, comments=True) for line in text.splitlines()]
    shown = [words for words in lines if words and words[0] in PACKAGES]
    assert len(shown) > 20
    for program, name, *words in shown:
        flags, commands = (
            cli.Flags(),
            importlib.import_module(f"{PACKAGES[program]}.__main__").COMMANDS,
        )
        importlib.import_module(commands[name]).define(flags)
        known = {*flags, *(f"no{name}" for name in flags if flags[name].boolean)}
        assert {w[2:].partition("=")[0] for w in words if w.startswith("--")} <= known, words


@pytest.mark.parametrize("path", sorted(ROOT.glob("benchmarks/*.py")), ids=lambda path: path.name)
def test_the_benchmarks_import(path):
    assert callable(runpy.run_path(str(path))["run"])


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                slugs = [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, (page.name, anchor)
