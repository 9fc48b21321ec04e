"""Simulated captures of one shape, with the faults of real masks and stereo, and no pictures."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats.datasets.shape_folders import ShapeFile
from data_pipelines.generators.categories import ASSEMBLY, MAKERS, draw_shape
from data_pipelines.generators.endless import read_mesh
from data_pipelines.geometry import mesh, solids
from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering.shading import fragments
from data_pipelines.shapes.shape import CATEGORIES
from scene_objects.calibration.photos import ViewBatch
from scene_objects.completion.features import RANGE, Grid, features
from scene_objects.volume.fusion import Observations

CAPTURES = 3  # Of each shape.
_SIZE, _VOXELS = 112, 112
_EVERYDAY = [name for name in MAKERS if name not in CATEGORIES] + ["carton", "toy", "fruit"]


def examples(seed: int, number: int, artists: Sequence[ShapeFile] = ()) -> np.ndarray:
    """[CAPTURES, x, y, z, channel] int8, in 127ths: the features, and then the true distances."""
    random = np.random.default_rng([seed, number])
    shape = _draw_shape(random, artists)
    truth, grids = _signed_distances(shape), list[np.ndarray]()
    while len(grids) < CAPTURES:
        has_floor, floor = random.random() < 0.8, float(shape.vertices[:, 2].min())
        observations, points = _capture(shape, has_floor, random)
        lowest = floor + random.normal(0, 0.002) if has_floor else None

        def bound(points: np.ndarray, lowest: float | None = lowest) -> np.ndarray:
            return points[..., 2] - (-9 if lowest is None else lowest)

        grid = Grid.round_hull(observations, points, bound)
        distances = np.clip(truth.at(grid.centres()) / (RANGE * grid.unit), -1, 1)
        grids.append(
            np.concatenate([features(observations, grid, bound, lowest), distances[..., None]], -1)
        )
    return np.round(127 * np.array(grids)).astype(np.int8)


def _draw_shape(random: np.random.Generator, artists: Sequence[ShapeFile]) -> Part:
    """A shape in the unit cube: most often upright, or else on its side or tilted."""
    kinds = [_EVERYDAY, [ASSEMBLY], list(CATEGORIES)][random.choice(3, p=[0.7, 0.2, 0.1])]
    is_artists = artists and random.random() < 0.2
    parts = read_mesh(artists[int(random.integers(len(artists)))]) if is_artists else []
    whole = mesh.join(parts or draw_shape(str(random.choice(kinds)), random))
    tilt = random.choice([0, 90, random.uniform(0, 180)], p=[0.7, 0.2, 0.1])
    angles = [90 * random.integers(4), tilt, random.uniform(0, 360)]
    stretch = np.exp(random.normal(0, 0.15, 2))[[0, 0, 1]]
    turn = Rotation.from_euler("zxz", angles, degrees=True).as_matrix()
    return mesh.normalized([whole.scaled(stretch).mapped(turn)])[0]


def _signed_distances(shape: Part) -> Field:
    solid = np.pad(voxelize(shape.vertices, shape.faces, _VOXELS), 10)
    box = tuple(slice(s.start - 10, s.stop + 10) for s in ndimage.find_objects(np.uint8(solid))[0])
    inside, outside = (ndimage.distance_transform_edt(each) for each in (solid[box], ~solid[box]))
    # Conservative voxelization dilates a shape by about half a voxel.
    voxels = ndimage.gaussian_filter(np.where(solid[box], inside - 0.5, 0.5 - outside), 0.6) - 0.45
    corner = (np.array([each.start for each in box]) - 9.5) / _VOXELS - 0.5
    return Field((voxels / _VOXELS).astype(np.float32), corner, 1 / _VOXELS)


def _cameras(has_floor: bool, random: np.random.Generator) -> Cameras:
    """All the way round, or along an arc."""
    arc = 360 if random.random() < 0.5 else random.uniform(60, 190)
    count = int(random.integers(8, 25 if arc == 360 else 15))
    azimuths = random.uniform(0, 360) + np.linspace(0, arc, count, endpoint=False)
    wave = random.uniform(0, 25) * np.sin(random.uniform(0.3, 2) * np.arange(count))
    elevations = np.clip(random.uniform(12, 55) + wave, 5 if has_floor else -20, 85)
    distance = np.exp(random.uniform(np.log(1.3), np.log(7)))
    return Cameras.orbit(azimuths, elevations, distance, 2 * np.degrees(np.arcsin(0.52 / distance)))


def _capture(
    shape: Part, has_floor: bool, random: np.random.Generator
) -> tuple[Observations, np.ndarray]:
    """The observations, and some points on the surfaces that the cameras see."""
    cameras = _cameras(has_floor, random)

    def draw(part: Part) -> np.ndarray:
        seen = (
            fragments(part.vertices, part.faces, cameras[v], _SIZE) for v in range(len(cameras))
        )
        return np.array([each.depths for each in seen])

    depths, (low, high) = draw(shape), mesh.bounds([shape])
    is_object, occluders = np.isfinite(depths), np.zeros_like(depths)
    if random.random() < 0.35:
        angle, half = random.uniform(0, 2 * np.pi), random.uniform(0.08, 0.25, 2)
        centre = (high[:2] + half + random.uniform(0, 0.15)) * [np.cos(angle), np.sin(angle)] * 1.2
        top = low[2] + random.uniform(0.1, 0.8)
        other = draw(solids.blob([*(centre - half), low[2]], [*(centre + half), top], 4))
        is_object &= depths < other
        occluders = np.where((other < cameras.distance[0] + 0.3) & ~is_object, other, 0)
    depths = np.where(is_object, depths, 0)
    blank = np.zeros((*depths.shape, 0)), np.ones_like(is_object)
    views = ViewBatch([""] * len(cameras), *blank, cameras, depths, is_object.astype(int))
    points = [views.points(v, depths[v], is_object[v]) for v in range(len(views))]
    masks = _noisy_masks(is_object, random) & (occluders == 0)
    measured = _noisy_depths(views, points, random) * masks
    views = dataclasses.replace(views, masks=masks.astype(int), depths=measured)
    return Observations.of(views, occluders), np.concatenate(points)[::11]


def _smooth_noise(shape: Sequence[int], sigma: float, random: np.random.Generator) -> np.ndarray:
    noise = random.standard_normal(shape, np.float32)
    noise = ndimage.gaussian_filter(noise, sigma, axes=(1, 2), truncate=2)
    return noise / noise.std()


def _noisy_masks(masks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Edges wander, thin parts fade, a patch may be missed, and a shadow may be taken in."""
    soft = ndimage.gaussian_filter(np.float32(masks), random.uniform(0.6, 1.5), axes=(1, 2))
    noise = random.uniform(0.02, 0.12) * _smooth_noise(masks.shape, 3, random)
    noisy = soft + noise.clip(-0.3, 0.3) > random.normal(0.5, 0.05, (len(masks), 1, 1)).clip(0.35)
    rows, columns = np.indices(masks.shape[1:])
    for view in np.flatnonzero(random.random(len(masks)) < random.choice([0, 0.1, 0.25])):
        if masks[view].any():
            row, column = random.choice(np.argwhere(masks[view]))
            noisy[view] &= np.hypot(rows - row, columns - column) > random.uniform(2, 12)
    for view in np.flatnonzero(random.random(len(masks)) < random.choice([0, 0, 0, 0.5])):
        noisy[view] |= np.roll(masks[view], random.integers(1, 4), 0)
    return noisy


