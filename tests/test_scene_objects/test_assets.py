"""What follows the pipeline: frame, size, files, physics, edits and the page.

The pipeline is replaced by the true meshes of a small rendered scene.
"""

import dataclasses
import io
import json
import shutil
from pathlib import Path

import cv2
import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.spatial.transform import Rotation

import scene_objects
from data_pipelines import Cameras, images, open_capture
from data_pipelines.assets import bodies, collision
from data_pipelines.assets.atlas import Texture
from data_pipelines.formats import meshes
from data_pipelines.geometry import mesh
from data_pipelines.geometry.mesh import Part
from data_pipelines.rendering.rasterizer import rasterize
from run_harness.errors import UserError
from scene_objects import AssetSettings, Extraction, SceneObject, pipeline
from scene_objects.calibration import scale
from scene_objects.calibration.support import Similarity
from scene_objects.editing import solids
from scene_objects.export import physics
from scene_objects.result import Comparison

SIDE, MARKER = 360, 0.05
RING = Cameras.orbit(np.arange(6) * 60 + 20, [35, 55] * 3, 0.7, 45)
TURN = Rotation.from_rotvec([1, -2, 0.5]).as_matrix()
# From metres on the table, a unit of 1 cm that is tilted, and far from its origin.
WORLD = Similarity(np.array([5e5, 5.4e6, 300]), TURN, 0.01)


def box(low, high):
    made = trimesh.creation.box(bounds=[low, high]).subdivide()
    return Part(np.array(made.vertices), np.array(made.faces))


def ball(centre, radius):
    made = trimesh.creation.icosphere(2, radius)
    return Part(made.vertices + centre, np.array(made.faces))


PARTS = [
    box([-0.08, -0.03, 0], [0, 0.03, 0.12]),
    ball([0.037, 0, 0.035], 0.035),
    box([-0.02, 0.07, 0], [0.04, 0.1, 0.02]),
]
COLORS = np.array([[200, 40, 40], [40, 180, 40], [40, 40, 200]], np.uint8)


def photograph(folder, dictionary=cv2.aruco.DICT_5X5_50):
    """Writes a capture of `PARTS` among four markers, on a sheet of 2000 pixels to the metre."""
    sheet, markers = (
        np.full((800, 800), 230, np.uint8),
        cv2.aruco.getPredefinedDictionary(dictionary),
    )
    for number, (row, column) in enumerate([(100, 100), (100, 600), (600, 100), (600, 600)]):
        pattern = markers.generateImageMarker(number + 5, 1000)
        sheet[row : row + 100, column : column + 100] = Image.fromarray(pattern).reduce(10)
    corners = np.array([[-0.2, 0.2, 0], [0.2, 0.2, 0], [0.2, -0.2, 0], [-0.2, -0.2, 0]])
    on_sheet = np.float32(corners[:, :2] * [2000, -2000] + 399.5)
    folder.mkdir()
    whole, frames, large = mesh.join(PARTS), [], 3 * SIDE
    colors = COLORS.repeat([len(each.faces) for each in PARTS], 0)
    for view in range(len(RING)):
        seen = np.float32(RING[view].project(corners)[:, :2] * large - 0.5)
        warp = cv2.getPerspectiveTransform(on_sheet, seen)
        pixels = cv2.warpPerspective(sheet, warp, (large, large), borderValue=230)[..., None]
        places = RING[view].project(whole.vertices) * [large, large, 1]
        faces = rasterize(places, whole.faces, large, large).nearest
        pixels = pixels.repeat(3, -1)
        pixels[faces >= 0] = colors[faces[faces >= 0]]
        exif = Image.Exif()
        exif.update({0x0112: 6 if view == 1 else 1, 0x013B: "A private name"})
        name = "<b> &" if view == 1 else view
        Image.fromarray(pixels).reduce(3).save(folder / f"{name}.jpg", quality=95, exif=exif)
        pose = np.c_[TURN.T @ RING[view].pose[:, :3], WORLD.to_capture(RING[view].position)]
        frames.append({"file_path": f"{name}.jpg", "transform_matrix": pose.tolist()})
    cameras = {"camera_angle_x": np.radians(45), "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(cameras))
    return folder


def true_extraction(capture, settings=None):
    objects = [
        SceneObject(
            f"object_{number + 1:02}",
            Part(WORLD.to_capture(part.vertices), part.faces),
            np.full_like(part.vertices, 0.5),
            1.0,
            1.0,
        )
        for number, part in enumerate(PARTS)
    ]
    stage = Similarity(WORLD.origin, TURN, WORLD.scale / 0.3)
    names, nothing = [view.name for view in capture], np.zeros((1, 1, 3), np.uint8)
    comparison = Comparison(names[0], True, nothing, nothing, None)
    return Extraction(capture, stage, objects, comparison, names[1:], None, [])


@pytest.fixture(scope="module", autouse=True)
def without_the_fit():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "extract", true_extraction)
        yield


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return photograph(tmp_path_factory.mktemp("assets") / "capture")


