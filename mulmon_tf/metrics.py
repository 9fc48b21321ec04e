"""Scores for the views of one scene. Masks are integer [views, height, width]; 0 is background."""

import numpy as np

_LEAST_IOU = 0.05


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The authors' RMSE, whose squared error is summed over channels: √3 times the usual one."""
    if truth.shape != predicted.shape or truth.dtype.kind != "f" or predicted.dtype.kind != "f":
        raise ValueError(f"Expected float pictures of one shape: {truth.shape}, {predicted.shape}.")
    return float(np.sqrt(np.square(truth - predicted).sum(-1).mean()))


def overlaps(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """[views, segments, slots]: how many pixels each segment shares with each slot."""
    _check_masks(truth, predicted)
    segments, slots = int(truth.max()) + 1, int(predicted.max()) + 1
    pairs = (truth.astype(np.int64) * slots + predicted).reshape(len(truth), -1)
    both = np.stack([np.bincount(view, minlength=segments * slots) for view in pairs])
    return both.reshape(-1, segments, slots)


def ious(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """[views, segments, slots] of IoU; NaN where the segment is out of sight in that view."""
    both = overlaps(truth, predicted)
    area = both.sum(2, keepdims=True)
    iou = both / np.maximum(area + both.sum(1, keepdims=True) - both, 1)
    return np.where(area > 0, np.where(iou > _LEAST_IOU, iou, 0), np.nan)


def miou(table: np.ndarray) -> float:
    """The authors' mIoU, from `ious`: in each view, each true segment takes its best slot."""
    return float(np.nanmean(table.max(2), 1).mean())


def match(table: np.ndarray) -> np.ndarray:
    """The one slot of each segment, or -1, that gives the best `matched_miou` over all views."""
    from scipy.optimize import linear_sum_assignment

    visible = np.isfinite(table[..., :1]).sum(1, keepdims=True)
    segments, slots = linear_sum_assignment(np.nansum(table / visible, 0), maximize=True)
    matching = np.full(table.shape[1], -1)
    matching[segments] = slots
    return matching


def matched_miou(table: np.ndarray, matching: np.ndarray) -> float:
    """The mIoU when each segment must keep one slot. A segment with no slot scores 0."""
    scores = table[:, np.arange(len(matching)), matching] * (matching >= 0)
    return float(np.nanmean(scores, 1).mean())


def one_to_one_miou(table: np.ndarray) -> float:
    """The mIoU under a Hungarian matching in each view."""
    return float(np.mean([matched_miou(view, match(view)) for view in table[:, None]]))


def foreground_ari(truth: np.ndarray, predicted: np.ndarray) -> float | None:
    """The adjusted Rand index on the objects' pixels, over the views that have any."""
    from sklearn.metrics import adjusted_rand_score

    _check_masks(truth, predicted)
    scores = [
        adjusted_rand_score(true[true > 0], slots[true > 0])
        for true, slots in zip(truth, predicted, strict=True)
        if true.any()
    ]
    return float(np.mean(scores)) if scores else None


def _check_masks(truth: np.ndarray, predicted: np.ndarray) -> None:
    integers = truth.dtype.kind in "iu" and predicted.dtype.kind in "iu"
    if truth.ndim != 3 or truth.shape != predicted.shape or not integers:
        raise ValueError(
            f"Expected integer masks [views, height, width]: {truth.shape}, {predicted.shape}."
        )
