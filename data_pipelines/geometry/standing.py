"""Stands a shape on the floor, with z up."""

import numpy as np
from scipy import ndimage, spatial

from data_pipelines.geometry.fields import EMPTY, Field
from data_pipelines.geometry.mesh import Part

# In diagonals of the shape's box.
_SOLE = 0.012  # Is always cut off, which leaves a flat to stand on.
_MOST_CUT = 0.06
_SHORTEST_LEG = 0.2  # A leg that ends higher above the floor is not lengthened.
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
    """Gives a shape a flat sole, and lengthens legs that hang. Also tells whether it then stands.

    What would stand only after much of it was cut off, such as a fish, is left as it is.
    """
    inside = field.values > 0
    cells = np.argwhere(inside)
    centre, lowest = cells.mean(0), int(cells[:, 2].min())
    diagonal = float(np.linalg.norm(np.ptp(cells, axis=0) + 1))

    def angle(feet: np.ndarray, floor: int) -> float:
        places = np.argwhere(feet)
        if not len(places):
            return -90
        return tipping_angle(np.c_[places, np.full(len(places), floor)], centre)

    best, values, top = 0.0, None, inside.shape[2] - 1
    first, last = (min(lowest + round(cut * diagonal), top) for cut in (_SOLE, _MOST_CUT))
    for floor in range(first, last + 1):
        legs = _hanging(inside, floor, round(_SHORTEST_LEG * diagonal))
        feet = inside[..., floor].copy()
        # Legs are lengthened, lowest first, only while each helps a shape that is not yet safe.
        used, tilt = [], angle(feet, floor)
        for level, tip in legs:
            wider = angle(feet | tip, floor)
            is_near = level - floor <= _MOST_CUT * diagonal
            if (tilt < _SAFE_TILT or is_near) and wider > tilt + 0.5:
                feet, tilt = feet | tip, wider
                used.append((level, tip))
        if tilt > best + 1:
            best, values = tilt, _cut(field.values, floor, used)
        if tilt >= _SAFE_TILT:
            break
    return (field, False) if values is None else (field.holding(values), True)


def with_hidden_legs(field: Field) -> Field | None:
    """Repeats a shape's legs on its other side, turned half round. None if it has no long legs."""
    inside = field.values > 0
    areas, cells = inside.sum((0, 1)), np.argwhere(inside)
    body = int((areas > 0.3 * areas.max()).argmax())
    if body - cells[:, 2].min() < _SHORTEST_LEG / 2 * np.linalg.norm(np.ptp(cells, axis=0)):
        return None
    middle = np.argwhere(inside[..., areas.argmax()]).mean(0)
    offset = [*(2 * middle), 0]
    turned = ndimage.affine_transform(field.values, [-1, -1, 1], offset, order=1, cval=EMPTY)
    turned[..., body + 3 :] = EMPTY
    return field.holding(np.maximum(field.values, turned))


def _hanging(inside: np.ndarray, floor: int, reach: int) -> list[tuple[int, np.ndarray]]:
    """The level and cross-section of each part that ends in the air, not far above the floor."""
    tips = []
    for level in range(floor + 1, min(floor + reach, inside.shape[2] - 2)):
        labels, count = ndimage.label(inside[..., level], np.ones((3, 3)))
        held = set(labels[inside[..., level - 1]].tolist())
        for label in set(range(1, count + 1)) - held:
            # A tip is rounded, so its section is taken from a little higher up.
            near = ndimage.binary_dilation(labels == label, iterations=3)
            tips.append((level + 2, near & inside[..., level + 2]))
    return tips


def _cut(values: np.ndarray, floor: int, legs: list[tuple[int, np.ndarray]]) -> np.ndarray:
    values = values.copy()
    for level, tip in legs:
        section = np.where(tip, values[..., level], np.minimum(values[..., level], -1))
        span = values[..., floor : level + 1]
        near = ndimage.binary_dilation(tip)[..., None]
        span[:] = np.where(near, np.maximum(span, section[..., None]), span)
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
