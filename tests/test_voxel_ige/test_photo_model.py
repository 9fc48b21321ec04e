"""The shipped `photo` model, from a user's files to a mesh; and its recipe."""

import json

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

import voxel_ige
from data_pipelines import Cameras, images
from data_pipelines.formats import meshes
from data_pipelines.generators.categories import draw_shape
from data_pipelines.geometry import distances, mesh, solids, standing
from data_pipelines.rendering.shading import Renderer
from voxel_ige import MeshSettings, ViewSettings

BOX = [solids.box([-0.3, -0.2, -0.25], [0.3, 0.2, 0.25]).turned("z", 35).painted([0.8, 0.2, 0.1])]
CHAIR = draw_shape("chair", np.random.default_rng(1))
RING = Cameras.orbit([0, 100, 190, 280], [20, 35, 15, 40], 2.2, 32)


@pytest.fixture(scope="module")
def model():
    return voxel_ige.load()


def photo(parts, camera, size=200):
    return Renderer(parts).picture(camera, size)


def assert_is_red(path):
    """The texture has the box's colour all over, and none of the background's."""
    red, green, _ = meshes.read(path)[0].texture.reshape(-1, 3).T
    assert np.mean(green < 0.4 * red) > 0.98


def test_the_models_have_names_and_cards(command, model):
    assert (model.origin.run, voxel_ige.load("quick").config.encoder) == ("photo", "small")
    listed = command("voxel-ige", "models")
    assert "photo (the default)" in listed
    assert "\nquick\n" in listed
    command("voxel-ige", "export", "--model=phot", "--out=nowhere", fails="'photo'")


@pytest.mark.parametrize("elevation", [8, 30, 50])
def test_the_elevation_is_estimated_and_a_box_comes_out_upright(model, elevation):
    picture = photo(BOX, Cameras.orbit(0, elevation, 2.2, 32))
    result = voxel_ige.reconstruct(model, picture, ViewSettings(up="z"))
    assert result.angles[0] == pytest.approx(elevation, abs=9)
    assert distances.compare_shapes(result.mesh, BOX[0], 10_000).chamfer < 0.03
    np.testing.assert_allclose(
        result.colors.mean(0) / result.colors.mean(0)[0], [1, 0.25, 0.125], atol=0.05
    )
    given = voxel_ige.reconstruct(model, picture, ViewSettings(elevation=elevation + 3))
    assert given.angles[0] == pytest.approx(elevation + 3)


@pytest.mark.parametrize("parts", [CHAIR, BOX], ids=["chair", "box"])
def test_a_mesh_is_one_piece_of_the_asked_size_that_stands_or_says_not(model, parts):
    settings = MeshSettings(height=0.9, origin="floor", triangles=4000)
    result = voxel_ige.reconstruct(
        model, photo(parts, RING[1]), ViewSettings(up="z"), mesh=settings
    )
    solid = trimesh.Trimesh(result.mesh.vertices, result.mesh.faces)
    assert solid.is_watertight and solid.body_count == 1
    assert len(solid.faces) <= 4000
    np.testing.assert_allclose(solid.bounds[:, 2], [0, 0.9], atol=1e-6)
    tilt = standing.tipping_angle(solid.vertices[solid.vertices[:, 2] < 0.005], solid.center_mass)
    assert (tilt > 0) == ("has no base to stand on" not in result.notes)
    assert tilt > 3 or parts is CHAIR


def test_posed_photos_give_a_better_shape_in_their_own_frame(model):
    turn, scale, shift = Rotation.from_rotvec([1, 2, 0.5]).as_matrix(), 40, np.array([3, -1, 2])
    truth = mesh.join(CHAIR).moved(-shift).mapped(scale * turn)
    cameras, pictures = RING.rebased(shift, turn, scale), [photo(CHAIR, RING[v]) for v in range(4)]
    scores = [
        distances.compare(found.mesh, truth, 0.02 * scale, 10_000).f_score
        for found in (
            voxel_ige.reconstruct(model, pictures[:2], cameras=[cameras[0], cameras[1]]),
            voxel_ige.reconstruct(model, pictures, cameras=cameras),
        )
    ]
    assert scores[1] > max(scores[0], 0.7)


