"""Captures in each program's layout, whose pictures show a dot at a known point."""

import contextlib
import json
import shutil
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from data_pipelines import inspection, open_capture, open_scenes
from data_pipelines.recognition import kind_of
from data_pipelines.scenes.sources import find_scenes
from run_harness import UserError

WIDTH, HEIGHT, FOCAL = 96, 72, 60.0
POINT = np.array([0.9, -0.5, 0.7])
PINHOLE = {"fl_x": FOCAL, "fl_y": FOCAL, "cx": 48, "cy": 36, "w": WIDTH, "h": HEIGHT}
FOV_X, FOV_Y = 2 * np.arctan(48 / FOCAL), 2 * np.arctan(36 / FOCAL)


def opencv_pose(view):
    """Camera to world, looking along +z at the origin, with some roll."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("zxz", [9 * view, -115, 70 * view], True).as_matrix()
    matrix[:3, 3] = -3.5 * matrix[:3, 2]
    return matrix


def local(view):
    return (np.linalg.inv(opencv_pose(view)) @ [*POINT, 1])[:3]


def pinhole(x, y, z, centre=(48, 36)):
    return np.add(centre, [FOCAL * x / z, FOCAL * y / z])


def brown(x, y, z, k=(-0.3, 0.1, 0.2, 0.9), p=(0.01, -0.02)):
    x, y = x / z, y / z
    r2 = x * x + y * y
    gain = 1 + sum(each * r2 ** (n + 1) for n, each in enumerate(k))
    dx, dy = 2 * p[0] * x * y + p[1] * (r2 + 2 * x * x), 2 * p[1] * x * y + p[0] * (r2 + 2 * y * y)
    return pinhole(x * gain + dx, y * gain + dy, 1)


def fisheye(x, y, z, k1=0.0):
    angle = np.arctan2(np.hypot(x, y), z)
    return pinhole(x, y, np.hypot(x, y) / (angle + k1 * angle**3))


def f_theta(x, y, z):
    radius = max(np.roots([2e-5, 1 / 60, -np.arctan2(np.hypot(x, y), z)]))
    return np.add([48, 36], radius * np.array([x, y]) / np.hypot(x, y))


def sphere(x, y, z, equal_area=False):
    sine = y / np.linalg.norm([x, y, z])
    down = sine / 2 if equal_area else np.arcsin(sine) / np.pi
    return np.array([384 * (0.5 + np.arctan2(x, z) / 2 / np.pi), 192 * (0.5 + down)])


def save_dot(path, place, size=(WIDTH, HEIGHT), orientation=1):
    rows, columns = np.indices(size[::-1]) + 0.5
    dot = 255 * np.exp(-((columns - place[0]) ** 2 + (rows - place[1]) ** 2) / 5)
    exif = Image.Exif()
    exif[274] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(dot + 0.5)).save(path, exif=exif)


def save_array(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def centroid(picture):
    weights = picture[..., 0].astype(float)
    return np.array([np.average(i + 0.5, weights=weights) for i in np.indices(weights.shape)[::-1]])


def assert_sees_the_dot(path, views=3, point=POINT):
    """Both at full size through the lens, and as a scene through a pinhole."""
    capture = open_capture(path)
    assert len(capture) == views
    for view in capture:
        ray = (point - view.pose[:, 3]) @ view.pose[:, :3]
        np.testing.assert_allclose(view.lens.project(ray), centroid(view.pixels()), atol=0.05)
    scene = open_scenes(path).read(0, size=64)
    places = 64 * scene.cameras.project(point[None])[:, 0, :2]
    np.testing.assert_allclose(places, list(map(centroid, scene.images)), atol=0.15)
    return capture


def write_nerf(folder, top=PINHOLE, lens=pinhole, frame=(), named="images/{}.png", **more):
    frames = []
    for view in more.pop("views", range(3)):
        path = folder / more.get("stored", "images/{}.png").format(view)
        size, orientation = more.get("size", (WIDTH, HEIGHT)), more.get("orientation", 1)
        save_dot(path, lens(*local(view)), size, orientation)
        matrix = (opencv_pose(view) * [1, -1, -1, 1]).tolist()
        frames.append({"file_path": named.format(view), "transform_matrix": matrix, **dict(frame)})
    (folder / more.get("file", "transforms.json")).write_text(json.dumps({**top, "frames": frames}))
    return folder


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def off_centre(*ray):
    return pinhole(*ray, centre=(54, 31))


NAMED = {"k1": -0.3, "k2": 0.1, "k3": 0.2, "k4": 0.9, "p1": 0.01, "p2": -0.02}
F_THETA = dict(zip((f"ftheta_p{n}" for n in range(5)), [0, 1 / 60, 2e-5, 0, 0], strict=True))


@pytest.mark.parametrize("in_frames", [False, True])
@pytest.mark.parametrize(
    ("entries", "lens"),
    [
        ({"camera_angle_y": FOV_Y}, pinhole),
        ({"x_fov": np.degrees(FOV_X)}, pinhole),
        ({"y_fov": np.degrees(FOV_Y), "w": 192, "h": 144}, pinhole),
        ({"fl_y": "60"}, pinhole),
        ({"fl_x": 120, "w": 192}, pinhole),
        ({"fl_x": 45, "camera_angle_y": FOV_Y}, lambda x, y, z: pinhole(0.75 * x, y, z)),
        ({"camera_angle_x": FOV_X, "cx": 54, "cy": 31}, off_centre),
        ({"camera_angle_x": FOV_X, "cx": 108, "cy": 62, "w": 192, "h": 144}, off_centre),
        ({**PINHOLE, "is_fisheye": False, "latlong": False, "k1": 0}, pinhole),
        ({**PINHOLE, **NAMED}, brown),
        ({**PINHOLE, "camera_model": "OPENCV", "distortion_params": [*NAMED.values()]}, brown),
        ({**PINHOLE, "is_fisheye": True}, fisheye),
        ({**PINHOLE, "camera_model": "OPENCV_FISHEYE", "k1": 0.2}, lambda *r: fisheye(*r, 0.2)),
        ({**PINHOLE, "camera_type": "fisheye"}, fisheye),
        (
            {**PINHOLE, "camera_model": "FISHEYE624", "distortion_params": [0.2] + [0] * 11},
            lambda *ray: fisheye(*ray, 0.2),
        ),
        ({**PINHOLE, **F_THETA}, f_theta),
    ],
)
def test_each_spelling_of_a_lens(tmp_path, entries, lens, in_frames):
    top, frame = ({"fl_x": 7, "fl_y": 7}, entries) if in_frames else (entries, {})
    assert_sees_the_dot(write_nerf(tmp_path, top, lens, frame))


@pytest.mark.parametrize(
    ("top", "equal_area"),
    [
        ({"camera_model": "EQUIRECTANGULAR", "fl_x": 192, "fl_y": 192, "w": 384, "h": 192}, False),
        ({"latlong": True, "camera_angle_x": 1}, False),
        ({"equirectangular": True}, True),
    ],
)
def test_panoramas(tmp_path, top, equal_area):
    assert_sees_the_dot(
        write_nerf(tmp_path, top, lambda *r: sphere(*r, equal_area), size=(384, 192))
    )


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"orthographic": True}, "orthographic"),
        ({"camera_model": "ORTHOPHOTO"}, "ORTHOPHOTO"),
        ({"camera_model": "VR180_L"}, "VR180_L"),
        ({"camera_model": "EQUIRECTANGULAR"}, "equirectangular picture must span 360°"),
        ({"distortion_params": [0.1, 0, 0, 0, 0]}, "distortion_params"),
        ({"dist_coeffs": [0.1, 0, 0, 0, 0]}, "dist_coeffs"),
        ({"fl_x": "wide"}, "fl_x has 'wide'"),
        ({"fl_y": -3}, "fl_y is -3"),
        ({"cx": [1]}, "cx has"),
        ({"k1": float("nan")}, "k1 has nan"),
        ({"transform_matrix": [[1, 0, 0, "x"]] * 4}, "transform_matrix has 'x'"),
        ({"transform_matrix": [[1, 0], [0]]}, "4 rows of 4"),
        ({"transform_matrix": None}, "no transform_matrix"),
        ({"file_path": None}, "no file_path"),
        ({"mask": "gone.png"}, "gone.png, which is missing"),
        ({"mask_path": "gone.png"}, "gone.png, which is missing"),
    ],
)
def test_a_bad_frame_is_named_by_its_number(tmp_path, entries, cause):
    edit_json(
        write_nerf(tmp_path) / "transforms.json", lambda top: top["frames"][1].update(entries)
    )
    with pytest.raises(UserError, match=rf"transforms\.json, frame 2.*{cause}"):
        open_capture(tmp_path)


def test_instant_ngps_comments_and_other_matrices(tmp_path):
    def change(top):
        top["from_mitsuba"] = True
        for frame in top["frames"]:
            matrix = np.multiply(frame.pop("transform_matrix"), [-1, 1, -1, 1])
            frame["transform_matrix_start"] = matrix.tolist()

    edit_json(path := write_nerf(tmp_path) / "transforms.json", change)
    path.write_text("// By hand\n" + path.read_text().replace('"frames"', '/* all */ "frames"'))
    assert_sees_the_dot(path.rename(tmp_path / "base_cam.json"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("top", [PINHOLE, {"camera_angle_x": FOV_X}])
def test_cameras_describe_the_stored_pixels(tmp_path, top, orientation):
    capture = assert_sees_the_dot(write_nerf(tmp_path, top, orientation=orientation))
    assert capture[0].pixels().shape == (HEIGHT, WIDTH, 3)


def test_a_stated_size_that_only_the_turned_picture_has(tmp_path):
    def sideways(*ray):
        x, y = pinhole(*ray)
        return y, WIDTH - x

    assert_sees_the_dot(write_nerf(tmp_path / "a", lens=sideways, size=(72, 96), orientation=6))
    with pytest.raises(UserError, match="on its side"):
        open_scenes(write_nerf(tmp_path / "b", lens=sideways, size=(72, 96))).read(0)


@pytest.mark.parametrize(
    "named",
    [
        "./fox/images/{}.png",
        "data/nerf/fox/images/{}",
        "old name/images/{}.png",
        "/home/someone/capture/images/{}.png",
        "C:\\captures\\Images\\{}.PNG",
        ".\\IMAGES\\{}.png",
        "../../elsewhere/images/{}.png",
        "images/{}.jpg",
        "{}.png",
    ],
)
def test_paths_from_another_place(tmp_path, named):
    assert_sees_the_dot(write_nerf(tmp_path / "fox", named=named))


def test_a_picture_that_is_outside_is_not_mistaken_for_one_inside(tmp_path):
    write_nerf(tmp_path)
    with pytest.raises(UserError, match="outside"):
        open_capture(write_nerf(tmp_path / "fox", named="../images/{}.png"))


@pytest.mark.parametrize("size", [{}, {"w": 192, "h": 144}])
def test_the_largest_of_nerfstudios_smaller_copies(tmp_path, size):
    top = {"fl_x": 120, "cx": 108, "cy": 62, **size}
    write_nerf(tmp_path, top, off_centre, stored="images_2/{}.png")
    save_dot(tmp_path / "images_4/0.png", (0, 0), (48, 36))
    assert assert_sees_the_dot(tmp_path)[0].lens.width == WIDTH


def test_deleted_pictures_are_skipped_with_a_warning(tmp_path, caplog):
    write_nerf(tmp_path, views=range(5))
    for view in (0, 1, 3):
        (tmp_path / f"images/{view}.png").unlink()
    capture = assert_sees_the_dot(tmp_path, views=2)
    assert list(capture.left_out) == ["images/0.png", "images/1.png", "images/3.png"]
    assert "skipped 3 of 5 pictures (missing): images/0.png" in caplog.text
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(UserError, match=r"images/0\.png, which is missing"):
        open_capture(tmp_path)


def test_nerf_synthetics_files_are_its_splits(command, tmp_path):
    views = {"train": [0, 1, 2], "val": [0], "test": [0, 1]}
    for split, numbers in views.items():
        for scene in ("lego", "ship"):
            names = {"named": f"./{split}/r_{{}}", "stored": f"{split}/r_{{}}.png"}
            file = f"transforms_{split}.json"
            write_nerf(tmp_path / "nerf" / scene, views=numbers, file=file, **names)
    command("data-pipelines", "convert", tmp_path / "nerf", f"--out={tmp_path / 'data'}")
    for split, count in {"train": 3, "validation": 1, "test": 2}.items():
        assert [len(scene) for scene in open_scenes(tmp_path / "data", split)] == [count] * 2
        assert len(open_capture(tmp_path / "nerf/lego", split)) == count
    lego = tmp_path / "nerf/lego"
    assert [view.name for view in open_capture(lego)][2:5] == ["train_r_2", "val_r_0", "test_r_0"]
    assert_sees_the_dot(lego / "transforms_test.json", views=2)
    shutil.rmtree(lego / "test")
    assert list(find_scenes(lego).openers) == ["train", "validation"]


def test_transforms_json_beside_the_files_of_splits(tmp_path):
    write_nerf(write_nerf(tmp_path), views=[0, 1], file="transforms_train.json")
    assert_sees_the_dot(tmp_path)
    write_nerf(tmp_path, views=[2], file="transforms_test.json")
    assert [len(open_scenes(tmp_path, split).read(0)) for split in ("train", "test")] == [2, 1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("points3d.ply", "ply\nformat ascii 1.0\nelement vertex 0\nend_header\n"),
        ("cloud.ply", "ply\nformat ascii 1.0\nelement vertex 0\nelement face 0\nend_header\n"),
        ("points.obj", "v 0 0 0\n"),
        ("exports/mesh.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"),
        ("../all.ply", "ply\nformat ascii 1.0\nelement vertex 0\nend_header\n"),
    ],
)
def test_points_beside_the_cameras_make_no_shape(tmp_path, name, content):
    (write_nerf(tmp_path / "fox") / name).parent.mkdir(exist_ok=True)
    (tmp_path / "fox" / name).write_text(content)
    assert kind_of(tmp_path / "fox") == kind_of(tmp_path) == "scenes"


@pytest.mark.parametrize(
    ("top", "key", "expected"),
    [({}, "depth_file_path", 2.5), ({"integer_depth_scale": 0.01}, "depth_path", 25)],
)
def test_depth_and_masks_of_some_views_come_at_full_size(tmp_path, top, key, expected):
    layer = np.zeros((36, 48), np.uint16)
    layer[:18, 24:] = 2500
    save_array(tmp_path / "layer.png", layer)
    entries = dict.fromkeys([key, "mask", "mask_path"], "layer.png")
    path = write_nerf(tmp_path, {**PINHOLE, **top}) / "transforms.json"
    edit_json(path, lambda content: content["frames"][0].update(entries))
    first, second, _ = open_capture(tmp_path)
    corner = np.kron(layer > 0, np.ones((2, 2), bool))
    np.testing.assert_allclose(first.depth(), expected * corner, rtol=1e-6)
    np.testing.assert_equal([first.mask(), first.usable()], [2500 * corner, corner])
    assert (second.depth(), second.mask(), second.usable()) == (None, None, None)


def test_a_mask_is_undistorted_with_its_picture(tmp_path):
    write_nerf(tmp_path, {**PINHOLE, **NAMED}, brown, {"mask": "mask.png"}, views=[0])
    save_array(
        tmp_path / "mask.png", np.uint8(np.array(Image.open(tmp_path / "images/0.png")) > 60)
    )
    scene = open_scenes(tmp_path).read(0)
    assert scene.masks[scene.images[..., 0] > 130].all()
    assert not scene.masks[scene.images[..., 0] < 10].any()


# COLMAP itself writes a model with a camera of each kind, and says where each sees the point.
WRITE_COLMAP = """
import json, pathlib, sys, zlib
import numpy as np, pycolmap
folder, point, poses = json.load(sys.stdin)
model, places = pycolmap.Reconstruction(), {}
kinds = [kind for name, kind in pycolmap.CameraModelId.__members__.items() if name != "INVALID"]
for number, (kind, pose) in enumerate(zip(kinds, poses), 1):
    camera = pycolmap.Camera.create_from_model_id(3 * number, kind, 60.0, 96, 72)
    if camera.model_name == "EQUIRECTANGULAR":
        camera = pycolmap.Camera.create_from_model_id(3 * number, kind, 60.0, 384, 192)
    values, extra = camera.params.copy(), camera.extra_params_idxs()
    values[extra] += np.random.default_rng(number).uniform(0.01, 0.03, len(extra))
    values[extra[:1]] += 0.3
    values[camera.principal_point_idxs()[:1]] += 3
    values[camera.focal_length_idxs()[1:]] *= 1.1
    camera.params = values
    model.add_camera_with_trivial_rig(camera)
    pose, name = pycolmap.Rigid3d(np.array(pose)[:3]), f"left/{camera.model_name} {number}.png"
    image = pycolmap.Image(name, np.ones((number % 3, 2)), camera.camera_id, 50 - number)
    model.add_image_with_trivial_frame(image, pose)
    places[name] = [*camera.img_from_cam(pose * np.array(point)), camera.width, camera.height]
