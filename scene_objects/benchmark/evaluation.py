"""Scores a result against true masks and meshes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize

from data_pipelines import images
from data_pipelines.formats import meshes
from data_pipelines.geometry import distances, mesh
from data_pipelines.geometry.mesh import Part
from run_harness.errors import UserError, require
from run_harness.storage import files
from scene_objects.export.outputs import FORMAT_VERSION


def evaluate(
    result: files.PathLike, truth: files.PathLike, millimetres: float = 5.0
) -> dict[str, Any]:
    """Returns the mask mIoU and the mesh F-score, or None for what the truth cannot score.

    Args:
        result: A folder that `extract` wrote.
        truth: A folder with `masks/NAME.png`, or with `objects/` of meshes and a `truth.json` whose
            "millimetre" is that length in the capture's unit, or with both.
        millimetres: How near a point must be to the other surface.
    """
    ours, theirs = Path(result), Path(truth)
    if not (ours / "objects.json").is_file():
        raise UserError(f"{ours} has no objects.json. Name what `extract` wrote.")
    has_masks, has_meshes = ((theirs / name).is_dir() for name in ("masks", "objects"))
    require(has_masks or has_meshes, f"--truth={theirs} has neither a masks nor an objects folder.")
    require(0 < millimetres < np.inf, "--millimetres must be more than 0.")
    entries = files.read_versioned_json(ours / "objects.json", FORMAT_VERSION)["objects"]
    summary: dict[str, Any] = {"objects": len(entries), "miou": None, "f_score": None}
    if has_masks:
        ious = mask_ious(_confusion(ours / "masks", theirs / "masks"))
        summary.update(miou=float(np.mean(ious)) if ious else None, iou_by_object=ious)
    if has_meshes:
        unit = files.read_json(theirs / "truth.json").get("millimetre")
        if not (isinstance(unit, int | float) and unit > 0):
            raise UserError(f'{theirs / "truth.json"} needs a "millimetre" above 0.')
        found = _read_meshes(files.inside(ours, each["mesh"], "objects.json") for each in entries)
        true = _read_meshes(files.children(theirs / "objects", meshes.SUFFIXES))
        scores = f_scores(found, true, millimetres * unit)
        mean = sum(scores) / max(len(found), len(true), 1)
        summary.update(f_score=mean, f_score_by_object=scores, true_objects=len(true))
    return summary


def _read_meshes(paths: Iterable[Path]) -> list[Part]:
    return [mesh.join(meshes.read(path)) for path in paths]


def _confusion(ours: Path, theirs: Path) -> np.ndarray:
    """[true id, found id]: pixels over all views. A view that got no mask is all background."""
    counts = np.zeros((256, 256), np.int64)
    for path in files.children(theirs, images.SUFFIXES):
        true, own = images.read_labels(path), ours / f"{path.stem}.png"
        found = images.read_labels(own) if own.exists() else np.zeros_like(true)
        require(found.shape == true.shape, f"{path} and {own} differ in size.")
        highest = max(true.max(), found.max())
        require(highest < 256, f"{path} must hold ids up to 255, in one channel.")
        pairs = 256 * true.ravel() + found.ravel()
        counts += np.bincount(pairs, minlength=256**2).reshape(256, 256)
    return counts


def mask_ious(confusion: np.ndarray) -> list[float]:
    """Each true object's IoU, under the best single matching. The background is not one."""
    either = confusion.sum(0) + confusion.sum(1)[:, None] - confusion
    return _matched((confusion / np.maximum(either, 1))[1:, 1:][confusion[1:].any(1)])


def f_scores(found: list[Part], true: list[Part], tolerance: float) -> list[float]:
    """Each true mesh's F-score, under the best matching of one to one."""
    scores = np.zeros((len(true), len(found)))
    for row, column in np.ndindex(scores.shape):
        low, high = mesh.bounds([true[row]])
        other_low, other_high = mesh.bounds([found[column]])
        if (np.maximum(low, other_low) < np.minimum(high, other_high) + tolerance).all():
            scores[row, column] = distances.compare(found[column], true[row], tolerance).f_score
    return _matched(scores)


def _matched(scores: np.ndarray) -> list[float]:
    rows, columns = optimize.linear_sum_assignment(scores, maximize=True)
    best = np.zeros(len(scores))
    best[rows] = scores[rows, columns]
    return best.tolist()
