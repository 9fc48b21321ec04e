import importlib
import re
import shlex
from pathlib import Path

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


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page, scenes, shapes, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/cle-mv").symlink_to(scenes)
    Path("data/shapes").symlink_to(shapes)
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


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
        assert {w[2:].partition("=")[0] for w in words if w.startswith("--")} <= set(flags), words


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
