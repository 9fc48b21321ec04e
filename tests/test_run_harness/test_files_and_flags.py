import csv
import json

import pytest

from run_harness import UserError
from run_harness.storage import files


def test_a_failed_folder_or_file_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), files.new_folder(tmp_path / "out") as folder:
        (folder / "half").write_text("half")
        raise ZeroDivisionError
    with pytest.raises(ZeroDivisionError), files.new_file(tmp_path / "out.txt") as path:
        path.write_text("half")
        raise ZeroDivisionError
    assert not list(tmp_path.iterdir())


def test_listing_is_natural_and_skips_litter(tmp_path):
    for name in ("10.PNG", "2.png", "._2.png", ".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in files.children(tmp_path, [".png"])] == ["2.png", "10.PNG"]


@pytest.mark.parametrize(
    "name", ["../other.png", "/other.png", "a/../../other.png", "..\\other.png"]
)
def test_paths_cannot_lead_out_of_a_folder(tmp_path, name):
    assert files.inside(tmp_path, ".\\a/../b.png", "It") == tmp_path / "b.png"
    with pytest.raises(UserError, match="outside"):
        files.inside(tmp_path, name, "It")


def test_text_cannot_become_a_formula(tmp_path):
    files.write_csv(
        tmp_path / "t.csv", [{"name": name, "score": -1.5} for name in ("=1+1", "\t@a", 'é,"b')]
    )
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8").splitlines()))
    assert rows[1:] == [["'=1+1", "-1.5"], ["'\t@a", "-1.5"], ['é,"b', "-1.5"]]


def test_a_flag_file_as_windows_saves_it(command, tmp_path):
    lines = [
        "# One shape",
        "--train=1",
        "",
        "# Small",
        "  --validation=0 ",
        "--test=0",
        "--views=1",
        "--resolutions=4;8",
        f"--out={tmp_path / 'my data'}",
    ]
    (tmp_path / "flags.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    command(
        "data-pipelines",
        "shapes",
        "--flagfile",
        tmp_path / "flags.txt",
        "--workers=1",
        "--elevation=10,5;20",
    )
    settings = json.loads((tmp_path / "my data/dataset.json").read_text())["generator"]
    assert (
        settings.items()
        >= {"train": 1, "test": 0, "resolutions": [4, 8], "elevation": [10.5, 20]}.items()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["shaeps"], "'shapes'"),
        (["shapes"], "--out"),
        (["shapes", "--out=x", "--views=many"], "--views=many"),
        (["shapes", "--out=x", "--train=-1"], "--train=-1"),
        (["shapes", "--out=x", "--distance=nan"], "--distance"),
        (["shapes", "--out=x", "--resolutions=4096"], "512"),
        (["shapes", "--out=x", "--categories=chairs"], "'chair'"),
        (["shapes", "--out=x", "--train=0", "--validation=0", "--test=0"], "nothing"),
        (["scenes", "--out=x", "--size=100000"], "1024"),
        (["scenes", "--out=x", "--train=1000000000000"], "10,000,000"),
        (["shapes", "--out=x", "--test=1000000000000"], "10,000,000"),
        (["shapes", "--out=x", "--workers=100000"], "4,096"),
        (["scenes", "--out=x", "stray"], "stray"),
        (["scenes", "--flagfile=missing.txt"], "missing.txt"),
    ],
)
def test_bad_flags_are_named(command, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    command("data-pipelines", *words, fails=message)
    assert not list(tmp_path.iterdir())
