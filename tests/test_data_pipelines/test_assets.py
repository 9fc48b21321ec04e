"""Textures, collision geometry and the files of a rigid body."""

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from data_pipelines import Cameras, images
from data_pipelines.assets import bodies, collision, texturing
from data_pipelines.assets.atlas import Texture
from data_pipelines.cameras import distortions
from data_pipelines.cameras.lenses import Lens
from data_pipelines.formats import colored_meshes, meshes
from data_pipelines.geometry import mesh, solids
from data_pipelines.geometry.mesh import Part

UP = np.array([0, 0, 1.0])
LENS = Lens(240, 240, (500, 500, 120, 120), distortions.brown([-0.3]))


def closed(part):
    surface = trimesh.Trimesh(part.vertices, part.faces)
    surface.update_faces(surface.nondegenerate_faces())
    return Part(np.array(surface.vertices), np.array(surface.faces))


def ball(radius=1.0):
    sphere = trimesh.creation.icosphere(3, radius)
    return Part(np.array(sphere.vertices), np.array(sphere.faces))


def stripes(points):
    """Red, with print that is finer than the mesh."""
    return np.array([0.6, 0.3, 0.25]) + 0.18 * np.sin(45 * points[..., 2:])


def photo_of_ball(azimuth, gain=1.0, gloss=0.0):
    """Ray traces the unit ball on a blue background, with a highlight that faces the camera."""
    pose = Cameras.orbit(azimuth, 20, 5, 30).pose
    rays = LENS.rays(np.dstack(np.meshgrid(np.arange(240), np.arange(240))) + 0.5) @ pose[:, :3].T
    nearest = -rays @ pose[:, 3]
    inside = 1 - (25 - nearest**2)
    points = pose[:, 3] + (nearest - np.sqrt(inside.clip(0)))[..., None] * rays
    highlight = gloss * (points @ pose[:, 2]).clip(0, 1)[..., None] ** 150
    pixels = np.where(inside[..., None] > 0, gain * stripes(points) + highlight, [0, 0, 1])
    return texturing.Photo(images.to_bytes(pixels), LENS, pose)


def baked_ball(photos, radius=1.0, occluders=()):
    """Directions all over the ball, and the texture's colour in each."""
    part = ball(radius)
    texture = texturing.bake(part, np.zeros_like(part.vertices), photos, UP, occluders)
    weights = np.random.default_rng(0).dirichlet(np.ones(3), 8)
    points = (weights @ part.vertices[part.faces]).reshape(-1, 3)
    colors = texture.sample((weights @ texture.uv).reshape(-1, 2)) / 255
    return points / np.linalg.norm(points, axis=1, keepdims=True), colors


def test_print_survives_exposure_and_highlights_and_the_underside_is_filled():
    gains = np.tile([0.75, 1, 1.25], 4)
    points, colors = baked_ball([photo_of_ball(30 * n, gains[n], 0.6) for n in range(12)])
    errors = np.abs(colors - stripes(points)).max(1)[points[:, 2] > -0.3]
    assert np.mean(errors) < 0.025
    assert errors.max() < 0.13
    underside = colors[points[:, 2] < -0.97]
    assert np.abs(underside - [0.6, 0.3, 0.25]).max() < 0.12


def test_print_keeps_its_contrast_on_a_mesh_that_is_too_fat():
    points, colors = baked_ball([photo_of_ball(30 * n) for n in range(12)], radius=1.05)
    belt = colors[np.abs(points[:, 2] - 0.3) < 0.3]
    assert belt[:, 0].std() > 0.8 * 0.18 / np.sqrt(2)
    assert (belt[:, 0] - belt[:, 2]).min() > 0.3  # It has none of the background.


def test_an_occluder_and_transparent_pixels_give_no_colour():
    green = np.full((240, 240, 3), [0, 255, 0], np.uint8)
    blocked = photo_of_ball(0)._replace(pixels=green)
    masked = photo_of_ball(180)._replace(pixels=np.dstack([green, 0 * green[..., 0]]))
    screen = ball(0.6).moved(0.7 * blocked.pose[:, 3])
    _, colors = baked_ball([blocked, masked, photo_of_ball(90)], occluders=[screen])
    assert (colors[:, 0] > colors[:, 1]).all()


def plain(part):
    return Texture(np.full((len(part.faces), 3, 2), 0.5), np.full((4, 4, 3), 200, np.uint8))