def _noisy_depths(
    views: ViewBatch, points: list[np.ndarray], random: np.random.Generator
) -> np.ndarray:
    """Plain regions and grazing angles have no depth, and gloss makes pits."""
    pixel, is_object = views.pixel_width, views.depths > 0
    waves = random.normal(0, [[[7]], [[14]]], (2, 3, 6))
    phases = random.uniform(0, 2 * np.pi, (2, 1, 6))
    texture, gloss = np.zeros((2, *is_object.shape), np.float32)
    texture[is_object], gloss[is_object] = (
        np.sin(np.concatenate(points) @ waves + phases).sum(-1) / 3**0.5
    )
    slopes = np.hypot(*np.gradient(views.depths, axis=(1, 2))) / pixel
    noise = _smooth_noise(is_object.shape, 1.5, random)
    is_measured = texture + 0.5 * noise[::-1] > random.choice([-3, -2, -1.3, -0.5, 0.3, 1.2])
    is_measured &= slopes < random.uniform(1.2, 3.5)
    pits = np.maximum(gloss - 1.2, 0) * random.choice([0, 0, 4, 10]) * (1 + 0.5 * noise)
    errors = random.uniform(0.1, 0.6) * noise + pits
    return ((views.depths + pixel * errors) * (is_object & is_measured)).astype(np.float32)
