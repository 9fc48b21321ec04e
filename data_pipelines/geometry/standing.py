"""Stands a shape on the floor, with z up."""

import numpy as np
from scipy import spatial

from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part

# In diagonals of the shape's box.
_SOLE = 0.012  # Is always cut off, which leaves a flat to stand on.
_MOST_CUT = 0.06
_SAFE_TILT = 6.0  # Degrees by which a shape must be able to tip before it falls.
_SLOPE = 3.0  # Logits for each cell, across a new surface.


def tipping_angle(feet: np.ndarray, centre: np.ndarray) -> float:
    """The degrees by which a body can tip on its [n, 3] feet. Below 0, it falls by itself."""
    try:
        edges = spatial.ConvexHull(feet[:, :2]).equations
    except spatial.QhullError:  # It is on a point or a line.
        return -90.0
    margin = -(edges @ [*centre[:2], 1]).max()
    return float(np.degrees(np.arctan2(margin, centre[2] - feet[:, 2].min())))


def stood(field: Field) -> tuple[Field, bool]:
    """Cuts a flat sole, and tells whether the shape then stands. Nothing is ever added.

    What would stand only after much of it was cut off, such as a fish, is left as it is.
    """
    inside = field.values > 0
    cells = np.argwhere(inside)
    centre, lowest = cells.mean(0), int(cells[:, 2].min())
    diagonal = float(np.linalg.norm(np.ptp(cells, axis=0) + 1))
    best, chosen, top = 0.0, None, int(cells[:, 2].max())
    first, last = (min(lowest + round(cut * diagonal), top) for cut in (_SOLE, _MOST_CUT))
    for floor in range(first, last + 1):
        feet = cells[cells[:, 2] == floor]
        tilt = tipping_angle(feet, centre) if len(feet) else -90
        if tilt > best + 1:
            best, chosen = tilt, floor
        if tilt >= _SAFE_TILT:
            break
    return (field, False) if chosen is None else (field.holding(_cut(field.values, chosen)), True)


def _cut(values: np.ndarray, floor: int) -> np.ndarray:
    values = values.copy()
    # Equal and opposite values on both sides put the whole sole at one height.
    values[..., :floor] = -_SLOPE
    values[..., floor] = np.clip(values[..., floor], -_SLOPE, _SLOPE)
    if floor:
        values[..., floor - 1] = -np.maximum(np.abs(values[..., floor]), 0.05)
    return values


def with_flat_sole(smooth: Part, rough: Part) -> Part:
    """Flattens again the sole that `stood` made, which smoothing has rounded."""
    heights = rough.vertices[:, 2]
    is_sole = heights <= heights.min() + 1e-4 * np.ptp(heights)
    vertices = smooth.vertices.copy()
    floor = min(np.quantile(vertices[is_sole, 2], 0.3), vertices[~is_sole, 2].min())
    vertices[is_sole, 2] = floor
    return Part(vertices, smooth.faces)


def on_same_sole(light: Part, full: Part) -> Part:
    """Brings a simplified mesh down onto the corners of the sole that the full one has."""
    heights = full.vertices[:, 2]
    sole = full.vertices[heights == heights.min()]
    if len(sole) < 3:
        return light
    corners = sole[spatial.ConvexHull(sole[:, :2], qhull_options="QJ").vertices]
    vertices = np.maximum(light.vertices, [-np.inf, -np.inf, heights.min()])
    vertices[spatial.KDTree(light.vertices).query(corners)[1], 2] = heights.min()
    return Part(vertices, light.faces)