@pytest.fixture(scope="module")
def result(capture, without_the_fit):
    scene_objects.extract_files(capture, capture.with_name("out"), assets=AssetSettings(unit="cm"))
    return capture.with_name("out")


def about(folder):
    return json.loads((folder / "objects.json").read_text("utf-8"))


def movement(path):
    """The most that a coordinate of a position or a quaternion changes in two seconds."""
    model = mujoco.MjModel.from_xml_path(str(path))
    mujoco.mj_step(model, data := mujoco.MjData(model), 1000)
    return np.abs(data.qpos - model.qpos0).max()


def test_given_cameras_keep_their_frame_and_its_precision(result, capture):
    scene = trimesh.load(result / "scene.glb")
    for entry, part in zip(about(result)["objects"], PARTS, strict=True):
        solid = trimesh.load_mesh(result / entry["mesh"], process=False)
        assert solid.is_watertight
        np.testing.assert_allclose(WORLD.of_points(solid.vertices), part.vertices, atol=1e-6)
        pose, name = scene.graph[entry["name"]]
        placed = scene.geometry[name].copy().apply_transform(pose)
        np.testing.assert_allclose(placed.bounds, entry["box"], rtol=0, atol=1e-4)
    for written, given in zip(open_capture(result), open_capture(capture), strict=True):
        assert (written.name, written.quarter_turns) == (given.name, given.quarter_turns)
        assert not written.has_mask
        np.testing.assert_allclose(written.pose, given.pose, rtol=0, atol=1e-8)
        np.testing.assert_allclose(written.lens.intrinsics, given.lens.intrinsics)
        assert np.abs(written.pixels() - given.pixels().astype(float)).mean() < 1
        assert b"private" not in written.path.read_bytes()


def test_an_asset_stands_on_the_origin_in_metres_with_its_texture(result):
    for ending, up in {"glb": 1, "obj": 1, "stl": 2}.items():
        solid = trimesh.load_mesh(result / f"assets/object_01/object_01.{ending}")
        high = np.insert([0.04, 0.03], up, 0.12)
        np.testing.assert_allclose(solid.bounds, [-high * (np.arange(3) != up), high], atol=1e-6)
    assert solid.is_watertight
    for number, color in enumerate(COLORS, 1):
        image = images.read(result / f"assets/object_0{number}/object_0{number}.texture.png")
        assert np.quantile(np.abs(image - color.astype(float)), 0.95) < 25
    assert about(result)["comparison"]["psnr"] > 20


def test_the_scene_is_in_si_units_and_at_rest(result):
    model = mujoco.MjModel.from_xml_path(str(result / "scene.xml"))
    np.testing.assert_array_equal(model.opt.gravity, [0, 0, -9.81])
    np.testing.assert_allclose(model.body_mass[1:], [500 * p.volume for p in PARTS], rtol=1e-4)
    for entry in about(result)["objects"]:
        centre = (about(result)["to_simulation"] @ np.array(entry["pose"]))[:3, 3]
        np.testing.assert_allclose(model.body(entry["name"]).pos, centre * [1, 1, 0], atol=1e-6)
    assert movement(result / "scene.xml") < 0.005


