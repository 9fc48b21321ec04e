"""From one object's observations to its closed mesh: a coarse shape, and then the detail."""

import dataclasses
from collections.abc import Callable

import numpy as np
import trimesh
from scipy import ndimage

from data_pipelines.geometry import meshing, pieces
from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part
from scene_objects.completion.features import RANGE, SIDE, Bound, Grid, features
from scene_objects.meshing import drawing
from scene_objects.volume.fusion import Observations

# Turns the features of a grid into its signed distances.
Completer = Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class RefinementConfig:
    """How detail is added to the coarse shape.

    Attributes:
        pixels_per_voxel: The fine grid's spacing, in pixels of the crops.
        voxels: The least and the most along its longest side.
        scales: The deviations, in voxels, of the blurs that spread each depth's correction.
        smoothing: A blur is at least so many times the median residual, so as not to fit noise.
        outlier: A depth counts little if it is more coarse cells than this from the coarse shape.
        prior: The weight of the coarse shape, where one view's depths have a weight of about 1.
        least_spread: The visual hull restores and trims the completed shape only if two cameras
            are so many degrees apart. From closer ones it is long, and would add spikes.
        missed: The hull is restored where the completed shape leaves a gap in this share of the
            silhouettes, as at limbs that are too thin for the coarse grid.
        blur: The deviation in coarse cells of the blur of the completed shape.
        slack: By how many voxels it may pass the hull, where no depth is measured.
        offset: The pixels by which the surface is moved out, as carving and smoothing shrink it.
        widest_gap: A loose piece is joined on across this share of the grid's diagonal.
    """

    pixels_per_voxel: float = 1.8
    voxels: tuple[int, int] = (48, 176)
    scales: tuple[float, ...] = (3.0, 1.4, 0.8)
    smoothing: float = 2.2
    outlier: float = 0.6
    prior: float = 1.0
    least_spread: float = 85.0
    missed: float = 0.25
    blur: float = 0.35
    slack: float = 0.15
    offset: float = 0.45
    widest_gap: float = 0.06


def reconstruct(
    observations: Observations,
    points: np.ndarray,
    bound: Bound,
    floor: float | None,
    complete: Completer | None,
    config: RefinementConfig = RefinementConfig(),
) -> Part:
    """Returns a closed mesh in one piece, which has no faces if the views leave no room for it."""
    grid = Grid.round_hull(observations, points, bound, floor)
    evidence = features(observations, grid, bound, floor)
    shape = carved = RANGE * evidence[..., 0]
    uses_hull = not complete or _spread(observations, points) > config.least_spread
    if complete:
        shape = RANGE * complete(evidence)
        if uses_hull:
            is_missed = _is_missed(shape, grid, observations, config) & (carved > -0.3)
            restored = np.maximum(shape, np.minimum(carved, 1))
            shape = np.where(ndimage.binary_dilation(is_missed), restored, shape)
        shape = ndimage.gaussian_filter(shape, config.blur)

    views, longest = observations.views, (grid.high - grid.low).max()
    pixel = np.median(views.project(points.mean(0)[None])[0][:, 0, 2]) / views.focal
    spacing = longest / np.clip(longest / (config.pixels_per_voxel * pixel), *config.voxels)
    lattice, cell = Field.empty(grid.low, grid.high, spacing), grid.unit / spacing
    axes = [
        c + spacing * np.arange(n)
        for c, n in zip(lattice.corner, lattice.values.shape, strict=True)
    ]
    field = lattice.holding(cell * grid.interpolate(shape, axes))
    is_near = (field.values > -cell) & (field.values < 1.8 * cell)
    near = field.points(np.argwhere(is_near))
    if uses_hull:
        hull = observations.fuse(near, grid.unit).hull + config.slack * spacing
        field.values[is_near] = np.minimum(field.values[is_near], hull / spacing)
    field = _fitted_to_depths(field, observations, cell, pixel, config)
    moved_out = field.values[is_near] + config.offset * pixel / spacing
    field.values[is_near] = np.minimum(moved_out, bound(near) / spacing)
    field = field.holding(ndimage.gaussian_filter(field.values.clip(-2, 2), 0.5))
    if not (field.values > 0).any():
        return meshing.surface(field)
    whole = pieces.one_piece(_measured_pieces(field, points), config.widest_gap).field
    return meshing.smoothed(meshing.surface(whole), 3)


