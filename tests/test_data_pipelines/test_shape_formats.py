"""Each source of shapes, written in its owner's layout, holding one shape with no symmetry."""

import contextlib
import json
import shutil

import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from data_pipelines import Cameras, ShapeRecords, images, voxelize
from data_pipelines.formats import binvox, meshes
from data_pipelines.formats.datasets import shape_folders
from data_pipelines.formats.datasets.shape_folders import ShapeFile
from data_pipelines.geometry import mesh, solids
from data_pipelines.rendering.shading import Renderer
from data_pipelines.shapes import shape, splits as shape_splits
from data_pipelines.shapes.splits import divide
from run_harness import UserError
from run_harness.storage import files

Z_UP = mesh.join(
    mesh.normalized(
        [solids.box([0, 0, 0], [7.1, 3.3, 1.2]), solids.box([0, 0, 0], [1.9, 1.4, 5.2])]
    )
)
Y_UP = Z_UP.turned("x", -90)
GRID = voxelize(Z_UP.vertices, Z_UP.faces, 16)
SMALL = "--views=2", "--resolutions=16", "--workers=1"


def save(path, part, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.Trimesh(part.vertices, part.faces, process=False).export(path, **options)
    return path


def converted(command, source, *flags, split="train", **expected):
    out = source.parent / "converted"
    command("data-pipelines", "convert", source, f"--out={out}", *SMALL, *flags, **expected)
    return ShapeRecords(out, split).read(0, resolutions=[16]), json.loads(
        (out / "dataset.json").read_text()
    )


def grid_of(path):
    whole = mesh.join(mesh.normalized(meshes.read(path)))
    return voxelize(whole.vertices, whole.faces, 16)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.OBJ", {}),
        ("a.off", {}),
        ("a.glb", {}),
        ("a.stl", {}),
        ("a.stl", {"file_type": "stl_ascii"}),
        ("a.ply", {}),
        ("a.ply", {"encoding": "ascii"}),
    ],
)
def test_every_kind_of_file_in_any_unit(tmp_path, name, options):
    path = save(tmp_path / "é [1]" / name, Z_UP.scaled(1000).moved([5, -70, 3]), **options)
    np.testing.assert_array_equal(grid_of(path), GRID)


def test_a_scene_graph_places_each_instance(tmp_path):
    scene, cube = trimesh.Scene(), trimesh.creation.box(bounds=[[0] * 3, [1] * 3])
    scene.graph.update(
        "group",
        matrix=trimesh.transformations.translation_matrix([9, 9, 9]) @ np.diag([1, 1, 2, 1]),
    )
    scene.add_geometry(cube, "a", "cube", "group", np.diag([7.1, 3.3, 0.6, 1]))
    scene.graph.update("b", "group", matrix=np.diag([1.9, 1.4, 2.6, 1]), geometry="cube")
    scene.export(tmp_path / "a.glb")
    np.testing.assert_array_equal(grid_of(tmp_path / "a.glb"), GRID)


def test_quads_colours_textures_and_missing_materials(tmp_path):
    (folder := tmp_path / "model").mkdir()
    quad = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 1\n"
    faces = "".join(
        f"usemtl {name}\nf 1/1 2/1 3/2 4/2\n" for name in ("red", "wood", "lost", "outside")
    )
    (folder / "a.obj").write_text(f"mtllib a.mtl\n{quad}{faces}")
    (folder / "a.mtl").write_text(
        "newmtl red\nKd 1 0 0\nnewmtl wood\nmap_Kd C:\\old\\wood.png\nnewmtl lost\nKd 0 1 0\n"
        "map_Kd lost.png\nnewmtl outside\nKd 0 0 1\nmap_Kd ../far.png\n"
    )
    for place in (folder / "wood.png", tmp_path / "far.png"):
        Image.new("RGB", (2, 2), (9, 8, 7)).save(place)
    found = {
        tuple(p.color if p.texture is None else p.texture[0, 0]): len(p.faces)
        for p in meshes.read(folder / "a.obj")
    }
    assert found == {(1, 0, 0): 2, (9, 8, 7): 2, (0, 1, 0): 2, (0, 0, 1): 2}
    (folder / "wood.png").write_bytes((folder / "wood.png").read_bytes()[:-26])
    assert [part.texture for part in meshes.read(folder / "a.obj")] == [None] * 4
    (folder / "a.mtl").unlink()
    assert sum(len(part.faces) for part in meshes.read(folder / "a.obj")) == 8