def test_overlapping_leaning_stacked_and_floating_objects_stay_at_rest(tmp_path):
    leaning = box([0.2, -0.05, 0], [0.215, 0.05, 0.15]).turned("y", 20, (0.215, 0, 0))
    parts = [PARTS[0], ball([0.03, 0, 0.035], 0.035), leaning, ball([-0.04, 0, 0.147], 0.03)]
    parts += [ball([0, 0.2, 0.1], 0.03), ball([0.03, 0, 0.093], 0.02)]
    parts += [box([0, -0.2, 0], [0.02, -0.18, 0.1]), box([-0.1, -0.22, 0.1], [0.11, -0.16, 0.13])]
    objects = []
    for number, part in enumerate(parts):
        low, high = mesh.bounds([part])
        frame = Similarity(np.r_[(low + high)[:2] / 2, low[2]], np.eye(3), 1)
        part = frame.of_mesh(part)
        texture = Texture(np.zeros((len(part.faces), 3, 2)), np.zeros((4, 4, 3), np.uint8))
        body = bodies.Body(
            f"o{number}", part, texture, collision.decomposed(part), 500 * part.volume
        )
        body.write(tmp_path / f"assets/o{number}")
        objects.append((body, frame))
    warnings = physics.write(tmp_path / "scene.xml", objects, Similarity(np.zeros(3), np.eye(3), 1))
    assert [warning[:2] for warning in warnings] == ["o4"]
    assert movement(tmp_path / "scene.xml") < 0.02


def test_estimated_cameras_give_an_upright_result_in_metres(capture):
    estimated = dataclasses.replace(open_capture(capture), cameras_were_estimated=True)
    found = scene_objects.extract(estimated, assets=AssetSettings(marker_size=MARKER))
    assert found.scale[:2] == (1, "markers")
    low, high = mesh.bounds([each.mesh for each in found.objects])
    np.testing.assert_allclose((low + high)[::2], 0, atol=1e-6)
    np.testing.assert_allclose([low[1], high[1]], [0, 0.12], rtol=0.005, atol=1e-6)
    np.testing.assert_allclose(found.stage.up, [0, 1, 0], atol=1e-9)
    back = [0, np.sin(np.radians(35)), np.cos(np.radians(35))]
    np.testing.assert_allclose(found.capture[0].pose[:, 2], back, atol=1e-6)
    assert found.comparison.psnr > 20
    with pytest.raises(UserError, match="no --unit"):
        scene_objects.extract(estimated, assets=AssetSettings(unit="m"))


def test_the_dictionary_of_april_tags_is_found(tmp_path):
    tagged = open_capture(photograph(tmp_path / "tags", cv2.aruco.DICT_APRILTAG_36h11))
    measured = scale.measure(tagged, scale.detect(tagged))
    assert measured == (pytest.approx(100 * MARKER, rel=0.005), "DICT_APRILTAG_36h11", 4)


def test_the_size_comes_from_the_format_or_is_nominal(capture, monkeypatch):
    monkeypatch.setattr("scene_objects.export.textures.textured", lambda result: result)
    unknown = scene_objects.extract(capture).scale
    assert unknown[:2] == (pytest.approx(0.2 / 12), "nominal")
    assert "unknown" in unknown.description
    known = dataclasses.replace(open_capture(capture), metres_per_unit=0.01)
    assert scene_objects.extract(known).scale[:2] == (0.01, "format")


