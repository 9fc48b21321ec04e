"""Divides a user's shapes into training, validation and test."""

import collections
import hashlib
import logging
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import joblib
import numpy as np

from data_pipelines.formats import meshes, tables
from data_pipelines.formats.datasets.shape_folders import SYNSETS, ShapeFile
from data_pipelines.geometry import mesh
from data_pipelines.records import manifest
from run_harness.errors import UserError, choose, require

_LOG = logging.getLogger(__name__)

Splits = dict[str, list[ShapeFile]]


def divide(
    shapes: Sequence[ShapeFile], seed: int, counts: Mapping[str, int | None], workers: int = 0
) -> Splits:
    """Keeps the splits that the layout gives; otherwise divides each category 8:1:1 at random.

    Meshes with the same geometry, such as one model in two colours, stay in one split.

    Args:
        shapes: What to divide.
        seed: Decides the division.
        counts: How many shapes each split should have, or None. Training takes what is left.
        workers: Processes that compare the meshes; 0 is one for each core.
    """
    splits: Splits = {split: [s for s in shapes if s.split == split] for split in manifest.SPLITS}
    groups = _interleaved(_same_geometry([s for s in shapes if s.split is None], workers), seed)
    free = sum(map(len, groups))
    for split in ("test", "validation", "train"):
        wanted = counts[split]
        if wanted is None:
            wanted = len(shapes) if split == "train" else len(splits[split]) + (free + 7) // 10
        while groups and len(splits[split]) < wanted:
            splits[split] += groups.pop(0)
        if counts[split] is not None and len(splits[split]) > wanted:
            shuffled = _interleaved([[shape] for shape in splits[split]], seed)
            splits[split] = [shape for (shape,) in shuffled[:wanted]]
        require(
            len(splits[split]) >= (counts[split] or 0),
            f"--{split}={counts[split]}, but only {len(splits[split])} of the {len(shapes)} shapes "
            "are left for that split. Ask for fewer.",
        )
    return splits


def _interleaved(groups: Sequence[list[ShapeFile]], seed: int) -> list[list[ShapeFile]]:
    """Shuffles so that any first part has each category in proportion."""
    random, by_category = np.random.default_rng(seed), collections.defaultdict(list)
    for group in groups:
        by_category[group[0].category].append(group)
    ranked = [
        ((rank + 0.5) / len(members), group)
        for members in by_category.values()
        for rank, group in zip(random.permutation(len(members)), members, strict=True)
    ]
    return [group for _, group in sorted(ranked, key=lambda pair: pair[0])]


def _same_geometry(shapes: Sequence[ShapeFile], workers: int) -> list[list[ShapeFile]]:
    """Groups the copies among plain meshes, and ShapeNet's models that two synsets share."""
    plain = [shape for shape in shapes if shape.layout == "meshes"]
    parallel = joblib.Parallel((workers or -1) if len(plain) > 500 else 1)
    keys = dict(zip(plain, parallel(joblib.delayed(_fingerprint)(s) for s in plain), strict=True))
    groups = collections.defaultdict(list)
    for shape in shapes:
        otherwise = shape.name if "shapenet" in shape.layout else shape.path
        groups[keys.get(shape) or otherwise].append(shape)
    return list(groups.values())


def _fingerprint(shape: ShapeFile) -> str | None:
    try:
        whole = mesh.join(mesh.normalized(meshes.read(shape.path, shape.root)))
    except UserError:  # The build reports it.
        return None
    points = np.round(whole.vertices[np.unique(whole.faces)] * 997 + 0.123).astype(np.int32)
    return hashlib.sha256(np.unique(points, axis=0).tobytes()).hexdigest()


def _composed(name: str) -> str:
    """macOS spells the accents in file names otherwise than a spreadsheet does."""
    return unicodedata.normalize("NFC", name)


def from_file(shapes: Sequence[ShapeFile], path: Path) -> Splits:
    """Divides as a CSV file says, with the columns `id` and `split`, or as ShapeNet's `all.csv`.

    An id is a shape's name, or CATEGORY/NAME. Shapes that the file leaves out are not used.
    """
    wanted: dict[str, str] = {}
    for where, row in tables.rows(path, ("id", "split"), {"modelid": "id"}):
        synset, _, name = _composed(row["id"]).partition("/")
        key = f"{SYNSETS.get(synset, synset)}/{name}" if name else synset
        split = choose(f"split in {where}:", row["split"].lower(), manifest.SPLIT_FOLDERS)
        require(wanted.setdefault(key, split) == split, f"{path} puts {key} in two splits.")
    splits: Splits = {split: [] for split in manifest.SPLITS}
    for shape in shapes:
        whole, name = _composed(f"{shape.category}/{shape.name}"), _composed(shape.name)
        if named := wanted.get(whole) or wanted.get(name):
            splits[named].append(shape)
    used = sum(map(len, splits.values()))
    require(used, f"{path} names none of the shapes, whose ids are like '{shapes[0].name}'.")
    message = "%s lists %d ids, and %d of the %d shapes are among them."
    _LOG.info(message, path, len(wanted), used, len(shapes))
    return splits
