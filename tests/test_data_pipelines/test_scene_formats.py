"""Each source of scenes, written in its owner's layout, with a dot at a known point."""

import contextlib
import io
import json

import h5py
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, strategies as st
from PIL import Image

from data_pipelines import Cameras, open_scenes
from data_pipelines.cameras import viewpoints
from data_pipelines.formats.camera_files import transforms_json, viewpoints_csv
from run_harness import UserError

POINT = np.array([0.5, -1.0, 0.8])
ANGLES = [(10.5, 20.0), (130.0, 35.0), (250.0, 5.0)]
CSV = "file,azimuth,elevation,distance,mask\n" + "".join(
    f"v{i}.png,{a},{e},9,m{i}.png\n" for i, (a, e) in enumerate(ANGLES)
)


def camera_to_world(azimuth, elevation):
    a, e = np.radians([azimuth, elevation])
    back = np.array([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])
    right = np.cross([0, 0, 1], back) / np.cos(e)
    return np.vstack(
        [np.column_stack([right, np.cross(back, right), back, 9 * back]), [0, 0, 0, 1]]
    )


def dot(angles, width=96, height=64, focal=None, centre=None):
    x, y, z, _ = np.linalg.inv(camera_to_world(*angles)) @ [*POINT, 1]
    focal = focal or width / 2 / np.tan(np.radians(49.13 / 2))
    u, v = np.add(centre or (width / 2, height / 2), [focal * x / -z, focal * y / z])
    rows, columns = np.indices((height, width)) + 0.5
    return np.dstack([255 * np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / 12)] * 3).astype(
        np.uint8
    )


def assert_cameras_see_the_dot(scene, point=POINT):
    size = scene.images.shape[1]
    for image, place in zip(
        scene.images[..., 0], scene.cameras.project(point[None])[:, 0], strict=True
    ):
        found = [np.average(index + 0.5, weights=image) for index in np.indices(image.shape)[::-1]]
        np.testing.assert_allclose(found, place[:2] * size, atol=0.1)


def write_folder(folder, camera_file="viewpoints.csv", content=CSV, **lens):
    folder.mkdir(parents=True, exist_ok=True)
    for view, angles in enumerate(ANGLES):
        Image.fromarray(picture := dot(angles, **lens)).save(folder / f"v{view}.png")
        Image.fromarray((picture[..., 0] > 99).astype(np.uint16) * 700).save(
            folder / f"m{view}.png"
        )
    (folder / "._v0.png").write_bytes(b"litter")
    (folder / camera_file).write_bytes(content.encode())
    return folder


def transforms(top, frame=(), change=None):
    change = np.eye(4) if change is None else change
    frames = [
        {
            "file_path": f"./v{view}",
            "transform_matrix": (change @ camera_to_world(*angles)).tolist(),
            **dict(frame),
        }
        for view, angles in enumerate(ANGLES)
    ]
    return json.dumps({**top, "frames": frames})


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace("10.5", "10,5"),
        CSV.replace(",", "\t"),
        CSV.replace("10.5", '"10,5"').replace(",9,", ", 9 ,"),
        CSV.upper(),
        "Capture; of Tuesday, by the window\n,,,\n" + CSV.replace("\n", ",\n\n"),
    ],
)
def test_viewpoints_csv_as_spreadsheets_save_it(tmp_path, content):
    scene = open_scenes(write_folder(tmp_path / "a [é]", "Viewpoints.CSV", content)).read(
        0, size=32
    )
    assert_cameras_see_the_dot(scene)
    assert (scene.masks == 1)[scene.images[..., 0] > 160].all()
    assert not scene.masks[scene.images[..., 0] < 40].any()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("10.5", "10,5", "line 2 has more cells"),
        ("10.5", "nan", "line 2: the azimuth is 'nan'"),
        ("35.0", "135", "line 3: the elevation"),
        ("distance", "radius", "no column distance"),
        ("mask", "azimuth", "two columns"),
        ("v1.png", "gone.png", "gone.png, which is missing"),
        ("v1.png", "../v1.png", "outside"),
        ("m1.png", "", "only some"),
        (CSV, "", "empty"),
        (CSV.partition("\n")[2], "", "no pictures"),
    ],
)
def test_a_bad_csv_is_named(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=rf"viewpoints\.csv.*{cause}"):
        open_scenes(write_folder(tmp_path, content=CSV.replace(old, new))).read(0, lambda _: [0])


@pytest.mark.parametrize(
    ("content", "lens"),
    [
        (transforms({"camera_angle_x": 1.0}), {"focal": 48 / np.tan(0.5)}),
        (
            "\ufeff" + transforms({"FL_X": 80, "cx": 44, "cy": 35}),
            {"focal": 80, "centre": (44, 35)},
        ),
        (
            transforms(
                {"fl_x": 1, "w": 192, "h": 128}, {"fl_x": 160, "fl_y": 160, "cx": 88, "cy": 70}
            ),
            {"focal": 80, "centre": (44, 35)},
        ),
    ],
)
def test_transforms_json(tmp_path, content, lens):
    assert_cameras_see_the_dot(
        open_scenes(write_folder(tmp_path, "transforms.json", content, **lens)).read(0, size=48)
    )


