"""Corrects an estimated elevation by the shape itself: things rest on a level base."""

import numpy as np
from scipy import spatial

from data_pipelines.geometry.fields import Field

_SPREAD = 9.0  # Degrees by which an estimate is usually off.
_FLATNESS = 0.02  # Of the diagonal: points that near a plane rest on it.


def levelling(field: Field) -> np.ndarray:
    """The small rotation that lays the shape's base flat. A ball has none, and is left alone."""
    inside = field.values > 0
    columns = np.argwhere(inside.any(2))
    if len(columns) < 8:
        return np.eye(3)
    soles = np.c_[columns, inside.argmax(2)[tuple(columns.T)]].astype(float)
    diagonal = np.linalg.norm(np.ptp(np.argwhere(inside), axis=0))
    try:
        hull = spatial.ConvexHull(np.r_[soles, [[*soles[:, :2].mean(0), inside.shape[2]]]])
    except spatial.QhullError:
        return np.eye(3)
    best, found = 0.0, np.array([0, 0, -1.0])
    whole = spatial.ConvexHull(columns, qhull_options="QJ").volume
    for *normal, offset in np.unique(hull.equations.round(3), axis=0):
        tilt = np.degrees(np.arccos(np.clip(-normal[2], -1, 1)))
        resting = soles[soles @ normal + offset > -_FLATNESS * diagonal]
        if tilt < 2.5 * _SPREAD and len(resting) > 3:
            share = spatial.ConvexHull(resting[:, :2], qhull_options="QJ").volume / whole
            if share > 0.25 and (score := share * np.exp(-0.5 * (tilt / _SPREAD) ** 2)) > best:
                best, found = score, np.array(normal)
    return spatial.transform.Rotation.align_vectors([0, 0, -1], found)[0].as_matrix()