def test_gltfs_linear_colours_multiply(tmp_path):
    box = trimesh.creation.box()
    material = trimesh.visual.material.PBRMaterial(baseColorFactor=[0.214, 1.0, 1.0, 1.0])
    box.visual = trimesh.visual.TextureVisuals(material=material)
    box.visual.vertex_attributes["color"] = np.tile(np.uint8([255, 255, 0, 255]), (8, 1))
    box.export(tmp_path / "a.glb")
    (part,) = meshes.read(tmp_path / "a.glb")
    np.testing.assert_allclose(part.color, np.broadcast_to([0.5, 1, 0], (12, 3, 3)), atol=0.01)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "finite"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no faces"),
        ("a.obj", b"v 1 1 1\nv 1 1 1\nv 1 1 1\nf 1 2 3\n", "no extent"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "cannot be read"),
        ("a.stl", bytes(80) + b"\xff\xff\xff\x7f" + bytes(50), "no faces|cannot be read"),
        ("a.off", b"OFF\n2000000000 2000000000 0\n0 0 0\n", "cannot be read"),
        ("a.glb", b"glTF\x02\0\0\0\xff\xff\xff\x7f", "cannot be read"),
        ("a.stl", b"solid a\n", "neither facets"),
        ("a.ply", b"", "is empty"),
        ("a.blend", b"", "kind of mesh"),
    ],
)
def test_a_bad_mesh_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}.*({cause})"):
        meshes.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ply", {}),
        ("a.ply", {"encoding": "ascii"}),
        ("a.off", {}),
        ("a.stl", {}),
        ("a.stl", {"file_type": "stl_ascii"}),
        ("a.glb", {}),
    ],
)
def test_a_truncated_mesh_is_not_taken_for_a_smaller_one(tmp_path, name, options):
    path = save(tmp_path / name, Z_UP, **options)
    path.write_bytes(path.read_bytes()[:-75])
    with pytest.raises(UserError, match=name):
        meshes.read(path)


def test_shapenet_v1_and_v2_give_the_same_shape_and_bad_models_are_listed(command, tmp_path):
    save(tmp_path / "1/core/03001627/abc/model.obj", Y_UP)
    (tmp_path / "1/core/03001627/none").mkdir()
    # In v2 a model faces -z where in v1 it faces +x.
    path = save(
        tmp_path / "2/core/03001627/abc/models/model_normalized.obj",
        Y_UP.turned("y", 90).moved([0.1, 0, 0]),
    )
    path.write_text(path.read_text() + "\nv 50 50 50\nl 1 2\nf 3 2 1\nf 1 2 3\n")
    for version in "12":
        status = 3 if version == "1" else None
        found, stored = converted(command, tmp_path / version / "core", status=status)
        assert (found.category, found.name) == ("chair", "abc")
        np.testing.assert_array_equal(found.grids[16], GRID)
        assert [entry["source"] for entry in stored["skipped"]] == ["chair/none"] * (version == "1")


def test_modelnet_keeps_its_split_and_has_z_up(command, tmp_path):
    for split in ("train", "test"):
        path = save(tmp_path / f"ModelNet10/bed/{split}/bed_{split}.off", Z_UP.scaled(80))
        path.write_text(path.read_text().replace("OFF\n", "OFF"))
    idle = "--normalize", "--assemblies=0.5"
    found, _ = converted(
        command,
        tmp_path / "ModelNet10",
        *idle,
        split="test",
        warns=["--normalize has", "--assemblies is"],
    )
    assert (found.category, found.name) == ("bed", "bed_test")
    np.testing.assert_array_equal(found.grids[16], GRID)


