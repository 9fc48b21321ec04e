"""Writes any source of scenes as a dataset of ours."""

import functools
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data_pipelines.records import builder, scenes as scene_records
from data_pipelines.records.sources import Sources
from data_pipelines.records.tfrecords import Features
from data_pipelines.scenes.scene import SceneSource, require_size
from data_pipelines.scenes.sources import find_scenes
from run_harness.storage.files import PathLike

_DEFAULT_SIZE = 128


def convert_scenes(
    source: PathLike,
    out: PathLike,
    size: int | None = None,
    normalize: bool = False,
    job: builder.Job | None = None,
) -> dict[str, Any] | None:
    """Converts scenes, and returns the manifest. See `builder.build`.

    Of scenes that are not divided into splits, every tenth goes to test and the one before it to
    validation.

    Args:
        source: Anything that `open_scenes` knows.
        out: The dataset folder.
        size: Side of the pictures. Defaults to the first scene's, or 128 if that is less.
        normalize: Applies `Cameras.normalized` to each scene.
        job: This process's share.
    """
    collection = find_scenes(source)
    sources = {split: collection.open(split) for split in collection.openers}
    items: dict[str, Any] = {split: range(len(scenes)) for split, scenes in sources.items()}
    first = next(iter(sources.values()))
    if not collection.divided:
        held_out = {8: "validation", 9: "test"}
        sources = dict.fromkeys(("train", *held_out.values()), first)
        items = {
            split: [i for i in range(len(first)) if held_out.get(i % 10, "train") == split]
            for split in sources
        }
    picture = first.read(0, lambda _: [0]).images[0]
    size = min(len(picture), _DEFAULT_SIZE) if size is None else size
    require_size(size)
    plan = {
        "kind": "scenes",
        "image_size": size,
        "stored_encoding": first.stored_encoding,
        "converted_from": collection.format,
        "normalized": normalize,
        "source_checksum": f"{zlib.crc32(picture.tobytes()):08x}",
    }
    make = functools.partial(_record, sources, size, normalize)
    root = Path(source)
    names_others = root.is_file() and root.suffix.lower() in (".json", ".csv", ".txt", ".bin")
    own = Sources(root, lambda _: [root, root.parent] if names_others else [root])
    # Threads, since an index of millions of records is too large to send with each task.
    return builder.build(out, plan, items, make, job, threads=True, sources=own)


def _record(
    sources: Mapping[str, SceneSource], size: int, normalize: bool, split: str, index: int
) -> Features:
    scene = sources[split].read(index, size=size)
    return scene_records.to_features(scene.normalized() if normalize else scene)