def _measured_pieces(field: Field, points: np.ndarray) -> Field:
    """Drops the loose pieces on which nothing was measured. The largest piece stays."""
    labels = ndimage.label(field.values > 0)[0]
    sizes = np.bincount(labels[labels > 0])
    places = ((points - field.corner) / field.spacing).T
    touched = ndimage.map_coordinates(ndimage.maximum_filter(labels, 3), places, order=0)
    is_kept = np.bincount(touched, minlength=len(sizes)) > 0.002 * len(points)
    is_kept[0] = is_kept[sizes.argmax()] = True
    return field.holding(np.where(is_kept[labels], field.values, -1))


def _spread(observations: Observations, points: np.ndarray) -> float:
    """The widest angle, in degrees, between two cameras as seen from an object."""
    eyes = observations.views.cameras.position - points.mean(0)
    eyes /= np.linalg.norm(eyes, axis=1, keepdims=True)
    return float(np.degrees(np.arccos(np.clip(eyes @ eyes.T, -1, 1).min())))


def _is_missed(
    shape: np.ndarray, grid: Grid, observations: Observations, config: RefinementConfig
) -> np.ndarray:
    """The cells that many masks show where a shape's own silhouettes have nothing."""
    views, unit_box = observations.views, Field(shape, np.full(3, 0.5 / SIDE), 1 / SIDE)
    part = meshing.surface(unit_box, every_piece=True).scaled(grid.high - grid.low).moved(grid.low)
    drawn = [drawing.draw([part], views.lens(v), views.cameras.pose[v]) for v in range(len(views))]
    is_drawn = ndimage.maximum_filter([each.ids > 0 for each in drawn], 5, axes=(1, 2))
    places, is_within = views.project(grid.centres().reshape(-1, 3))
    counts = (is_within & views.look_up((views.masks > 0) & ~is_drawn, places)).sum(0)
    return counts.reshape(shape.shape) >= max(config.missed * len(views), 3)


def envelope(points: np.ndarray, spacing: float) -> Part:
    """The convex hull of some points, each thickened by `spacing`, for want of a better shape."""
    corners = spacing * np.r_[np.eye(3), -np.eye(3)]
    hull = trimesh.convex.convex_hull((points[:, None] + corners).reshape(-1, 3))
    return Part(np.array(hull.vertices), np.array(hull.faces))


def _fitted_to_depths(
    field: Field, observations: Observations, cell: float, pixel: float, config: RefinementConfig
) -> Field:
    """Moves the zero level to the measured points, by normalised convolution of the residuals."""
    views, shape = observations.views, field.values.shape
    points = np.concatenate([views.points(v, d, d > 0) for v, d in enumerate(views.depths)])
    places = (points - field.corner) / field.spacing
    places = places[((places > 0) & (places < np.subtract(shape, 1))).all(1)]
    voxels = np.ravel_multi_index(tuple(places.round().astype(int).T), shape)
    values = field.values
    for least in config.scales if len(places) else ():
        residuals = -ndimage.map_coordinates(values, places.T, order=1)
        scale = np.clip(config.smoothing * np.median(np.abs(residuals)), least, 5)
        weights = np.exp(-0.5 * (residuals / (config.outlier * cell)) ** 2)
        # With this factor, a surface that one view covers has a blurred weight of 1.
        weights *= (pixel / field.spacing) ** 2 * np.sqrt(2 * np.pi) * scale
        sums, totals = (
            ndimage.gaussian_filter(
                np.bincount(voxels, each, values.size).reshape(shape).astype(np.float32),
                scale,
                truncate=2.5,
            )
            for each in (weights * residuals, weights)
        )
        values = values + sums / (totals + config.prior)
    return field.holding(values)