def test_a_nerfstudio_capture_in_a_dated_folder_is_a_scene(command, tmp_path):
    folder = write_folder(tmp_path / "20240131", "transforms.json", transforms({"fl_x": 105}))
    (folder / "colmap").mkdir()
    (folder / "sparse_pc.ply").write_text("ply\nformat ascii 1.0\nend_header\n")
    command("data-pipelines", "convert", folder, f"--out={tmp_path / 'out'}")
    assert_cameras_see_the_dot(open_scenes(tmp_path / "out").read(0))


def test_a_bad_picture_costs_a_resumed_conversion_no_finished_shard(command, tmp_path):
    for number in range(10):
        write_folder(tmp_path / f"source/{number}")
    words = "data-pipelines", "convert", tmp_path / "source", f"--out={tmp_path / 'out'}"
    command(*words)
    (tmp_path / "out/test-00000.tfrecord").unlink()
    (tmp_path / "source/9/v1.png").write_bytes(b"damaged")
    command(*words, fails="v1.png")
    assert (tmp_path / "out/train-00000.tfrecord").exists()
    write_folder(tmp_path / "source/9")
    command(*words)
    assert open_scenes(tmp_path / "out", "test").read(-1).name == "9"


def test_a_colmap_frame_is_normalised_and_distortion_is_warned_of(command, tmp_path, caplog):
    change = np.array([[0, 0, 0.3, 5], [0.3, 0, 0, -2], [0, 0.3, 0, 1], [0, 0, 0, 1]])
    source = write_folder(
        tmp_path / "capture",
        "transforms.json",
        transforms({"fl_x": 80, "k1": 0.1}, change=change),
        focal=80,
    )
    open_scenes(source).read(0)
    assert "distortion" in caplog.text
    command(
        "data-pipelines",
        "convert",
        source,
        f"--out={tmp_path / 'data'}",
        "--normalize",
        "--size=32",
    )
    scene = open_scenes(tmp_path / "data").read(0)
    np.testing.assert_allclose(scene.cameras.elevation, [20, 35, 5], atol=0.1)
    turned = np.exp(1j * np.radians(scene.cameras.azimuth[0] - 10.5)) * complex(*POINT[:2])
    assert_cameras_see_the_dot(scene, np.array([turned.real, turned.imag, POINT[2]]) * 10.517 / 9)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (transforms({}), "neither camera_angle_x nor fl_x"),
        (transforms({"camera_angle_x": 50}), "radians"),
        (transforms({"fl_x": 80}, change=np.full((4, 4), np.nan)), "not a number"),
        (transforms({"fl_x": 80}, change=np.diag([1, 1, -1, 1])), "rotation"),
        (transforms({"fl_x": 80})[:-9], "JSON"),
        ("{}", "frames"),
    ],
)
def test_a_bad_transforms_json_is_named(tmp_path, content, cause):
    with pytest.raises(UserError, match=rf"transforms\.json.*{cause}"):
        open_scenes(write_folder(tmp_path, "transforms.json", content)).read(0)


@given(
    st.data(), st.sampled_from([(viewpoints_csv, CSV), (transforms_json, transforms({"fl_x": 80}))])
)
def test_damaged_camera_files_give_cameras_or_a_clear_error(tmp_path_factory, data, case):
    reader, content = case[0], case[1].encode()
    start, path = (
        data.draw(st.integers(0, len(content))),
        tmp_path_factory.mktemp("damaged") / "cameras",
    )
    junk = data.draw(st.binary(max_size=4) | st.text('0-.,;"e[]\n', max_size=4).map(str.encode))
    path.write_bytes(content[:start] + junk + content[start + data.draw(st.integers(0, 9)) :])
    with contextlib.suppress(UserError):
        assert all(
            np.isfinite([*each.pose.flat, *each.calibration.lens(64, 96).intrinsics]).all()
            for each in reader.read(path)
        )


def test_folders_of_scenes_convert_and_inspect(command, tmp_path):
    for number in range(10):
        write_folder(tmp_path / f"flat/scene {number}")
    for split in ("Train", "val"):
        write_folder(tmp_path / "split" / split / "scene")
    command(
        "data-pipelines", "convert", tmp_path / "flat", f"--out={tmp_path / 'data'}", "--size=32"
    )
    summaries = [
        json.loads(command("data-pipelines", "inspect", tmp_path / n, f"--out={tmp_path / n}.png"))
        for n in ("data", "split")
    ]
    assert [each["splits"] for each in summaries] == [
        {"train": 8, "validation": 1, "test": 1},
        {"train": 1, "validation": 1},
    ]
    assert summaries[0]["cameras"]["elevation"] == [5, 35]
    assert summaries[0]["masks"]
    assert_cameras_see_the_dot(open_scenes(tmp_path / "data", "test").read(0))
    with pytest.raises(UserError, match="no scenes in its test split"):
        open_scenes(tmp_path / "split", "test")

    (tmp_path / "flat/scene 9/v2.png").write_bytes(b"")
    command(
        "data-pipelines",
        "convert",
        tmp_path / "flat",
        f"--out={tmp_path / 'broken'}",
        fails="scene 9/v2.png",
    )
    assert not (tmp_path / "broken").exists()


