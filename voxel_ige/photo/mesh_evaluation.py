"""Scores the finished meshes of single photos against true meshes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from data_pipelines import images
from data_pipelines.formats import meshes
from data_pipelines.geometry import distances, mesh
from data_pipelines.records import manifest
from run_harness.errors import require
from run_harness.storage import files
from voxel_ige.configs import ViewSettings
from voxel_ige.model import IGENet
from voxel_ige.photo.reconstruction import reconstruct


def find_pairs(folder: files.PathLike) -> list[tuple[Path, Path]]:
    """Lists each picture in a folder that has a mesh of its name, with that mesh."""
    root = Path(folder)
    if not root.is_dir() or manifest.is_dataset(root):
        return []
    truths = {path.stem: path for path in files.children(root, meshes.SUFFIXES)}
    pictures = files.children(root, images.SUFFIXES)
    return [(path, truths[path.stem]) for path in pictures if path.stem in truths]


def evaluate_photos(
    model: IGENet,
    pairs: Sequence[tuple[files.PathLike, files.PathLike]],
    up: str = "z",
    out: files.PathLike | None = None,
) -> dict[str, Any]:
    """Returns the mean F-score and Chamfer distance, and those of each photo.

    The model is given nothing but the photo, so a wrong elevation costs. See
    `distances.compare_shapes`.

    Args:
        model: A trained model.
        pairs: Each photo and its true mesh, which the photo shows from the +x side.
        up: The meshes' up axis.
        out: An empty folder for `summary.json` and `scores.csv`.
    """
    require(pairs, "There are no photos to score.")
    view, rows = ViewSettings(up=up), []
    for picture, truth in tqdm(pairs, unit="photo"):
        result = reconstruct(model, picture, view)
        score = distances.compare_shapes(result.mesh, mesh.join(meshes.read(truth)))
        elevation = result.angles[0] if result.angles else None
        rows.append({"picture": Path(picture).name, **score._asdict(), "elevation": elevation})
    summary = {
        **model.origin.as_dict(),
        "shapes": len(rows),
        **{name: float(np.mean([row[name] for row in rows])) for name in ("f_score", "chamfer")},
        "photos": rows,
    }
    if out:
        files.write_json(Path(out, "summary.json"), summary)
        files.write_csv(Path(out, "scores.csv"), rows)
    return summary
