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
from scene_objects.completion import noise
from scene_objects.completion.bounds import free_space
from scene_objects.completion.features import RANGE, Grid, features
from scene_objects.volume.fusion import Observations

CAPTURES = 3  # Of each shape.
_SIZE, _VOXELS = 112, 112
_ARTISTS_SHARE = 0.35
_IN_FRONT = 0.4  # The share of the captures in which other objects stand on the cameras' side.
_FEWEST_POINTS = 20
_THINNEST = 0.6  # The least signed distance, in cells, in the middle of a wall or a limb.
_EVERYDAY = [name for name in MAKERS if name not in CATEGORIES] + ["carton", "toy", "fruit"]


def examples(seed: int, number: int, artists: Sequence[ShapeFile] = ()) -> np.ndarray:
    """[CAPTURES, x, y, z, channel] int8, in 127ths: the features, and then the true distances."""
    random = np.random.default_rng([seed, number])
    shape = _draw_shape(random, artists)
    truth, grids = _signed_distances(shape), list[np.ndarray]()
    while len(grids) < CAPTURES:
        has_floor = random.random() < 0.85
        floor = shape.vertices[:, 2].min() + random.normal(0, 0.004) if has_floor else None
        cameras = _cameras(has_floor, random)
        sides = cameras.azimuth if random.random() < _IN_FRONT else np.arange(360)
        angles = np.radians(random.choice(sides, random.choice([0, 0, 1, 2, 3, 5])))
        others = [_neighbour(shape, angle, random) for angle in angles]
        observations, points = _capture(shape, others, cameras, random)
        if len(points) < _FEWEST_POINTS:
            shape = _draw_shape(random, artists)  # This one may be too thin for any capture.
            truth = _signed_distances(shape)
            continue
        bound = free_space(points, [other.vertices for other in others], floor)
        grid = Grid.round_hull(observations, points, bound, floor)
        distances = np.clip(truth.at(grid.centres()) / (RANGE * grid.unit), -1, 1)
        grids.append(
            np.concatenate([features(observations, grid, bound, floor), distances[..., None]], -1)
        )
    return np.round(127 * np.array(grids)).astype(np.int8)


def _draw_shape(random: np.random.Generator, artists: Sequence[ShapeFile]) -> Part:
    """A shape in the unit cube: most often upright, or else on its side or tilted."""
    kinds = [_EVERYDAY, [ASSEMBLY], list(CATEGORIES)][random.choice(3, p=[0.8, 0.15, 0.05])]
    is_artists = artists and random.random() < _ARTISTS_SHARE
    parts = read_mesh(artists[int(random.integers(len(artists)))]) if is_artists else []
    whole = mesh.join(parts or draw_shape(str(random.choice(kinds)), random))
    tilt = random.choice([0, 90, random.uniform(0, 180)], p=[0.8, 0.14, 0.06])
    angles = [90 * random.integers(4), tilt, random.uniform(0, 360)]
    stretch = np.exp(random.normal(0, 0.15, 2))[[0, 0, 1]]
    turn = Rotation.from_euler("zxz", angles, degrees=True).as_matrix()
    return mesh.normalized([whole.scaled(stretch).mapped(turn)])[0]


def _signed_distances(shape: Part) -> Field:
    """Parts that would fall between the grid's cells are thickened, or they would be lost."""
    solid = np.pad(voxelize(shape.vertices, shape.faces, _VOXELS), 10)
    box = tuple(slice(s.start - 10, s.stop + 10) for s in ndimage.find_objects(np.uint8(solid))[0])
    inside, outside = (ndimage.distance_transform_edt(each) for each in (solid[box], ~solid[box]))
    # Conservative voxelization dilates a shape by about half a voxel.
    voxels = ndimage.gaussian_filter(np.where(solid[box], inside - 0.5, 0.5 - outside), 0.6) - 0.45
    cell = _VOXELS * Grid.round(shape.vertices, margin=0.15).unit
    deepest = ndimage.maximum_filter(voxels, 2 * round(1.3 * cell) + 1)
    voxels += np.clip(_THINNEST * cell - deepest, 0, _THINNEST * cell)
    corner = (np.array([each.start for each in box]) - 9.5) / _VOXELS - 0.5
    return Field((voxels / _VOXELS).astype(np.float32), corner, 1 / _VOXELS)


def _cameras(has_floor: bool, random: np.random.Generator) -> Cameras:
    """All the way round, or along an arc."""
    arc = 360 if random.random() < 0.4 else random.uniform(4.5, 14) ** 2
    count = int(random.integers(7, 23 if arc == 360 else 14))
    azimuths = random.uniform(0, 360) + np.linspace(0, arc, count, endpoint=False)
    wave = random.uniform(0, 28) * np.sin(random.uniform(0.3, 2.5) * np.arange(count))
    elevations = np.clip(random.uniform(15, 55) + wave, 5 if has_floor else -20, 85)
    distance = np.exp(random.uniform(np.log(1.3), np.log(7)))
    return Cameras.orbit(azimuths, elevations, distance, 2 * np.degrees(np.arcsin(0.52 / distance)))


def _neighbour(shape: Part, angle: float, random: np.random.Generator) -> Part:
    """A rounded box that stands beside the shape, and may touch it."""
    half = random.uniform(0.08, 0.3, 2)
    height, bottom = random.uniform(0.15, 0.9), shape.vertices[:, 2].min()
    box = solids.blob([*-half, bottom], [*half, bottom + height], 4)
    direction = np.array([np.cos(angle), np.sin(angle), 0])
    reach = (shape.vertices @ direction).max() - (box.vertices @ direction).min()
    return box.moved((reach + random.exponential(0.06)) * direction)


def _capture(
    shape: Part, others: Sequence[Part], cameras: Cameras, random: np.random.Generator
) -> tuple[Observations, np.ndarray]:
    """The observations, and some points of the measured surface."""

    def draw(part: Part) -> np.ndarray:
        seen = (
            fragments(part.vertices, part.faces, cameras[v], _SIZE) for v in range(len(cameras))
        )
        return np.array([each.depths for each in seen])

    depths = draw(shape)
    hiding = draw(mesh.join(others)) if others else np.full_like(depths, np.inf)
    is_object = depths < hiding
    occluders = np.where((hiding < cameras.distance[0] + 0.3) & ~is_object, hiding, 0)
    blank = np.zeros((*depths.shape, 0)), np.ones_like(is_object)
    true = np.where(is_object, depths, 0), is_object.astype(int)
    views = noise.degraded(ViewBatch([""] * len(cameras), *blank, cameras, *true), random)
    masks = views.masks * (occluders == 0)
    views = dataclasses.replace(views, masks=masks, depths=views.depths * (masks > 0))
    # The whole scene's stereo gives these points, and it keeps only the depths that agree.
    is_kept = (views.depths > 0) & (np.abs(views.depths - depths) < 4 * views.pixel_width)
    points = [views.points(v, views.depths[v], is_kept[v]) for v in range(len(views))]
    outlined = np.flatnonzero(masks.sum((1, 2)) >= 0.15 * np.median(masks.sum((1, 2)))).tolist()
    return Observations.of(views[outlined], occluders[outlined]), np.concatenate(points)[::7]