for kind, write in (("text", model.write_text), ("binary", model.write_binary)):
    (path := pathlib.Path(folder, kind, "sparse/0")).mkdir(parents=True)
    write(path)
print(json.dumps(places))
"""
COLMAP_MODELS = 18


@pytest.fixture(scope="module")
def colmap_projects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colmap")
    poses = [np.linalg.inv(opencv_pose(view)).tolist() for view in range(COLMAP_MODELS)]
    request = json.dumps([str(folder), POINT.tolist(), poses])
    answer = subprocess.check_output([sys.executable, "-c", WRITE_COLMAP], input=request, text=True)
    for name, (x, y, *size) in json.loads(answer).items():
        for kind in ("text", "binary"):
            save_dot(folder / kind / "images" / name, (x, y), size)
    return folder


@pytest.mark.parametrize("kind", ["text", "binary"])
def test_every_colmap_lens(colmap_projects, kind):
    assert assert_sees_the_dot(colmap_projects / kind, COLMAP_MODELS).format == "colmap"


def write_colmap(folder, model="sparse/0", pictures="images", views=range(3), points="\n"):
    (folder / model).mkdir(parents=True, exist_ok=True)
    (folder / model / "cameras.txt").write_text("# Cameras\n1 PINHOLE 96 72 60 60 54 31\n")
    with (folder / model / "images.txt").open("w") as file:
        for view in views:
            save_dot(folder / pictures / f"{view}.png", off_centre(*local(view)))
            pose = np.linalg.inv(opencv_pose(view))
            turn = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
            print(view, *turn, *pose[:3, 3], 1, f"{view}.png", end=f"\n{points}", file=file)
    return folder


@pytest.mark.parametrize(
    ("model", "pictures", "named", "points"),
    [
        ("sparse", "images", ".", ""),
        ("colmap/sparse/0", "images", ".", "1.5 2.5 -1\n"),
        ("sparse/0", "images", "sparse/0", "\n"),
        ("sparse/0", "images", "sparse", "\n"),
        ("sparse/0", "images_4", "sparse/0/cameras.txt", "\n"),
        ("sparse/0", "input", ".", "\n"),
        (".", ".", ".", "\n"),
    ],
)
def test_colmaps_layouts(tmp_path, model, pictures, named, points):
    assert_sees_the_dot(write_colmap(tmp_path, model, pictures, points=points) / named)


def test_colmaps_largest_model_and_the_pictures_that_it_lacks(command, tmp_path):
    write_colmap(write_colmap(tmp_path, views=[5, 6]), "sparse/1")
    (tmp_path / "meshed.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    summary = json.loads(command("data-pipelines", "inspect", tmp_path, warns=["largest of 2"]))
    assert (summary["views"], summary["cameras_from"]) == (3, "colmap")
    assert list(summary["left_out"]) == ["images/5.png", "images/6.png"]
    assert_sees_the_dot(tmp_path / "sparse/0", views=2)


def write_bop(folder, world=True):
    """Two objects of one kind and one of another, listed in another order in each picture."""
    cameras, truth = {}, {}
    objects = [(5, [0, 0, 0]), (2, [300, 0, 0]), (2, [-300, 0, 0])]
    for view in range(3):
        save_dot(folder / f"rgb/{7 * view:06}.png", off_centre(*local(view)))
        save_array(folder / f"depth/{7 * view:06}.png", np.full((HEIGHT, WIDTH), 9000, np.uint16))
        pose = np.linalg.inv(opencv_pose(view))
        rotation, shift = pose[:3, :3].ravel().tolist(), 1000 * pose[:3, 3]
        cameras[7 * view] = {"cam_K": [60, 0, 53.5, 0, 60, 30.5, 0, 0, 1], "depth_scale": 0.1}
        if world:
            cameras[7 * view] |= {"cam_R_w2c": rotation, "cam_t_w2c": shift.tolist()}
        truth[7 * view] = []
        for place, number in enumerate(np.roll([0, 1, 2], view)):
            kind, position = objects[number]
            moved = (pose[:3, :3] @ position + shift).tolist()
            truth[7 * view].append({"obj_id": kind, "cam_R_m2c": rotation, "cam_t_m2c": moved})
            mask = np.uint8(255 * (np.indices((HEIGHT, WIDTH))[0] == number))
            save_array(folder / f"mask_visib/{7 * view:06}_{place:06}.png", mask)
    (folder / "scene_camera.json").write_text(json.dumps(cameras))
    (folder / "scene_gt.json").write_text(json.dumps(truth))
    return folder


@pytest.mark.parametrize("world", [True, False])
def test_a_bop_scene_in_millimetres(tmp_path, world, caplog):
    for view in assert_sees_the_dot(write_bop(tmp_path, world), point=1000 * POINT):
        assert view.mask()[:4, 0].tolist() == [1, 2, 3, 0]
        np.testing.assert_allclose(view.depth(), 900)
    assert "move" not in caplog.text
    edit_json(tmp_path / "scene_gt.json", lambda truth: truth["7"][0].update(cam_t_m2c=[0, 0, 900]))
    open_capture(tmp_path)
    assert "move" in caplog.text


def test_a_bop_download_is_scenes_despite_its_models(command, tmp_path):
    write_bop(tmp_path / "test/000002")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/obj_000002.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    summary = json.loads(command("data-pipelines", "inspect", tmp_path))
    assert (summary["splits"], summary["masks"], summary["depth"]) == ({"test": 1}, True, True)


def test_a_folder_of_captures_in_several_formats(tmp_path):
    write_colmap(tmp_path / "colmap"), write_bop(tmp_path / "bop"), write_tum(tmp_path / "tum")
    assert [scene.name for scene in open_scenes(tmp_path)] == ["bop", "colmap", "tum"]
    with pytest.raises(UserError, match="holds 3 captures"):
        open_capture(tmp_path)


def write_tum(folder, name="calibration.txt", content="60 60 47.5 35.5", lens=pinhole, **more):
    """Each picture is a quarter of the way between two poses. A fourth has none."""
    poses, start = ["# timestamp tx ty tz qx qy qz qw"], 1305031100
    for view in range(4):
        save_dot(folder / f"rgb/{start + view}.01.png", lens(*local(view)), **more)
        save_array(folder / f"depth/{start + view}.02.png", np.full((72, 96), 2500, np.uint16))
        for step in (-1, 3) if view < 3 else ():
            pose = opencv_pose(view)
            turn = Rotation.from_matrix(pose[:3, :3]) * Rotation.from_rotvec([0, 0.05 * step, 0])
            numbers = start + view + 0.01 + 0.01 * step, *(pose[:3, 3] + 0.1 * step)
            poses.append(" ".join(map(str, [*numbers, *(np.sign(step) * turn.as_quat())])))
    (folder / "groundtruth.txt").write_text("\n".join(poses))
    for kind in ("rgb", "depth"):
        lines = [f"{path.stem} {kind}/{path.name}\n" for path in sorted((folder / kind).iterdir())]
        (folder / f"{kind}.txt").write_text("# timestamp filename\n" + "".join(lines))
    (folder / name).write_text(content)
    return folder


def five_terms(*ray):
    return brown(*ray, k=(-0.3, 0.1, 0.2))


ROS = """image_width: 96
image_height: 72
camera_matrix: {rows: 3, cols: 3, data: [60, 0, 47.5, 0, 60, 35.5, 0, 0, 1]}
distortion_model: equidistant
distortion_coefficients: {rows: 1, cols: 4, data: [0.2, 0, 0, 0]}
"""
ORB_SLAM = """%YAML:1.0
Camera.type: "PinHole"
Camera.fx: 60
Camera.fy: 60
Camera.cx: 47.5 # Calibrated.
Camera.cy: 35.5
Camera.k1: -0.3
Camera.k2: 0.1
Camera.p1: 0.01
Camera.p2: -0.02
Camera.k3: 0.2
DepthMapFactor: 5000.0
"""


@pytest.mark.parametrize(
    ("name", "content", "lens"),
    [
        ("calibration.txt", "# fx fy cx cy\r\n60, 60, 47.5, 35.5\r\n", pinhole),
        ("intrinsics.txt", "60 60 47.5 35.5 -0.3 0.1 0.01 -0.02 0.2", five_terms),
        ("camera-intrinsics.txt", "60 0 47.5\n0 60 35.5\n0 0 1\n", pinhole),
        ("camera.txt", "fx = 60\nfy = 60\ncx = 47.5\ncy = 35.5\n", pinhole),
        (
            "camera.json",
            '{"fx": 120, "fy": 120, "cx": 95.5, "cy": 71.5, "w": 192, "h": 144}',
            pinhole,
        ),
        ("intrinsic.json", '{"intrinsic_matrix": [60, 0, 0, 0, 60, 0, 47.5, 35.5, 1]}', pinhole),
        ("TUM1.yaml", ORB_SLAM, five_terms),
        ("camera_info.yaml", ROS, lambda *ray: fisheye(*ray, 0.2)),
    ],
)
def test_a_tum_sequence_with_each_kind_of_intrinsics(tmp_path, name, content, lens):
    capture = assert_sees_the_dot(write_tum(tmp_path, name, content, lens))
    assert capture.left_out == {"rgb/1305031103.01.png": "no pose in groundtruth.txt"}
    np.testing.assert_allclose(capture[1].depth(), 0.5)


def test_tums_own_cameras_are_known_by_name(tmp_path):
    def freiburg3(x, y, z):
        return 320.6 + 535.4 * x / z, 248.1 + 539.2 * y / z

    folder = write_tum(tmp_path / "mine", "notes.txt", "", freiburg3, size=(640, 480))
    with pytest.raises(UserError, match=r"no intrinsics.*calibration\.txt"):
        open_capture(folder)
    (folder / "rgb.txt").unlink()
    view = open_capture(folder.rename(tmp_path / "rgbd_dataset_freiburg3_teddy"))[2]
    ray = (POINT - view.pose[:, 3]) @ view.pose[:, :3]
    np.testing.assert_allclose(view.lens.project(ray), centroid(view.pixels()), atol=0.05)


@pytest.fixture(scope="module")
def camera_files(tmp_path_factory, colmap_projects):
    root = tmp_path_factory.mktemp("damaged")
    binary = shutil.copytree(colmap_projects / "binary", root / "binary")
    folders = [write_nerf(root / "a", {**PINHOLE, **NAMED}), write_colmap(root / "b"), binary]
    folders += [write_bop(root / "c", False), write_tum(root / "d", "TUM1.yaml", ORB_SLAM)]
    unread = (".png", ".ply"), ("rigs", "frames", "points3D")
    return [
        (folder, path)
        for folder in folders
        for path in sorted(folder.rglob("*.*"))
        if path.suffix not in unread[0] and path.stem not in unread[1]
    ]


@settings(max_examples=150)
@given(st.data())
def test_damaged_camera_files_give_cameras_or_a_clear_error(camera_files, data):
    folder, path = data.draw(st.sampled_from(camera_files))
    content = path.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    junk = data.draw(st.binary(max_size=4) | st.text('09-.,/"e[]{ \n', max_size=4).map(str.encode))
    path.write_bytes(content[:start] + junk + content[start + data.draw(st.integers(0, 9)) :])
    try:
        with contextlib.suppress(UserError):
            for view in open_capture(folder):
                assert np.isfinite([*view.pose.ravel(), *view.lens.intrinsics]).all()
    finally:
        path.write_bytes(content)


def write_polycam(folder, corrected=True):
    for view in range(3):
        pose = opencv_pose(view) * [1, -1, -1, 1]
        camera = {f"t_{row}{column}": pose[row, column] for row, column in np.ndindex(3, 4)}
        camera |= {"fx": 60, "fy": 60, "cx": 54, "cy": 31, "width": WIDTH, "height": HEIGHT}
        name, keyframes = f"{900 + 70 * view}", folder / "keyframes"
        for prefix in ("", "corrected_")[: 1 + corrected]:
            drift = {"t_03": 9} if corrected and not prefix else {}
            save_dot(keyframes / f"{prefix}images/{name}.png", off_centre(*local(view)))
            (keyframes / f"{prefix}cameras").mkdir(exist_ok=True)
            (keyframes / f"{prefix}cameras/{name}.json").write_text(json.dumps(camera | drift))
        save_array(keyframes / f"depth/{name}.png", np.full((3, 4), 1250, np.uint16))
        save_array(keyframes / f"confidence/{name}.png", np.uint8([[0, 127, 255, 255]] * 3))
    (folder / "polycam.mp4").touch()
    (folder / "raw.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    return folder


@pytest.mark.parametrize(("corrected", "named"), [(True, "."), (False, "keyframes")])
def test_polycams_raw_export(tmp_path, corrected, named):
    capture = assert_sees_the_dot(write_polycam(tmp_path, corrected) / named)
    assert (capture.metres_per_unit, kind_of(tmp_path)) == (1, "scenes")
    np.testing.assert_allclose(capture[0].depth()[0, ::24], [0, 1.25, 1.25, 1.25])


@pytest.mark.parametrize("in_rows", [False, True])
def test_a_stray_scanner_recording(tmp_path, in_rows):
    rows = ["timestamp, frame, x, y, z, qx, qy, qz, qw" + in_rows * ", fx, fy, cx, cy"]
    with av.open(str(tmp_path / "rgb.mp4"), "w") as container:
        stream = container.add_stream("libx264", 60, {"qp": "0"}, width=WIDTH, height=HEIGHT)
        stream.set_display_rotation(-90)  # The cameras are those of the stored pixels.
        for view in range(4):
            save_dot(tmp_path / "dot.png", pinhole(*local(view)))
            container.mux(stream.encode(av.VideoFrame.from_image(Image.open(tmp_path / "dot.png"))))
            pose = opencv_pose(view) if view else np.eye(4)
            cells = (
                [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]
                if view
                else ["nan"] * 7
            )
            rows.append(
                ", ".join(
                    map(str, [view / 60, f"{view:06}", *cells, *in_rows * [60, 60, 47.5, 35.5]])
                )
            )
        container.mux(stream.encode())
    (tmp_path / "odometry.csv").write_text("\n".join(rows))
    (tmp_path / "camera_matrix.csv").write_text(f"{60 + 9 * in_rows},0,47.5\n0,60,35.5\n0,0,1")
    save_array(tmp_path / "depth/000002.png", np.full((3, 4), 1250, np.uint16))
    capture = open_capture(tmp_path)
    assert (capture.metres_per_unit, list(capture.left_out)) == (1, ["frame_000000.jpg"])
    np.testing.assert_allclose(capture[1].depth(), 1.25)
    for view in capture:
        ray = (POINT - view.pose[:, 3]) @ view.pose[:, :3]
        dot = view.pixels() * (view.pixels() > 20)
        np.testing.assert_allclose(view.lens.project(ray), centroid(dot), atol=0.1)


@pytest.mark.parametrize("pictures", ["images", "images_2"])
def test_llffs_poses_go_with_the_pictures_in_plain_order(tmp_path, pictures):
    rows = []
    for view, name in enumerate(["1", "10", "2"]):
        save_dot(tmp_path / pictures / f"{name}.png", pinhole(*local(view)))
        right, down, forward, position = opencv_pose(view)[:3].T
        rows.append([*np.c_[down, right, -forward, position, [144, 192, 120]].ravel(), 1, 9])
    np.save(tmp_path / "poses_bounds.npy", rows)
    assert_sees_the_dot(tmp_path)
    (tmp_path / pictures / "1.png").unlink()
    with pytest.raises(UserError, match=r"3 cameras.*2 pictures"):
        open_capture(tmp_path)
    np.save(tmp_path / "poses_bounds.npy", np.array([{}]))
    with pytest.raises(UserError, match="allow_pickle"):
        open_capture(tmp_path)


def test_idrs_projections_at_any_scale_and_sign(tmp_path):
    k, stored = np.array([[60, 0, 53.5, 0], [0, 60, 30.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]]), {}
    for view, factor in enumerate([1, 250, -2]):
        save_dot(tmp_path / f"image/{view:06}.png", off_centre(*local(view)))
        save_array(tmp_path / f"mask/{view:03}.png", np.uint8([[0, 255, 0, 0]] * 3))
        stored[f"world_mat_{view}"] = factor * k @ np.linalg.inv(opencv_pose(view))
        stored[f"world_mat_inv_{view}"] = stored[f"scale_mat_{view}"] = 7 * np.eye(4)
    np.savez(tmp_path / "cameras.npz", **stored)
    assert assert_sees_the_dot(tmp_path)[2].mask()[0, ::24].tolist() == [0, 255, 0, 0]


def test_gaussian_splattings_distorted_model_is_of_its_input(tmp_path):
    assert_sees_the_dot(write_colmap(tmp_path, "distorted/sparse/0", "input"))
    write_colmap(tmp_path)
    assert open_capture(tmp_path)[0].path.parent.name == "images"
    assert open_capture(tmp_path / "distorted/sparse/0")[0].path.parent.name == "input"


@pytest.mark.parametrize(("sensor", "pictures"), [("gray1", "gray1"), ("xyz", "gray_xyz")])
def test_each_bop_sensor_has_its_own_folder(tmp_path, sensor, pictures):
    shutil.copytree(write_bop(tmp_path) / "rgb", tmp_path / pictures)
    colour = (tmp_path / "scene_camera.json").rename(tmp_path / "scene_camera_rgb.json")
    grey = shutil.copy(colour, tmp_path / f"scene_camera_{sensor}.json")
    assert open_capture(tmp_path)[0].path.parent.name == "rgb"
    assert open_capture(grey)[0].path.parent.name == pictures
    shutil.rmtree(tmp_path / pictures)
    with pytest.raises(UserError, match="no folder of pictures"):
        open_capture(grey)


def test_a_second_camera_file_is_named(tmp_path, caplog):
    capture = open_capture(write_colmap(write_nerf(tmp_path)))
    assert (capture.format, capture.points) == ("transforms.json", None)
    assert "sparse/0/images.txt instead" in caplog.text
    (tmp_path / "sparse/0/points3D.txt").write_text("# Points\n7 1 2 3.5 0 0 0 0.1 1 0\n")
    assert open_capture(tmp_path / "sparse/0").points.tolist() == [[1, 2, 3.5]]


@pytest.mark.parametrize(
    ("write", "name", "is_white_kept"),
    [
        (write_colmap, "masks/1.png.png", True),
        (write_colmap, "masks/1.png", True),
        (write_colmap, "images/1_mask.jpg", True),
        (write_nerf, "images/1.png.mask.png", True),
        (write_nerf, "images/dynamic_mask_1.png", False),
    ],
)
def test_masks_that_no_camera_file_names(tmp_path, write, name, is_white_kept):
    white = np.indices((HEIGHT, WIDTH))[1] > 29
    save_array(write(tmp_path) / name, np.uint8(255 * white))
    capture = open_capture(tmp_path)
    np.testing.assert_array_equal(capture[1].usable(), white == is_white_kept)
    assert (capture[0].usable(), capture.left_out) == (None, {})


@pytest.mark.parametrize("orientation", [2, 3, 6, 7, 8])
@pytest.mark.parametrize("kind", ["stored", "shown", "tagged"])
def test_a_mask_may_be_of_the_stored_or_the_shown_pixels(tmp_path, orientation, kind):
    write_nerf(tmp_path, frame={"mask": "mask.png"}, views=[0])
    stored, exif = np.zeros((HEIGHT, WIDTH), np.uint8), Image.Exif()
    stored[9:30, 12:40], exif[274] = 200, orientation
    Image.fromarray(stored).save(path := tmp_path / "images/0.png", exif=exif)
    mask = ImageOps.exif_transpose(Image.open(path)) if kind == "shown" else Image.fromarray(stored)
    mask.save(tmp_path / "mask.png", exif=exif if kind == "tagged" else b"")
    np.testing.assert_array_equal(open_capture(tmp_path)[0].mask(), stored)


def test_pictures_that_their_lens_does_not_fit_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"96×60.*96×72.*cropped"):
        open_scenes(write_nerf(tmp_path / "a", size=(96, 60))).read(0)
    with pytest.raises(UserError, match="another size"):
        open_scenes(write_tum(tmp_path / "b", content="90 90 71.5 53.5")).read(0)


@pytest.mark.parametrize(("steps", "factor"), [(1000, None), (5000, "0.2"), (10, "1e+02")])
def test_depths_in_another_unit_than_the_poses_are_left_out(tmp_path, caplog, steps, factor):
    write_nerf(tmp_path)
    rows, columns = np.indices((HEIGHT, WIDTH)) + 0.5
    rays = np.dstack([(columns - 48) / FOCAL, (rows - 36) / FOCAL, np.ones_like(rows)])
    for view in range(3):
        pose = opencv_pose(view)
        side = [0.3, 0.1, 1] @ pose[:3]  # Of a sloping floor.
        floor = -side[3] / (rays @ side[:3])
        save_array(tmp_path / f"{view}.png", np.uint16(steps * floor * (abs(floor - 5) < 5) + 0.5))
    edit_json(
        tmp_path / "transforms.json",
        lambda top: [f.update(depth_file_path=f"{n}.png") for n, f in enumerate(top["frames"])],
    )
    assert open_capture(tmp_path)[0].has_depth == (factor is None)
    if factor:
        stated = float(caplog.text.partition("by about ")[2].partition(",")[0])
        assert stated == pytest.approx(float(factor), rel=0.06)


def test_unreadable_views_are_told_from_the_rest(tmp_path):
    (write_nerf(tmp_path) / "images/0.png").write_bytes(b"")
    (cut := tmp_path / "images/2.png").write_bytes(cut.read_bytes()[:-60])
    assert list(open_capture(tmp_path).unreadable()) == ["0", "2"]


def test_a_long_csv_is_refused_before_its_end(tmp_path):
    rows = "file,azimuth,elevation,distance\n" + "a.png,0,20,9\n" * 20_000 + "a,b,c,d,too many\n"
    (tmp_path / "viewpoints.csv").write_text(rows)
    with pytest.raises(UserError, match="more than 10,000"):
        open_capture(tmp_path)


def test_inspect_holds_few_large_pictures_at_once(tmp_path):
    save_dot(tmp_path / "a.png", (9, 9), (512, 512))
    rows = "".join(f"a.png,{azimuth},20,9\n" for azimuth in range(60))
    (tmp_path / "viewpoints.csv").write_text("file,azimuth,elevation,distance\n" + rows)
    tracemalloc.start()
    summary = inspection.inspect_scenes(tmp_path).summary
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (summary["views"], summary["image_size"]) == (60, 512)
    assert peak < 0.5 * 60 * 512 * 512 * 3


@pytest.mark.parametrize(
    "name",
    ["exif-rotated", "transforms-repeated-folder", "transforms-with-points"],
)
def test_the_reference_faults_equal_their_clean_twin(reference, name):
    clean, scene = (
        open_scenes(reference / "faults" / n).read(0) for n in ("transforms-clean", name)
    )
    np.testing.assert_allclose(scene.cameras.vectors(), clean.cameras.vectors(), atol=1e-6)
    assert np.abs(scene.images.astype(int) - clean.images).mean() < 2


def test_a_real_captures_depths_agree_between_views(reference):
    first, second = open_capture(reference / "captures/shelf").views[6:8]
    rows, columns = np.nonzero(depth := first.depth())
    rays = first.lens.rays(np.column_stack([columns, rows]) + 0.5)
    points = (rays * (depth[rows, columns] / -rays[:, 2])[:, None]) @ first.pose[:, :3].T
    seen = (points + first.pose[:, 3] - second.pose[:, 3]) @ second.pose[:, :3]
    x, y = second.lens.project(seen).astype(int).clip(0, [639, 479]).T
    found = second.depth()[y, x]
    assert np.median(np.abs(found + seen[:, 2])[found > 0]) < 0.005  # Metres.