def test_extract_refuses_wrong_sizes_and_missing_markers(command, capture, tmp_path):
    blank, out = shutil.copytree(capture, tmp_path / "blank"), f"--out={tmp_path / 'out'}"
    for path in blank.glob("*.jpg"):
        Image.new("RGB", (SIDE, SIDE)).save(path)
    mistakes = {
        "--marker_size=0.05": "no ArUco",
        "--marker_size=33": "0.033",
        "--unit=inch": "--unit",
        "--density=nan": "--density",
    }
    for flag, cause in mistakes.items():
        command("scene-objects", "extract", blank, out, flag, fails=cause)
    assert not (tmp_path / "out").exists()


def test_edit_merges_drops_and_splits_again(command, result, tmp_path):
    merged, split = tmp_path / "merged", tmp_path / "split"
    flags = "--merge=2,1", "--drop=3", "--mass=2:0.9"
    command("scene-objects", "edit", result, f"--out={merged}", *flags)
    (entry,) = about(merged)["objects"]
    solid = trimesh.load_mesh(merged / "assets/object_01/object_01.stl")
    assert (solid.is_watertight, solid.body_count, entry["mass"]) == (True, 1, 0.9)
    assert solid.volume == pytest.approx(PARTS[0].volume + PARTS[1].volume, rel=0.02)
    before, after = (images.read_labels(each / "masks/2.png") for each in (result, merged))
    assert np.mean(np.isin(before, [1, 2]) != (after == 1)) < 0.002

    command("scene-objects", "edit", merged, f"--out={split}", "--split=1")
    halves = about(split)["objects"]
    volumes = np.array([each["volume"] for each in halves]) / 100**3
    np.testing.assert_allclose(volumes, [PARTS[0].volume, PARTS[1].volume], rtol=0.05)
    assert sum(each["mass"] for each in halves) == pytest.approx(0.9, rel=1e-3)
    image = images.read(split / "assets/object_02/object_02.texture.png")
    np.testing.assert_allclose(np.median(image, (0, 1)), COLORS[1], atol=10)
    assert movement(split / "scene.xml") < 0.02


def test_one_known_length_scales_the_scene_and_textures_are_kept(command, result, tmp_path):
    command("scene-objects", "edit", result, f"--out={tmp_path}", "--size=3:0.12", "--drop=1")
    assert about(tmp_path)["scale"]["metres_per_unit"] == pytest.approx(0.02)
    assert about(tmp_path)["poses"] == about(result)["poses"]
    assert about(tmp_path)["objects"][0]["mass"] == pytest.approx(8 * 500 * PARTS[1].volume, 1e-4)
    old, new = result / "assets/object_03", tmp_path / "assets/object_02"
    for file in ("{}.stl", "collision/{}_collision_01.stl"):
        before, after = (meshes.read(each / file.format(each.name)) for each in (old, new))
        np.testing.assert_allclose(mesh.bounds(after), 2 * np.array(mesh.bounds(before)), atol=1e-5)
    before, after = (images.read(each / f"{each.name}.texture.png") for each in (old, new))
    np.testing.assert_array_equal(before, after)


def test_a_click_in_a_turned_photo_adds_the_object_there(command, result, tmp_path, monkeypatch):
    def object_at(capture, stage, view, place, existing):
        assert (capture[view].name, len(existing)) == ("<b> &", 2)
        mask = images.read_labels(result / "masks/<b> &.png")
        return true_extraction(capture).objects[mask[int(place[1]), int(place[0])] - 1]

    monkeypatch.setattr(pipeline, "object_at", object_at)
    red, green, _ = images.read(result / "images/<b> &.jpg").astype(int).transpose(2, 0, 1)
    y, x = np.argwhere(green > red + 80).mean(0).astype(int)
    command(
        "scene-objects", "edit", result, f"--out={tmp_path}", "--drop=2", f"--add=<b> &:{x},{y}"
    )
    volumes = [each["volume"] / 100**3 for each in about(tmp_path)["objects"]]
    np.testing.assert_allclose(volumes, [PARTS[n].volume for n in (0, 2, 1)], rtol=1e-4)
    image = images.read(tmp_path / "assets/object_03/object_03.texture.png")
    np.testing.assert_allclose(np.median(image, (0, 1)), COLORS[1], atol=10)