def test_an_up_flag_and_a_split_file(command, tmp_path):
    for name in ("one", "two", "unlisted"):
        save(tmp_path / f"meshes/=tools/{name}.ply", Z_UP)
    (tmp_path / "split.csv").write_bytes(
        "Our split\r\nID;Split\r\none;Train\r\n\r\n=tools/two;val\r\n".encode("utf-8-sig")
    )
    found, stored = converted(
        command,
        tmp_path / "meshes",
        "--up=z",
        f"--split_file={tmp_path / 'split.csv'}",
        split="validation",
    )
    assert (found.category, found.name, stored["splits"]["test"]) == ("=tools", "two", [])
    np.testing.assert_array_equal(found.grids[16], GRID)


def test_copies_of_a_mesh_stay_in_one_split(tmp_path):
    for number in range(20):
        for copy in (1, 1000):
            save(
                tmp_path / f"{number % 2}/{number}-{copy}.obj",
                Z_UP.scaled([copy, copy, copy * (1 + number / 9)]),
            )
    splits = divide(shape_folders.find(tmp_path), 0, dict.fromkeys(("train", "validation", "test")))
    models = {
        split: {each.name.partition("-")[0] for each in members}
        for split, members in splits.items()
    }
    assert [len(each) for each in models.values()] == [16, 2, 2]
    assert {each.category for each in splits["test"]} == {"0", "1"}
    uneven = divide(shape_folders.find(tmp_path)[:30], 0, dict.fromkeys(splits))
    assert sum(map(len, uneven.values())) == 30


def test_r2n2_ignores_the_stated_field_of_view_and_translation(command, tmp_path):
    (folder := tmp_path / "r2n2/ShapeNetRendering/04379243/abc/rendering").mkdir(parents=True)
    (folder / "rendering_metadata.txt").write_text("40 27 0 0.8 25\n200 29 0 0.9 25\n")
    for view, (azimuth, elevation, ratio) in enumerate([(40, 27, 0.8), (200, 29, 0.9)]):
        a, e = np.radians([azimuth, elevation])
        back = np.array([np.cos(e) * np.cos(a), np.sin(e), np.cos(e) * np.sin(a)])
        right = np.cross([0, 1, 0], back) / np.cos(e)
        camera = Cameras(
            np.column_stack([right, np.cross(back, right), back, 1.75 * ratio * back]),
            np.array([35 / 32, 35 / 32, 0.5, 0.5]),
        )
        images.write(folder / f"0{view}.png", Renderer([Y_UP]).picture(camera, 137))
    (grids := tmp_path / "r2n2/ShapeNetVox32/04379243/abc").mkdir(parents=True)
    binvox.write(
        grids / "model.binvox",
        binvox.Binvox(voxelize(Y_UP.vertices / 0.76, Y_UP.faces, 32), (-0.38, -0.2, -0.1), 0.76),
    )
    assert (
        json.loads(command("data-pipelines", "inspect", tmp_path / "r2n2"))["silhouette_iou"] > 0.85
    )
    found, _ = converted(command, tmp_path / "r2n2", "--up=x", split="test", warns=["--up has"])
    assert found.category == "table"
    assert found.grids[16].sum() > 0.6 * GRID.sum()
    assert not (found.grids[16] & ~GRID).any()


def test_posed_pictures_with_a_mesh_and_a_wrong_axis_shows(command, tmp_path):
    model, folder = Z_UP.scaled(3).moved([0.2, 0, 0.3]), tmp_path / "captures/tools/wedge"
    save(folder / "wedge.stl", model)
    (folder / "viewpoints.csv").write_text(
        "file,azimuth,elevation,distance\n0.png,30,25,4.5\n1.png,170,25,4.5\n"
    )
    for view, azimuth in enumerate((30, 170)):
        images.write(
            folder / f"{view}.png",
            Renderer([model]).picture(Cameras.orbit(azimuth, 25, 4.5, shape.FOV), 200),
        )
    right, wrong = (
        json.loads(command("data-pipelines", "inspect", tmp_path / "captures", *up))[
            "silhouette_iou"
        ]
        for up in ([], ["--up=y"])
    )
    assert right > 0.93
    assert wrong < 0.6
    found, _ = converted(command, tmp_path / "captures")
    assert found.category == "tools"
    np.testing.assert_array_equal(found.grids[16], GRID)
    assert (
        json.loads(command("data-pipelines", "inspect", tmp_path / "converted"))["silhouette_iou"]
        > 0.6
    )


