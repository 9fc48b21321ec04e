"""Generates a capture of objects on a table, with its true masks and meshes."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, spatial
from scipy.spatial.transform import Rotation

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.formats import meshes
from data_pipelines.generators import appearance
from data_pipelines.generators.categories import draw_shape
from data_pipelines.generators.settings import ShapeSettings
from data_pipelines.geometry import mesh, meshing, surfaces
from data_pipelines.geometry.fields import Field
from data_pipelines.geometry.mesh import Part
from data_pipelines.geometry.voxels import voxelize
from data_pipelines.rendering.shading import GBuffer
from data_pipelines.rendering.tabletop import Room, Tabletop
from data_pipelines.shapes.conversion import find_shapes
from run_harness.storage import files
from scene_objects import threads
from scene_objects.config import TableSettings

_KINDS = ("carton", "mug", "toy", "can", "fruit", "bottle", "shoe", "jug", "bowl", "tool")
_FOV = 50.0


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
    corners = mesh.bounds([part for each in things for part in each]) if things else [[0.2] * 3] * 2
    reach, height = np.abs(corners).max(), corners[1][2]
    ring = Cameras.orbit(azimuths, elevations, max(2.9 * reach, 2 * settings.sizes[1]), _FOV)
    poses = [ring[view].rolled(random.normal(0, 3)).pose for view in range(settings.views)]
    cameras = Cameras(np.array(poses), ring.intrinsics)
    cameras = cameras.rebased(np.array([0, 0, -0.35 * height]), np.eye(3), 1)
    origin, rotation = random.normal(size=3), Rotation.random(rng=random).as_matrix()
    scale = float(random.uniform(2, 9))
    errors = random.normal(0, settings.pose_noise, (len(poses), 3))
    shaken = cameras.pose.copy()
    shaken[..., :3] @= Rotation.from_rotvec(errors, degrees=True).as_matrix()
    stated = Cameras(shaken, cameras.intrinsics).rebased(origin, rotation, scale)

    def paint(number: int, seen: GBuffer) -> np.ndarray:
        seed = [settings.seed, 1 if settings.copies else number]
        return appearance.decorated(seen, np.random.default_rng(seed), 5.0)

    room = _room(settings, random)
    glosses = settings.gloss * np.linspace(1, 0, len(things), endpoint=False)
    tabletop = Tabletop(things, room, paint, glosses=glosses.tolist())
    top, bottom = random.uniform(30, 230, (2, 1, 3))
    backdrop = np.linspace(top, bottom, settings.width).astype(np.uint8)
    rows = slice(settings.width // 8, settings.width - settings.width // 8)

    with files.new_folder(out) as folder:
        for name in ("capture/images", "truth/masks", "truth/depth", "truth/objects"):
            (folder / name).mkdir(parents=True)

        def write(view: int) -> dict[str, object]:
            turn = Rotation.from_euler("z", azimuths[view] * settings.turntable, degrees=True)
            picture = tabletop.photo(cameras[view], settings.width, turn.apply(room.lamps))[rows]
            mask, depth = (each[rows] for each in tabletop.layers(cameras[view], settings.width))
            if settings.turntable:
                is_far = depth > cameras[view].distance + 2 * room.reach
                picture = np.where(is_far[..., None], backdrop[rows], picture)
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
    artists = find_shapes(settings.meshes, ShapeSettings()) if settings.meshes else []
    order, (smallest, largest) = random.permutation(len(artists)), settings.sizes
    for number in range(settings.objects):
        kind = 0 if settings.copies else number
        chooser = np.random.default_rng(settings.seed) if settings.copies else random
        if artists:
            file = artists[order[kind % len(order)]]
            parts = [p.mapped(surfaces.to_z_up(file.up)) for p in meshes.read(file.path, file.root)]
            parts = mesh.normalized(parts)
        else:
            parts = draw_shape(_KINDS[(kind + 3 * settings.seed) % len(_KINDS)], chooser)
        turn, size = random.uniform(0, 360), chooser.uniform(smallest, largest)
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
    solid = np.where(ndimage.binary_fill_holes(blurred > 0), np.abs(blurred), blurred)
    surface = meshing.simplified(meshing.surface(lattice.holding(solid), every_piece=True), 10_000)
    return surface.scaled(np.linalg.norm(high - low)).moved((low + high) / 2)


def _room(settings: TableSettings, random: np.random.Generator) -> Room:
    """A wooden, plain or printed table on a grey floor, under one sky and lamp."""
    lamps = np.r_[[[*random.normal(0, 0.6, 2), 1]], random.normal([0, 0, 0.9], 0.7, (9, 3))]
    wood = random.uniform([0.6, 0.45, 0.3], [0.85, 0.65, 0.45])
    noise = random.normal(size=(512, 512))
    grain = sum(ndimage.gaussian_filter(noise, (8 * s, s), mode="wrap") * s for s in (1, 4))
    table = np.outer([0.85, 0], [1, 1, 1]) if settings.plain else np.outer([1, 0.08], wood)
    if settings.printed:
        grain = appearance.packaging(settings.seed).mean(-1).repeat(2, 0).repeat(2, 1)
        grain, table = grain - grain.mean(), np.array([[0.6] * 3, random.uniform(0.05, 0.3, 3)])
    key, fill, ambient = (0.9, 0.02, 0.12) if settings.hard_shadows else (0.35, 0.07, 0.25)
    return Room(
        grain=grain / np.std(grain),
        table=table,
        floor=np.outer([0.45, 0.07], [1, 1, 1]),
        reach=settings.table * (settings.sizes[1] if settings.turntable else 0.7),
        lamps=lamps / np.linalg.norm(lamps, axis=1, keepdims=True),
        strengths=np.r_[key, np.full(9, fill)][:, None],
        ambient=ambient,
    )