def test_distant_objects_merge_as_shells_and_come_apart_whole():
    both = solids.merged([PARTS[1], PARTS[2]])
    assert both.volume == pytest.approx(PARTS[1].volume + PARTS[2].volume, rel=1e-4)
    for half, part in zip(solids.halves(both), PARTS[1:], strict=True):
        np.testing.assert_allclose(mesh.bounds([half]), mesh.bounds([part]), atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--drop=4", "no object 4"),
        ("--drop=1,2,3", "leaves no object"),
        ("--merge=1", "two objects"),
        ("--merge=1,2 --split=2", "twice"),
        ("--add=2", "IMG_12:640,480"),
        ("--add=9:1,1", "Unknown photo"),
        ("--add=2.jpg:1,360", "outside"),
        ("--size=0.1", "--size=1:0.12"),
        ("--size=1:120", "metres"),
        ("--mass=1:-1", "above 0"),
        ("--mass=1:2 --drop=1", "dropped"),
    ],
)
def test_a_wrong_edit_is_refused(command, result, tmp_path, flags, cause):
    command(
        "scene-objects", "edit", result, f"--out={tmp_path / 'out'}", *flags.split(), fails=cause
    )
    assert not (tmp_path / "out").exists()


def test_a_result_of_the_first_release_can_be_edited(command, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/afc9cbf/stored.zip", tmp_path)
    old, new = tmp_path / "extraction", tmp_path / "new"
    command("scene-objects", "edit", old, f"--out={new}", "--split=1", fails="--capture")
    command("scene-objects", "edit", old, f"--out={new}", "--drop=1", "--size=2:0.1")
    solid = trimesh.load_mesh(new / "assets/object_01/object_01.stl")
    assert solid.extents.max() == pytest.approx(0.1)
    assert about(new)["poses"] == about(old)["poses"]
    before, after = (images.read_labels(each / "masks/003.png") for each in (old, new))
    np.testing.assert_array_equal(after, before == 2)


def test_the_page_draws_turns_hides_and_gives_pixel_coordinates(result):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--enable-unsafe-swiftshader", "--disable-background-networking"],
        )
        page, faults = browser.new_page(viewport={"width": 700, "height": 700}, offline=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("requestfailed", lambda request: faults.append(request.url))
        page.goto((result / "index.html").as_uri())
        canvas, labels = page.locator("canvas"), page.locator("#viewer .number")
        labels.first.wait_for()

        def shown():
            """For each object, the pixels of the canvas that have its colour."""
            pixels = np.asarray(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB"), int)
            return [np.abs(pixels - color).max(-1) < 50 for color in COLORS]

        first = shown()
        assert min(map(np.sum, first)) > 300
        label, frame = labels.nth(1).bounding_box(), canvas.bounding_box()
        rows, columns = np.nonzero(first[1])
        assert columns.min() < label["x"] + label["width"] / 2 - frame["x"] < columns.max()
        assert rows.min() < label["y"] + label["height"] / 2 - frame["y"] < rows.max()
        canvas.hover()
        page.mouse.down()
        page.mouse.move(frame["x"] + frame["width"] * 0.7, frame["y"] + frame["height"] / 2)
        page.mouse.up()
        page.locator(".shown").nth(1).uncheck()
        turned = shown()
        assert (turned[0] != first[0]).sum() > 1000
        assert not turned[1].any()

        photo = page.locator(".photos figure").nth(1)
        assert photo.locator(".number").all_text_contents() == ["1", "2", "3"]
        side = photo.locator("img").bounding_box()["width"]
        photo.locator("img").click(position={"x": side / 4, "y": side / 2})
        name, place = page.locator("#add").text_content().split(":")
        assert name == "--add='<b> &'"
        np.testing.assert_allclose(json.loads(f"[{place}]"), [SIDE / 4, SIDE / 2], atol=2)
        assert photo.locator("output").text_content() == f"at {place}"
        assert not page.locator("b").count()
        assert not faults
