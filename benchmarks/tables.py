"""Generates varied tables from a folder of meshes, extracts their objects, and scores them.

  python benchmarks/tables.py MESHES --out=DIR [--first=0 --count=20] [--copies] [--set=FLAG ...]

Table n depends only on n and the meshes. A table or a result that is already in DIR is kept, so
the command can be run again. --set passes flags to `scene-objects extract`.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import scene_objects
from run_harness import cli

USES_TENSORFLOW = False
_SUPPORTS = ({}, {"plain": True}, {"printed": True})
_OBJECTS = (1, 4, 6, 1, 3, 8, 5, 2, 1, 12)
_ARCS = (360, 360, 360, 360, 120, 360, 90, 180, 360, 360)


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "The folder of the tables and their results.", required=True)
    cli.define(flags, "first", int, "The number of the first table.", 0)
    cli.define(flags, "count", int, "How many tables.", 20)
    cli.define(flags, "copies", bool, "The objects of a table are copies of one.", False)
    cli.define(flags, "set", list, "A flag of `scene-objects extract`.", [])


def table_settings(number: int, meshes: str, copies: bool = False) -> scene_objects.TableSettings:
    """Of every ten tables, one has no support, one is a turntable, and three are arcs."""
    random, kind = np.random.default_rng(number), number % 10
    objects, arc = _OBJECTS[kind], _ARCS[kind]
    return scene_objects.TableSettings(
        objects=objects,
        arc=arc,
        views=20 if arc == 360 else 12,
        width=400 if objects < 8 else 560,
        gap=random.choice([0, 0.01, 0.025]),
        sizes=(0.2, 0.3) if objects == 1 else (0.09, 0.26 if objects < 8 else 0.2),
        gloss=random.choice([0, 0.4, 0.8]),
        hard_shadows=random.random() < 0.4,
        table=kind != 3,
        turntable=kind == 8,
        meshes=meshes,
        copies=copies,
        seed=number,
        **_SUPPORTS[number % 3],
    )


def run(flags: cli.Flags, meshes: str) -> None:
    rows = []
    for number in range(flags.first, flags.first + flags.count):
        table = Path(flags.out, str(number))
        settings = table_settings(number, meshes, flags.copies)
        if not table.exists():
            scene_objects.generate_table(table, settings)
        result = table / "-".join(["result", *flags.set])
        if not result.exists():
            words = [table / "capture", f"--out={result}", *(f"--{word}" for word in flags.set)]
            subprocess.run([sys.executable, "-m", "scene_objects", "extract", *words])
        scores = {"objects": 0, "miou": 0.0, "f_score": 0.0}
        if result.exists():
            scores = scene_objects.evaluate(result, table / "truth")
        rows.append([scores["miou"], scores["f_score"], scores["objects"] == settings.objects])
        print(
            f"Table {number}, {settings.arc}°: {scores['objects']} of {settings.objects} objects, "
            f"mIoU {scores['miou']:.3f}, F-score {scores['f_score']:.3f}",
            flush=True,
        )
    miou, f_score, right_count = np.mean(rows, 0)
    cli.print_json({"miou": miou, "f_score": f_score, "share_with_the_right_count": right_count})


if __name__ == "__main__":
    sys.exit(cli.script("tables"))