def test_mulmons_clevr_layout_turns_depth_ranks_into_identities(tmp_path):
    (folder := tmp_path / "clevr/clevr_mv").mkdir(parents=True)
    ranks = np.zeros((3, 64, 64, 3), np.uint8)
    ranks[:, 0, 0, 0], ranks[:, 0, 1, 0] = 1, 2
    pictures = [
        np.dstack([dot(angles, 64, 64), np.full((64, 64), 255, np.uint8)]) for angles in ANGLES
    ]
    with (folder / "0.npy").open("wb") as file:
        np.savez(file, images=pictures, masks=ranks)
    cube = {
        "shape": "cube",
        "size": "large",
        "material": "metal",
        "color": "red",
        "3d_coords": [1, 2, 0.9],
        "rotation": 5,
    }
    entry = {
        "data_path": "clevr_mv/0.npy",
        "camera": {"location": [camera_to_world(*angles)[:3, 3].tolist() for angles in ANGLES]},
        "depth_orders": [[0, 1], [1, 0], [0, 1]],
        "objects": [cube, cube],
    }
    (folder / "clevr_mv_train.json").write_text(json.dumps({"num_views": 3, "scenes": [entry]}))
    for path in (folder.parent, folder, folder / "clevr_mv_train.json"):
        assert_cameras_see_the_dot(scene := open_scenes(path).read(0))
    assert scene.masks[:, 0, :3].tolist() == [[1, 2, 0], [2, 1, 0], [1, 2, 0]]
    assert scene.objects[0].items() >= {"size": 0.9, "x": 1, "y": 2}.items()

    with (folder / "0.npy").open("wb") as file:
        np.savez(file, images=np.array([{}], object), masks=ranks)
    with pytest.raises(UserError, match=r"0\.npy.*pickle"):
        open_scenes(folder).read(0)


def test_mulmons_hdf5(command, tmp_path):
    pictures, vectors = (
        np.stack([dot(angles, 64, 64) for angles in ANGLES])[None],
        np.arange(21.0).reshape(1, 3, 7),
    )
    for split, stored in (("train", pictures), ("test", pictures / 255)):
        with h5py.File(tmp_path / f"gqn_jaco_{split}.h5", "w") as file:
            file["images"], file["viewpoints"] = stored, vectors
    command("data-pipelines", "convert", tmp_path, f"--out={tmp_path / 'data'}")
    for split in ("train", "test"):
        source = open_scenes(tmp_path / "data", split)
        np.testing.assert_equal(
            [source.read(0).images, source.read(0).viewpoints], [pictures[0], vectors[0]]
        )
        assert source.stored_encoding == "gqn"

    (tmp_path / "cut.h5").write_bytes((tmp_path / "gqn_jaco_train.h5").read_bytes()[:3000])
    command("data-pipelines", "inspect", tmp_path / "cut.h5", fails="cut.h5")
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("images", (1, 3, 10**5, 10**5, 3), np.uint8, chunks=(1, 1, 9, 9, 3))
        file["viewpoints"] = vectors
    command("data-pipelines", "inspect", tmp_path / "huge.h5", fails="past the limits")
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["images"], file["viewpoints"] = (
            h5py.ExternalLink("gqn_jaco_train.h5", "images"),
            vectors,
        )
    command("data-pipelines", "inspect", tmp_path / "linked.h5", fails="another file")


def test_real_gqn_files(reference):
    root = reference / "gqn/shepard_metzler_5_parts"
    scene = open_scenes(root, "test").read(0)
    (record,) = tf.data.TFRecordDataset([root / "test/1-of-1.tfrecord"])
    frames = tf.train.Example.FromString(record.numpy()).features.feature["frames"].bytes_list.value
    np.testing.assert_array_equal(scene.images, [Image.open(io.BytesIO(frame)) for frame in frames])
    for vectors in (
        scene.viewpoints,
        viewpoints.turn_gqn(scene.viewpoints[0], np.array([0, 70, 200])),
    ):
        sin_yaw, cos_yaw, sin_pitch, cos_pitch = vectors[:, 3:].T
        expected = 10 / 3 * np.column_stack([-cos_yaw * cos_pitch, sin_yaw * cos_pitch, -sin_pitch])
        np.testing.assert_allclose(vectors[:, :3], expected, atol=1e-3)


def test_the_authors_scene_is_on_our_ring(reference):
    scene = open_scenes(reference / "mulmon-author-scene").read(0, size=64)
    assert scene.images.shape == (10, 64, 64, 3)
    expected = Cameras.orbit(-41.02 + 36 * np.arange(10), 19.48, 10.518, 49.13)
    np.testing.assert_allclose(scene.cameras.vectors(), expected.vectors(), atol=1e-5)
