"""Generates a capture of objects on a table, with its true masks and meshes."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, spatial
from scipy.spatial.transform import Rotation

from data_pipelines import images
from data_pipelines.cameras import Cameras
from data_pipelines.formats import meshes
from data_pipelines.generators import appearance
from data_pipelines.generators.categories import draw_shape
from data_pipelines.geometry import mesh, meshing, solids
from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering import studio
from run_harness import files
from scene_objects import threads
from scene_objects.settings import TableSettings

_KINDS = ("carton", "mug", "toy", "can", "fruit", "bottle", "shoe", "jug", "bowl", "tool")
_FOV = 50.0
_SHADOW_CELLS = 160


def generate_table(out: files.PathLike, settings: TableSettings | None = None) -> None:
    """Writes `capture/`, as nerfstudio would, and `truth/`, for `evaluate`.

    The table is made in metres, and then given an arbitrary frame and unit, as COLMAP's are.
    """
    settings = settings or TableSettings()
    random = np.random.default_rng([settings.seed, 11])
    things = _arranged(settings, random)
    azimuths = np.linspace(0, settings.arc, settings.views, endpoint=False) + random.uniform(0, 360)
    waves = 16 * np.sin(np.linspace(0, 6 * np.pi, settings.views))
    elevations = 34 + waves + random.normal(0, 2, settings.views)
    reach = np.abs(mesh.bounds([part for each in things for part in each])).max() if things else 0.2
    ring = Cameras.orbit(azimuths, elevations, max(2.9 * reach, 0.5), _FOV)
    poses = [ring[view].rolled(random.normal(0, 3)).pose for view in range(settings.views)]
    cameras = Cameras(np.array(poses), ring.intrinsics)
    cameras = cameras.rebased(np.array([0, 0, -0.04]), np.eye(3), 1)
    origin, rotation = random.normal(size=3), Rotation.random(rng=random).as_matrix()
    scale = float(random.uniform(2, 9))
    errors = random.normal(0, settings.pose_noise, (len(poses), 3))
    shaken = cameras.pose.copy()
    shaken[..., :3] @= Rotation.from_rotvec(errors, degrees=True).as_matrix()
    stated = Cameras(shaken, cameras.intrinsics).rebased(origin, rotation, scale)
    photographer = _Photographer(things, settings, random)

    with files.new_folder(out) as folder:
        for name in ("capture/images", "truth/masks", "truth/depth", "truth/objects"):
            (folder / name).mkdir(parents=True)

        def write(view: int) -> dict[str, object]:
            picture, mask, depth = photographer.photo(cameras[view])
            Image.fromarray(picture).save(folder / f"capture/images/{view:03}.jpg", quality=92)
            images.write(folder / f"truth/masks/{view:03}.png", mask)
            np.save(folder / f"truth/depth/{view:03}.npy", (scale * depth).astype(np.float32))
            pose = np.r_[stated.pose[view], [[0, 0, 0, 1]]]
            return {"file_path": f"images/{view:03}.jpg", "transform_matrix": pose.tolist()}

        frames = threads.each(write, range(settings.views))
        transforms = {"camera_angle_x": np.radians(_FOV), "frames": frames}
        files.write_json(folder / "capture/transforms.json", transforms)
        files.write_json(folder / "truth/truth.json", {"millimetre": scale / 1000})
        for number, parts in enumerate(things, 1):
            outer = _outside(parts).moved(-origin).mapped(scale * rotation)
            meshes.write(Path(folder, f"truth/objects/{number:02}.ply"), outer)


def _arranged(settings: TableSettings, random: np.random.Generator) -> list[list[Part]]:
    """Slides each object in from outside, until it is `gap` from one that is there."""
    things, points = [], np.full((1, 2), 1e3)
    for number in range(settings.objects):
        parts = draw_shape(_KINDS[(number + 3 * settings.seed) % len(_KINDS)], random)
        turn, size = random.uniform(0, 360), random.uniform(0.13, 0.24)
        parts = [part.turned("z", turn).scaled(size) for part in parts]
        whole, tree = mesh.join(parts), spatial.KDTree(points)
        shadow = whole.vertices[whole.faces].swapaxes(1, 2) @ random.dirichlet(np.ones(3), 12).T
        shadow = np.r_[whole.vertices, shadow.swapaxes(1, 2).reshape(-1, 3)][:, :2]
        shadow = shadow[random.permutation(len(shadow))[:1500]]
        angle = 2.4 * number + random.uniform(-0.3, 0.3)
        direction, distance = np.array([np.cos(angle), np.sin(angle)]), 0.3 + 0.05 * number
        while (
            distance > 0
            and (clear := tree.query(shadow + distance * direction)[0].min()) > settings.gap + 0.004
        ):
            distance -= min(max(clear - settings.gap - 0.004, 0.002), distance)
        offset = [*(distance * direction), -whole.vertices[:, 2].min()]
        things.append([part.moved(offset) for part in parts])
        points = np.r_[points, shadow + offset[:2]]
    middle = (points[1:].min(0) + points[1:].max(0)) / 2 if things else np.zeros(2)
    return [[part.moved([*-middle, 0]) for part in each] for each in things]


def _outside(parts: list[Part]) -> Part:
    """The outer surface of parts that run into each other."""
    (low, high), whole = mesh.bounds(parts), mesh.normalized([mesh.join(parts)])[0]
    lattice = Field.empty([-0.5] * 3, [0.5] * 3, 1 / 160)
    blurred = ndimage.gaussian_filter(voxelize(whole.vertices, whole.faces, 160) - 0.5, 0.6)
    surface = meshing.simplified(meshing.surface(lattice.holding(blurred)), 10_000)
    return surface.scaled(np.linalg.norm(high - low)).moved((low + high) / 2)


class _Photographer:
    """A table on a floor, under one sky and lamp that cast shadows."""

    def __init__(
        self, things: list[list[Part]], settings: TableSettings, random: np.random.Generator
    ) -> None:
        self._settings = settings
        self._studios = [studio.Studio(each) for each in things]
        parts = [part for each in things for part in each]
        whole = mesh.join([solids.box([0] * 3, [1e-3] * 3), *parts])
        self._shadows = voxelize(whole.vertices, whole.faces, _SHADOW_CELLS)
        lamps = np.r_[[[*random.normal(0, 0.6, 2), 1]], random.normal([0, 0, 0.9], 0.7, (9, 3))]
        self._lamps = (lamps / np.linalg.norm(lamps, axis=1, keepdims=True)).astype(np.float32)
        self._wood = random.uniform([0.6, 0.45, 0.3], [0.85, 0.65, 0.45])
        noise = random.normal(size=(512, 512))
        grain = sum(ndimage.gaussian_filter(noise, (8 * s, s), mode="wrap") * s for s in (1, 4))
        self._grain = grain / np.std(grain)

    def photo(self, camera: Cameras) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The picture, from four samples in each pixel; its object ids; and its depths."""
        side = 2 * self._settings.width
        centres = (np.stack(np.meshgrid(range(side), range(side)), -1) + 0.5) / side - 0.5
        local = np.dstack([centres / camera.intrinsics[:2] * [1, -1], -np.ones((side, side))])
        rays = local @ camera.pose[:, :3].T
        depths = camera.position[2] / np.maximum(-rays[..., 2], 0.02)
        is_table = np.abs(camera.position + depths[..., None] * rays)[..., :2].max(-1) < 0.7
        depths = np.where(is_table, depths, depths * (1 + 0.75 / camera.position[2]))
        points, normals = camera.position + depths[..., None] * rays, np.zeros_like(rays)
        places = np.moveaxis(points[..., :2], -1, 0) * np.where(is_table, 500, 60)
        pattern = ndimage.map_coordinates(self._grain, places, order=1, mode="grid-wrap")[..., None]
        table = np.full(3, 0.85) if self._settings.plain else self._wood * (1 + 0.08 * pattern)
        colors = np.where(is_table[..., None], table, 0.45 + 0.07 * pattern)
        ids = np.zeros((side, side), np.uint8)
        normals[..., 2] = 1
        for number, each in enumerate(self._studios, 1):
            seen = each.surface(camera, side)
            if seen.mask.any():
                random = np.random.default_rng([self._settings.seed, number])
                painted = appearance.decorated(seen, random, 5.0)
                own = (camera.position - seen.points) @ camera.pose[:, 2]
                is_nearer = own < depths[seen.mask]
                place = tuple(np.argwhere(seen.mask)[is_nearer].T)
                ids[place] = number
                depths[place] = own[is_nearer]
                colors[place] = painted[is_nearer]
                points[place], normals[place] = seen.points[is_nearer], seen.normals[is_nearer]
        flat = (each.reshape(-1, 3).astype(np.float32) for each in (points, normals))
        strengths = np.r_[0.35, np.full(9, 0.07)]
        light = 0.25 + studio.irradiance(*flat, self._shadows, self._lamps) @ strengths
        shaded = images.to_bytes(colors * light.reshape(side, side, 1) ** 0.6)
        rows = slice(side // 16, side // 2 - side // 16)
        picture = np.asarray(Image.fromarray(shaded).reduce(2))
        return picture[rows], ids[::2, ::2][rows], depths[::2, ::2][rows]