def test_binvox_by_hand(tmp_path):
    (tmp_path / "a.binvox").write_bytes(
        b"#binvox 2\r\ndim 2 2 2\r\ndata\r\n\x00\x01\x07\x01\x00\x06"
    )
    assert np.argwhere(binvox.read(tmp_path / "a.binvox").grid).tolist() == [[0, 1, 0]]
    (tmp_path / "a.binvox").write_bytes(b"#binvox 1\ndim 99999 99999 99999\ndata\n\x00\x01")
    with pytest.raises(UserError, match="512"):
        binvox.read(tmp_path / "a.binvox")


@given(st.data(), arrays(bool, (9, 9, 9)))
def test_binvox_round_trips_and_damage_is_a_clear_error(tmp_path_factory, data, grid):
    binvox.write(path := tmp_path_factory.mktemp("binvox") / "a.binvox", binvox.Binvox(grid))
    np.testing.assert_array_equal(binvox.read(path).grid, grid)
    content = path.read_bytes()
    cut = data.draw(st.integers(0, len(content) - 1))
    path.write_bytes(content[:cut])
    with pytest.raises(UserError, match=r"a\.binvox"):
        binvox.read(path)
    path.write_bytes(content[:cut] + data.draw(st.binary(max_size=3)) + content[cut + 1 :])
    with contextlib.suppress(UserError):
        assert binvox.read(path).grid.shape == grid.shape


def test_the_real_meshes_all_convert_in_their_own_colours(command, reference, tmp_path):
    command(
        "data-pipelines",
        "shapes",
        f"--meshes={reference / 'meshes'}",
        f"--out={tmp_path}",
        "--views=1",
        "--resolutions=64",
        "--workers=1",
    )
    summary = json.loads(command("data-pipelines", "inspect", tmp_path))
    assert (sum(summary["splits"].values()), summary["skipped"]) == (197, [])
    assert summary["categories"] == ["car", "furniture", "watercraft"]
    assert summary["silhouette_iou"] > 0.8
    assert len({tuple(part.color) for part in meshes.read(reference / "meshes/car/taxi.obj")}) > 3


def test_meshes_as_other_programs_save_them_match_their_plain_twins(reference):
    twins = sorted(reference.glob("faults/*/clean.obj"))
    assert len(twins) >= 11
    camera = Cameras.orbit(35, 25, 2, shape.FOV)
    for twin in twins:
        for path in set(files.children(twin.parent, meshes.SUFFIXES)) - {twin}:
            np.testing.assert_array_equal(grid_of(path), grid_of(twin), str(path))
            found, expected = (
                Renderer(mesh.normalized(meshes.read(each))).picture(camera, 32)
                for each in (path, twin)
            )
            np.testing.assert_allclose(found, expected, atol=1, err_msg=str(path))


def test_a_dataset_from_a_newer_release_is_refused(command, shapes, tmp_path):
    path = shutil.copytree(shapes, tmp_path / "data") / "dataset.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 2}))
    command("data-pipelines", "inspect", path.parent, fails=["dataset.json", "Upgrade"])


@pytest.mark.parametrize(("listed", "on_disk"), [("café", "cafe\u0301"), ("cafe\u0301", "café")])
def test_a_split_file_matches_accents_however_they_are_spelled(listed, on_disk, tmp_path):
    (tmp_path / "split.csv").write_text(f"id,split\nchair/{listed},test\n", "utf-8")
    shape = ShapeFile("meshes", "chair", on_disk, tmp_path / f"{on_disk}.obj", tmp_path)
    assert shape_splits.from_file([shape], tmp_path / "split.csv")["test"] == [shape]
