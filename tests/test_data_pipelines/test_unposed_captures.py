"""Pictures without cameras: the corner of a room with patterned walls, from known places."""

import subprocess
import sys
import tempfile
import time

import av
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from data_pipelines import Cameras, open_capture
from data_pipelines.formats.camera_files import videos
from data_pipelines.scenes.sources import find_scenes
from run_harness import UserError

WIDTH, HEIGHT, FOCAL = 208, 156, 200.0
POSES = Cameras.orbit([20, 33, 45, 58, 70], [25, 38, 28, 40, 30], 3, 50).pose
NOISE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(3, 256, 256)), (0, 2, 2))


def photograph(pose, zoom=1):
    rows, columns = np.indices((HEIGHT, WIDTH)) + 0.5
    local = np.dstack([columns - WIDTH / 2, HEIGHT / 2 - rows, np.full_like(rows, -FOCAL * zoom)])
    rays = local @ pose[:, :3].T
    distances = np.where(rays < 0, -pose[:, 3] / rays, np.inf)
    points = pose[:, 3] + rays * distances.min(-1, keepdims=True)
    u, v = points[..., 0] - points[..., 2], points[..., 1] - points[..., 2]
    shade = ndimage.map_coordinates(
        NOISE, [distances.argmin(-1), 128 + 45 * u, 128 + 45 * v], order=1
    )
    return np.uint8(np.clip(128 + 400 * shade, 0, 255))


def assert_same_but_for_the_frame(found, poses):
    turns = Rotation.from_matrix(poses[:, :, :3] @ found[:, :, :3].transpose(0, 2, 1))
    assert np.degrees((turns * turns.mean().inv()).magnitude()).max() < 1
    ours, true = (each[:, :, 3] - each[:, :, 3].mean(0) for each in (found, poses))
    ours = turns.mean().apply(ours) / np.linalg.norm(ours)
    np.testing.assert_allclose(ours, true / np.linalg.norm(true), atol=0.02)


def write_video(path, frames, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 10, bit_rate=10**7)
        stream.height, stream.width = frames[0].shape
        stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.copy(), "gray")))
        container.mux(stream.encode())
    return path


def test_a_phones_photos_are_placed_and_the_others_named(tmp_path, caplog):
    exif = Image.Exif()
    exif[274] = 6
    exif.get_ifd(0x8769)[41989] = round(FOCAL * np.hypot(36, 24) / np.hypot(WIDTH, HEIGHT))
    for number, pose in enumerate(POSES):
        Image.fromarray(np.rot90(photograph(pose))).save(tmp_path / f"IMG {number}.jpg", exif=exif)
    Image.new("RGB", (60, 40), "grey").save(tmp_path / "wall.png")
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8")
    (tmp_path / "more").mkdir()
    for name in ("IMG 0.HEIC", "IMG 0.MOV", "raw.dng", "more/IMG 9.avif", "cameras.xml"):
        (tmp_path / name).touch()
    Image.new("L", (WIDTH, HEIGHT), "white").save(tmp_path / "IMG 1_mask.png")
    source = find_scenes(tmp_path).open("test")
    scene, capture = source.read(0), source.capture(0)
    assert capture.left_out == {
        "cut.jpg": "not a readable picture",
        "wall.png": "could not be placed",
        "raw.dng": "DNG format, which cannot be read",
        "more/IMG 9.avif": "in another folder",
    }
    assert "No cameras are read from cameras.xml" in caplog.text
    assert capture[1].usable().all()
    assert "(could not be placed): wall.png" in caplog.text
    assert capture[0].pixels().shape == (WIDTH, HEIGHT, 3)  # As stored,
    assert_same_but_for_the_frame(scene.cameras.pose, POSES)  # while a scene stands upright.
    assert np.abs(scene.images[2, ..., 0] - photograph(POSES[2])[:, 26:-26].astype(int)).mean() < 12
    np.testing.assert_allclose(scene.cameras.intrinsics[:, 0] * HEIGHT, FOCAL, rtol=0.05)


def test_photos_in_subfolders_at_another_zoom_get_their_own_lens(tmp_path, monkeypatch):
    (temporary := tmp_path / ".temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    zooms = [1, 1.3, 1, 1.3, 1]
    for number, (pose, zoom) in enumerate(zip(POSES, zooms, strict=True)):
        (folder := tmp_path / f"round {number // 3}").mkdir(exist_ok=True)
        Image.fromarray(photograph(pose, zoom)).save(folder / f"{number}.ppm")
    capture = open_capture(tmp_path)
    focal_lengths = [view.lens.intrinsics[0] for view in capture]
    np.testing.assert_allclose(focal_lengths, np.multiply(zooms, FOCAL), rtol=0.03)
    assert len(set(focal_lengths)) == 2
    assert_same_but_for_the_frame(np.stack([view.pose for view in capture]), POSES)
    assert (capture.cameras_were_estimated, capture.metres_per_unit) == (True, None)
    # The points lie on the walls, once the cameras are moved to their true places.
    (first, *_, last), true = (view.pose for view in capture), POSES[[0, -1]]
    scale = np.linalg.norm(true[0, :, 3] - true[1, :, 3]) / np.linalg.norm(first[:, 3] - last[:, 3])
    points = (
        scale * (capture.points - first[:, 3]) @ first[:, :3] @ true[0, :, :3].T + true[0, :, 3]
    )
    assert np.median(np.abs(points).min(1)) < 0.05
    assert not list(temporary.iterdir())


def test_the_worker_tidies_up_after_a_killed_parent(tmp_path, monkeypatch):
    for number, pose in enumerate(POSES):
        Image.fromarray(photograph(pose)).save(tmp_path / f"{number}.png")
    (temporary := tmp_path / ".temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    script = "import sys, data_pipelines; data_pipelines.open_capture(sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as parent:
        while parent.poll() is None and not list(temporary.glob("*/quick.db")):
            time.sleep(0.01)
        parent.kill()
    assert parent.returncode
    deadline = time.monotonic() + 60
    while list(temporary.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list(temporary.iterdir())


def test_a_video_gives_its_sharp_frames_upright(tmp_path):
    sharp = [np.rot90(photograph(pose)) for pose in POSES]
    frames = [ndimage.gaussian_filter(frame, blur) for frame in sharp for blur in (2, 0, 3)]
    capture = open_capture(write_video(tmp_path / "walk.mp4", frames, -90), video_frames=5)
    assert [view.name for view in capture] == [f"frame_{n:06}" for n in (1, 4, 7, 10, 13)]
    assert capture[0].pixels().shape == (HEIGHT, WIDTH, 3)
    assert_same_but_for_the_frame(np.stack([view.pose for view in capture]), POSES)


def test_what_cannot_be_placed_is_refused_with_advice(command, tmp_path):
    for count, cause in ((2, "too few pictures"), (3, "share too little")):
        for number in range(count):
            Image.new("RGB", (40, 30), "grey").save(tmp_path / f"{number}.png")
        command("data-pipelines", "inspect", tmp_path, fails=[cause, "viewpoints.csv"])
    (tmp_path / "0.png").rename(tmp_path / "IMG_1.DNG")
    command("data-pipelines", "inspect", tmp_path, fails="DNG format")
    (tmp_path / "cut.mov").write_bytes(b"no video")
    with pytest.raises(UserError, match=r"cut\.mov cannot be read as a video"):
        videos.frames(tmp_path / "cut.mov", 5)