def test_a_ball_lands_in_a_mug_that_is_included_in_another_scene(tmp_path):
    mug = closed(
        solids.lathe([[0, 0], [0.04, 0], [0.04, 0.1], [0.037, 0.1], [0.037, 0.003], [0, 0.003]])
    )
    pieces = collision.decomposed(mug)
    assert sum(each.volume for each in pieces) == pytest.approx(mug.volume, rel=0.7)
    bodies.Body("mug", mug, plain(mug), pieces, 0.3).write(tmp_path / "parts/mug")
    (tmp_path / "scene.xml").write_text(
        '<mujoco><include file="parts/mug/mug.xml"/><worldbody><geom type="plane" size="1 1 1"/>'
        '<body name="ball" pos="0 0 .15"><freejoint/><geom size=".02"/></body></worldbody></mujoco>'
    )
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml"))
    mujoco.mj_step(model, data := mujoco.MjData(model), 600)
    np.testing.assert_allclose(data.body("ball").xpos, [0, 0, 0.023], atol=0.018)
    np.testing.assert_allclose(data.body("mug").xpos, 0, atol=1e-3)


@pytest.mark.parametrize("ending", ["xml", "urdf"])
def test_mass_and_inertia_are_those_of_the_mesh(ending, tmp_path):
    box = closed(solids.box([-0.1, -0.05, 0], [0.1, 0.05, 0.3]).turned("z", 30))
    bodies.Body("box", box, plain(box), [box.scaled(2)], 1.2).write(tmp_path)
    spec = mujoco.MjSpec.from_file(str(tmp_path / f"box.{ending}"))
    spec.compiler.fusestatic = False
    body = spec.compile().body("box")
    axes = Rotation.from_quat(body.iquat, scalar_first=True).as_matrix()
    turn = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    expected = turn @ np.diag([0.1, 0.13, 0.05]) @ turn.T * 1.2 / 12
    np.testing.assert_allclose(axes @ np.diag(body.inertia) @ axes.T, expected, atol=1e-6)
    np.testing.assert_allclose([*body.mass, *body.ipos], [1.2, 0, 0, 0.15], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_two_sides_of_a_clipped_piece_add_up_and_only_touch(seed):
    random = np.random.default_rng(seed)
    piece, plane = collision.solid_hull(random.normal(size=(40, 3))), random.normal(size=4)
    plane[3] *= 0.1
    front, back = collision.clipped(piece, plane), collision.clipped(piece, -plane)
    assert front.volume + back.volume == pytest.approx(piece.volume)
    normal, depth = collision.penetration(front, back)
    np.testing.assert_allclose(
        [*normal, depth], [*plane[:3] / np.linalg.norm(plane[:3]), 0], atol=1e-6
    )


@pytest.mark.parametrize("ending", ["glb", "obj", "ply", "stl", "off"])
def test_a_mesh_at_utm_coordinates_keeps_its_shape(ending, tmp_path):
    centre = np.array([500_000.3, 5_400_000.7, 310])
    part = ball(0.05).moved(centre)
    colored_meshes.write(tmp_path / f"one.{ending}", part, np.ones_like(part.vertices))
    colored_meshes.write_parts(tmp_path / f"parts.{ending}", [part, part])
    for name in ("one", "parts"):
        read = mesh.join(meshes.read(tmp_path / f"{name}.{ending}"))
        np.testing.assert_allclose(np.linalg.norm(read.vertices - centre, axis=1), 0.05, atol=1e-6)


def test_dark_vertex_colours_do_not_band(tmp_path):
    part = ball()
    colors = np.random.default_rng(0).integers(0, 40, part.vertices.shape)
    colored_meshes.write(tmp_path / "dark.glb", part, colors / 255)
    (read,) = meshes.read(tmp_path / "dark.glb")
    np.testing.assert_array_equal(images.to_bytes(read.color), colors[part.faces])


@pytest.mark.parametrize("ending", ["glb", "obj"])
def test_another_reader_finds_the_texture_in_its_place(ending, tmp_path):
    part = ball()
    texture = texturing.bake(part, 0.5 + part.vertices / 2, [], UP)
    colored_meshes.write(tmp_path / f"my ball.{ending}", part, texture=texture)
    read = trimesh.load_mesh(tmp_path / f"my ball.{ending}")
    colors = read.visual.to_color().vertex_colors[:, :3] / 255
    np.testing.assert_allclose(colors, 0.5 + read.vertices / 2, atol=0.07)
    read.merge_vertices(merge_tex=True, merge_norm=True)
    assert read.is_watertight
