"""Times and scores `scene-objects extract` on a table, with more or less to go on.

  python benchmarks/extraction.py TABLE [--depth] [--masks=3] [--box] [--set=nocompletion ...]

TABLE has `capture/transforms.json` and `truth/`, as `scene-objects table` writes them.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import scene_objects
from data_pipelines.formats import meshes
from data_pipelines.geometry import mesh
from run_harness import cli
from run_harness.storage import files

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    cli.define(flags, "views", int, "Use only the first views; 0 is all.", 0)
    cli.define(flags, "depth", bool, "Give it the true depths.", False)
    cli.define(flags, "masks", int, "Give it the true masks of so many views.", 0)
    cli.define(flags, "box", bool, "Give it the true objects' box.", False)
    cli.define(flags, "enlarge", int, "Give it the pictures at so many times their size.", 1)
    cli.define(flags, "mulmon", bool, "Score the masks of the shipped MulMON instead.", False)
    cli.define(flags, "set", list, "Another flag of the command.", [])


def run(flags: cli.Flags, table: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _prepare(flags, Path(table), folder)
        words = [f"--{word}" for word in flags.set]
        if flags.box:
            paths = files.children(folder / "truth/objects")
            corners = mesh.bounds([part for path in paths for part in meshes.read(path)])
            words.append("--box=" + ",".join(map(str, np.ravel(corners))))
        command = [sys.executable, "-m", "scene_objects", "extract", folder / "capture"]
        if flags.mulmon:
            command[2:4], words = ["mulmon_tf", "infer"], [*words, "--normalize"]
        started = time.monotonic()
        subprocess.run([*command, f"--out={folder / 'out'}", *words], check=True)
        seconds, usage = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        if flags.mulmon:
            no_meshes = {"format_version": 1, "objects": [], "seconds": {}}
            files.write_json(folder / "out/objects.json", no_meshes)
        if flags.enlarge > 1:
            shutil.rmtree(folder / "truth/masks")
        cli.print_json(
            {
                **scene_objects.evaluate(folder / "out", folder / "truth"),
                "seconds": seconds,
                "cpu_seconds": usage.ru_utime + usage.ru_stime,
                "peak_memory_gb": usage.ru_maxrss * 1024 / 1e9,
                "stages": files.read_json(folder / "out/objects.json")["seconds"],
            }
        )


def _prepare(flags: cli.Flags, table: Path, folder: Path) -> None:
    shutil.copytree(table, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    capture, truth = folder / "capture", folder / "truth"
    content: dict[str, Any] = files.read_json(capture / "transforms.json")
    frames = content["frames"][: flags.views or None]
    masked = np.linspace(0, len(frames), flags.masks, endpoint=False).astype(int)
    for number, frame in enumerate(frames):
        path = capture / frame["file_path"]
        if flags.depth:
            frame["depth_file_path"] = f"depth-{path.stem}.npy"
            shutil.copy(truth / f"depth/{path.stem}.npy", capture / frame["depth_file_path"])
        if number in masked:
            frame["mask"] = f"mask-{path.stem}.png"
            shutil.copy(truth / f"masks/{path.stem}.png", capture / frame["mask"])
        if flags.enlarge > 1:
            picture = Image.open(path)
            picture.resize([flags.enlarge * side for side in picture.size]).save(path, quality=92)
    for path in files.children(truth / "masks")[len(frames) :]:
        path.unlink()
    content.update(frames=frames, depth_unit_scale_factor=1)
    (capture / "transforms.json").write_text(json.dumps(content))


if __name__ == "__main__":
    sys.exit(cli.script("extraction"))