def test_a_camera_file_with_turned_pictures_and_masks(command, tmp_path):
    frames = []
    (tmp_path / "masks").mkdir()
    for view in range(4):
        picture, exif = photo(BOX, RING[view]), Image.Exif()
        exif[0x0112] = 6  # The camera was on its side.
        stored = photo(BOX, RING[view].rolled(-90))
        Image.fromarray(images.flatten(stored, 90)).save(tmp_path / f"{view}.jpg", exif=exif)
        images.write(tmp_path / f"masks/{view}.png", picture[..., 3])
        pose = np.r_[RING[view].rolled(-90).pose, [[0, 0, 0, 1]]]
        frames.append({"file_path": f"{view}.jpg", "transform_matrix": pose.tolist()})
    (file := tmp_path / "transforms.json").write_text(
        json.dumps({"camera_angle_x": np.radians(32), "frames": frames})
    )
    flags = f"--cameras={file}", f"--mask={tmp_path / 'masks'}", f"--out={tmp_path / 'out'}"
    command("voxel-ige", "reconstruct", *flags, "--elevation=3", fails="--elevation")
    command("voxel-ige", "reconstruct", *flags, "--formats=glb", "--hull", warns=["4 views"])
    found, hull = (
        mesh.join(meshes.read(tmp_path / f"out/shape{end}.glb")) for end in ("", ".hull")
    )
    assert distances.compare(found, BOX[0], count=20_000).f_score > 0.7
    np.testing.assert_allclose(mesh.bounds([hull]), mesh.bounds([found]), atol=0.01)
    assert_is_red(tmp_path / "out/shape.glb")
    asset = trimesh.load_mesh(tmp_path / "out/assets/shape/shape.stl")
    assert (asset.bounds[0, 2], asset.extents.max()) == pytest.approx((0, 0.2), abs=1e-6)


def test_a_box_of_pixels_chooses_the_object_and_a_wrong_one_is_refused(command, tmp_path):
    picture, (y, x) = np.full((200, 400, 3), 255, np.uint8), np.mgrid[:200, :400]
    picture[np.hypot(x - 150, y - 100) < 80] = 30, 30, 220
    picture[np.hypot(x - 330, y - 100) < 40] = 220, 30, 30
    images.write(path := tmp_path / "balls.png", picture)
    words = "voxel-ige", "reconstruct", path, f"--out={tmp_path / 'out'}"
    command(*words, "--point=100,300", fails=["400×200", "--point=100,300"])
    command(*words, "--box=5,5,1,9", fails="left,top,right,bottom")
    command(*words, "--point=1,1", "--mask=none", fails="without --mask")
    command(*words, "--box=285,55,375,145")
    assert_is_red(tmp_path / "out/balls.obj")


def test_a_bad_picture_costs_only_itself_and_evaluate_scores_the_rest(command, tmp_path):
    images.write(tmp_path / "box.png", photo(BOX, RING[0]))
    meshes.write(tmp_path / "box.ply", BOX[0])
    (tmp_path / "a.png").write_text("no picture")
    command(
        "voxel-ige",
        "reconstruct",
        tmp_path,
        f"--out={tmp_path / 'out'}",
        warns=["a.png", "elevation", "Skipped 1 of the pictures"],
        status=3,
    )
    about = json.loads((tmp_path / "out/reconstruction.json").read_text())
    assert (list(about["shapes"]), list(about["skipped"])) == (["box"], ["a"])
    assert (tmp_path / "out/index.html").stat().st_size < 5e6 / 24
    assert_is_red(tmp_path / "out/box.obj")
    written = mesh.join(meshes.read(tmp_path / "out/box.obj")).turned("x", 90)
    summary = json.loads(command("voxel-ige", "evaluate", f"--data={tmp_path}"))
    expected = distances.compare_shapes(written, BOX[0])
    assert (summary["f_score"], summary["chamfer"]) == pytest.approx(expected, abs=0.01)


def test_the_recipe_trains_on_endless_photos(command, tmp_path):
    small = (
        "--encoder=small",
        "--width=0.125",
        "--resolution=16",
        "--batch_size=2",
        "--frozen_stages=2",
    )
    flags = (
        "--preset=photo",
        "--data=endless",
        f"--run={tmp_path}",
        "--validation_examples=2",
        *small,
    )
    command("voxel-ige", "train", *flags, "--steps=2", "--optimizer=adam")
    trained = voxel_ige.load(tmp_path)
    assert (trained.origin.step, trained.origin.camera_ranges["elevation"]) == (2, [-8, 70])
    norms = [layer for layer in trained.encoder.layers if hasattr(layer, "moving_mean")]
    assert [bool(np.any(norm.moving_mean)) for norm in norms[:3]] == [False, False, True]
    assert np.any(trained.camera_head.angles.kernel)
