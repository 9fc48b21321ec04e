"""glTF and GLB files, put together byte by byte."""

import base64
import io
import json
import struct

import DracoPy
import meshopt
import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies as st
from mesh_files import (
    BLUE,
    GREEN,
    GREY,
    QUARTERS,
    RED,
    WHITE,
    colors,
    corners,
    normals,
    read,
    volume,
)
from PIL import Image

from run_harness import UserError

TRIANGLE = np.float32([(0, 0, 0), (1, 0, 0), (0, 1, 0)])
UV = np.float32([(0.25, 0.25), (0.75, 0.25), (0.25, 0.75)])  # Red, green and blue, as v runs down.
CUBE = trimesh.creation.box(bounds=[[0] * 3, [1] * 3])
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]  # Round z.
TYPES = {
    "int8": 5120,
    "uint8": 5121,
    "int16": 5122,
    "uint16": 5123,
    "uint32": 5125,
    "float32": 5126,
}


class Gltf:
    def __init__(self, *required):
        self.json, self.data = {"asset": {"version": "2.0"}}, b""
        self.json |= {"extensionsUsed": required, "extensionsRequired": required}

    def add(self, kind, **item):
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def view(self, data, **more):
        start, self.data = len(self.data), self.data + data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **more)

    def describe(self, values, **more):
        width = values[0].size
        kind = {1: "SCALAR", 16: "MAT4"}.get(width, f"VEC{width}")
        return self.add(
            "accessors",
            componentType=TYPES[values.dtype.name],
            count=len(values),
            type=kind,
            **more,
        )

    def accessor(self, values, **more):
        return self.describe(values, bufferView=self.view(values.tobytes()), **more)

    def mesh(self, positions=TRIANGLE, indices=None, attributes=(), **more):
        named = {"POSITION": positions, **dict(attributes)}
        named = {k: v if isinstance(v, int) else self.accessor(v) for k, v in named.items()}
        if indices is not None:
            more["indices"] = (
                indices if isinstance(indices, int) else self.accessor(indices.ravel())
            )
        return self.add("meshes", primitives=[{"attributes": named, **more}])

    def cube(self, **more):
        return self.mesh(np.float32(CUBE.vertices), np.uint16(CUBE.faces), **more)

    def picture(self, kind="PNG"):
        Image.fromarray(QUARTERS).save(file := io.BytesIO(), kind, lossless=True)
        return self.add("images", bufferView=self.view(file.getvalue()))

    def material(self, sampler=(), **reference):
        texture = self.add(
            "textures", source=self.picture(), sampler=self.add("samplers", **dict(sampler))
        )
        return self.add(
            "materials", pbrMetallicRoughness={"baseColorTexture": {"index": texture, **reference}}
        )

    def text(self, **buffer):
        return json.dumps({"buffers": [{"byteLength": len(self.data), **buffer}], **self.json})

    def binary(self):
        text = self.text().encode()
        chunks = [
            (b"JSON", text + b" " * (-len(text) % 4)),
            (b"BIN\0", self.data),
            (b"MORE", bytes(4)),
        ]
        body = b"".join(struct.pack("<I", len(data)) + kind + data for kind, data in chunks)
        return b"glTF" + struct.pack("<II", 2, 12 + len(body)) + body

    def read(self, folder):
        return read(folder, "a.glb", self.binary())


@given(
    st.sampled_from(["int8", "uint8", "int16", "uint16"]),
    st.booleans(),
    st.integers(0, 2),
    st.integers(0, 99),
)
def test_quantised_interleaved_positions(tmp_path_factory, kind, normalized, before, seed):
    limits, gltf = np.iinfo(kind), Gltf("KHR_mesh_quantization")
    table = np.random.default_rng(seed).integers(limits.min, limits.max, (6, 4 * before + 4), kind)
    table[0] = limits.min
    view = gltf.view(table.tobytes()[: -table.itemsize], byteStride=table[0].nbytes)
    stored = table[:, -4:-1]
    positions = gltf.describe(
        stored, bufferView=view, byteOffset=4 * before * table.itemsize, normalized=normalized
    )
    gltf.add("nodes", mesh=gltf.mesh(positions), scale=[2, 3, 4])
    expected = np.clip(stored / limits.max, -1, 1) if normalized else stored.astype(float)
    np.testing.assert_allclose(
        corners(gltf.read(tmp_path_factory.mktemp("gltf"))).reshape(6, 3), expected * [2, 3, 4]
    )


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_accessors(tmp_path, has_base):
    gltf = Gltf()
    sparse = {
        "count": 2,
        "indices": {
            "bufferView": gltf.view(bytes([9, 1, 2])),
            "byteOffset": 1,
            "componentType": 5121,
        },
        "values": {"bufferView": gltf.view((5 * TRIANGLE[1:]).tobytes())},
    }
    gltf.mesh((gltf.accessor if has_base else gltf.describe)(TRIANGLE + 1, sparse=sparse))
    np.testing.assert_array_equal(
        corners(gltf.read(tmp_path)), [[[has_base] * 3, (5, 0, 0), (0, 5, 0)]]
    )


@pytest.mark.parametrize(
    ("mode", "order"),
    [
        (5, [0, 1, 3, 2]),
        (5, [0, 1, 3, 3, 3, 1, 2]),
        (5, [0, 1, 3, 255, 1, 2, 3]),
        (6, [0, 1, 2, 3]),
        (6, [0, 1, 2, 255, 2, 3, 0]),
    ],
)
def test_strips_and_fans_face_one_way(tmp_path, mode, order):
    gltf, square = Gltf(), np.float32([(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)])
    gltf.mesh(square, np.uint8(order), mode=mode)
    gltf.mesh(square, mode=1)
    if len(order) == 4:
        gltf.mesh(square[order], mode=mode)
    parts = gltf.read(tmp_path)
    assert len(parts) == 1 + (len(order) == 4)
    for part in parts:
        np.testing.assert_array_equal(normals([part]), [(0, 0, 2)] * 2)
        np.testing.assert_allclose(corners([part]).mean((0, 1)), (1, 1, 0))


def test_only_what_the_default_scene_shows(tmp_path):
    gltf = Gltf("KHR_node_visibility", "KHR_materials_unlit", "KHR_lights_punctual")
    mesh = gltf.mesh()
    child = gltf.add(
        "nodes", mesh=mesh, translation=[1, 0, 0], rotation=QUARTER_TURN, scale=[2, 3, 1]
    )
    hidden = gltf.add(
        "nodes",
        children=[gltf.add("nodes", mesh=mesh)],
        extensions={"KHR_node_visibility": {"visible": False}},
    )
    parent = gltf.add(
        "nodes", children=[child, hidden], matrix=[*np.eye(4)[:3].ravel(), 0, 0, 7, 1]
    )
    gltf.add("scenes", nodes=[gltf.add("nodes", mesh=mesh)])
    gltf.json["scene"] = gltf.add("scenes", nodes=[parent])
    np.testing.assert_allclose(
        corners(gltf.read(tmp_path)), [[(1, 0, 7), (1, 2, 7), (-2, 0, 7)]], atol=1e-9
    )


def test_instances_are_placed_before_their_node(tmp_path):
    gltf = Gltf("EXT_mesh_gpu_instancing")
    attributes = {
        "TRANSLATION": gltf.accessor(np.float32([(0, 0, 0), (9, 0, 0)])),
        "ROTATION": gltf.accessor(
            np.int16([(0, 0, 0, 32767), (0, 0, 23170, 23170)]), normalized=True
        ),
        "SCALE": gltf.accessor(np.float32([(1, 1, 1), (-2, 3, 1)])),
    }
    mesh = gltf.cube(attributes={"COLOR_0": np.float32(CUBE.vertices)})
    gltf.add(
        "nodes",
        mesh=mesh,
        scale=[10, 1, 1],
        extensions={"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    )
    parts = gltf.read(tmp_path)
    assert volume(parts) == pytest.approx(10 + 60)
    x, y, z = np.moveaxis(colors(parts)[12:], -1, 0)  # Each corner's colour is where it came from.
    np.testing.assert_allclose(
        corners(parts)[12:], np.stack([90 - 30 * y, -2 * x, z], -1), atol=1e-6
    )


def test_instances_count_towards_the_limit(tmp_path):
    gltf = Gltf()
    many = {"attributes": {"TRANSLATION": gltf.accessor(np.zeros((5000, 3), np.float32))}}
    mesh = gltf.mesh(indices=np.tile(np.uint8([0, 1, 2]), 5000))
    gltf.add("nodes", mesh=mesh, extensions={"EXT_mesh_gpu_instancing": many})
    with pytest.raises(UserError, match="more than 20,000,000 faces"):
        gltf.read(tmp_path)


def test_morph_weights_and_then_joints_shape_a_mesh(tmp_path):
    gltf = Gltf()
    attributes = {
        "JOINTS_0": np.uint8([[0, 1, 9, 9]] * 3),
        "WEIGHTS_0": np.float32([(1, 0, 0, 0), (0.5, 0.5, 0, 0), [np.nan] * 4]),
    }
    mesh = gltf.mesh(attributes=attributes, targets=[{"POSITION": gltf.accessor(4 * TRIANGLE)}])
    gltf.json["meshes"][mesh]["weights"] = [0.25]
    joints = [gltf.add("nodes", translation=[0, 0, z]) for z in (1, 7)]
    unbinding = np.tile(np.eye(4, dtype=np.float32).ravel(), (2, 1))
    unbinding[1, 14] = -2
    skin = gltf.add("skins", joints=joints, inverseBindMatrices=gltf.accessor(unbinding))
    gltf.add("nodes", mesh=mesh, skin=skin, translation=[50, 0, 0])
    np.testing.assert_allclose(corners(gltf.read(tmp_path)), [[(0, 0, 1), (2, 0, 3), (50, 2, 0)]])


def test_draco_attributes_go_by_their_ids(tmp_path):
    gltf, points = Gltf("KHR_draco_mesh_compression"), np.float32(CUBE.vertices)
    paint, uv = np.uint8(points * 255), np.full((8, 2), 49151, np.uint16)
    data = DracoPy.encode(
        points * [2, 3, 4], CUBE.faces, quantization_bits=16, generic_attributes={7: paint, 5: uv}
    )
    position = DracoPy.decode(data).get_attribute_by_type(DracoPy.AttributeType.POSITION)[
        "unique_id"
    ]
    draco = {
        "bufferView": gltf.view(data),
        "attributes": {"POSITION": position, "COLOR_0": 7, "TEXCOORD_0": 5},
    }
    gltf.mesh(
        gltf.describe(points),
        gltf.describe(np.uint16(CUBE.faces).ravel()),
        {
            "COLOR_0": gltf.describe(paint, normalized=True),
            "TEXCOORD_0": gltf.describe(uv, normalized=True),
        },
        material=gltf.material(),
        extensions={"KHR_draco_mesh_compression": draco},
    )
    parts = gltf.read(tmp_path)
    assert volume(parts) == pytest.approx(24, 1e-3)
    np.testing.assert_allclose(colors(parts), corners(parts) / [2, 3, 4], atol=1e-3)


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt(tmp_path, name):
    gltf = Gltf(name)

    def packed(values, data, mode, **more):
        index = gltf.view(data)
        view = gltf.json["bufferViews"][index]
        where = {**view, "count": len(values), "byteStride": values[0].nbytes, "mode": mode, **more}
        view.update(buffer=1, byteOffset=0, byteLength=values.nbytes, extensions={name: where})
        return gltf.describe(values, bufferView=index)

    points, indices = np.float32(CUBE.vertices * [2, 3, 4]), np.uint16(CUBE.faces).ravel()
    filtered = meshopt.encode_filter_exp(points, 15)
    gltf.mesh(
        packed(
            points,
            meshopt.encode_gltf_buffer(filtered, "ATTRIBUTES"),
            "ATTRIBUTES",
            filter="EXPONENTIAL",
        ),
        packed(indices, meshopt.encode_gltf_buffer(indices, "TRIANGLES"), "TRIANGLES"),
    )
    gltf.json["buffers"] = [
        {"byteLength": len(gltf.data)},
        {"byteLength": 96, "extensions": {name: {"fallback": True}}},
    ]
    assert volume(gltf.read(tmp_path)) == pytest.approx(24)


@pytest.mark.parametrize(
    ("transform", "sampler", "expected"),
    [
        ({}, {}, [RED, GREEN, BLUE]),
        ({"offset": [0.5, 0]}, {}, [GREEN, RED, WHITE]),
        ({"offset": [0, 1], "rotation": np.pi / 2}, {}, [BLUE, RED, WHITE]),
        ({"offset": [0, 0.5], "scale": [1, 0.5]}, {}, [BLUE, WHITE, BLUE]),
        ({"offset": [0.5, -0.5]}, {"wrapS": 33071, "wrapT": 33071}, [GREEN] * 3),
        ({"offset": [1, 1], "scale": [0, 0]}, {"wrapS": 33071, "wrapT": 33071}, [WHITE] * 3),
        ({"offset": [1, 0]}, {"wrapS": 33648}, [GREEN, RED, WHITE]),
        ({"offset": [0, 1]}, {"wrapT": 33648}, [BLUE, WHITE, RED]),
        ({"texCoord": 0}, {}, [RED] * 3),
    ],
)
def test_where_a_texture_lies(tmp_path, transform, sampler, expected):
    gltf = Gltf("KHR_texture_transform")
    material = gltf.material(sampler, texCoord=1, extensions={"KHR_texture_transform": transform})
    second = gltf.accessor(np.uint16(UV * 65535), normalized=True)
    gltf.mesh(attributes={"TEXCOORD_0": UV / 2, "TEXCOORD_1": second}, material=material)
    np.testing.assert_allclose(colors(gltf.read(tmp_path)), [expected])


def test_kinds_of_material_and_colour(tmp_path):
    gltf = Gltf("EXT_texture_webp", "KHR_materials_pbrSpecularGlossiness")
    webp = {
        "index": gltf.add(
            "textures", extensions={"EXT_texture_webp": {"source": gltf.picture("WEBP")}}
        )
    }
    lost = {"index": gltf.add("textures", source=gltf.add("images", uri="lost.png"))}
    materials = [
        {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseTexture": webp}}},
        {
            "pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1]},
            "emissiveFactor": WHITE,
            "emissiveTexture": webp,
        },
        {"pbrMetallicRoughness": {"baseColorFactor": [0, 1, 0, 1], "baseColorTexture": lost}},
    ]
    for material in materials:
        gltf.mesh(attributes={"TEXCOORD_0": UV}, material=gltf.add("materials", **material))
    gltf.mesh(
        attributes={"COLOR_0": gltf.accessor(np.full((3, 4), 14027, np.uint16), normalized=True)}
    )
    gltf.mesh()
    expected = [
        [RED, GREEN, BLUE],
        [RED, GREEN, BLUE],
        [GREEN] * 3,
        np.full((3, 3), 0.5),
        [GREY] * 3,
    ]
    np.testing.assert_allclose(colors(gltf.read(tmp_path)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("uri", "name"),
    [
        ("my%20mod%C3%A8le", "my modèle"),
        ("my modèle", "my mode\u0300le"),
        ("./data/a%2Bb+c%23", "data/a+b+c#"),
        ("100%25", "100%25"),
        ("data\\A", "data/a"),
    ],
)
def test_names_of_buffers_and_pictures(tmp_path, uri, name):
    gltf = Gltf()
    gltf.mesh(attributes={"TEXCOORD_0": UV}, material=gltf.material())
    gltf.json["images"] = [{"uri": f"{uri}.png"}]
    (tmp_path / "data").mkdir()
    (tmp_path / f"{name}.bin").write_bytes(gltf.data)
    Image.fromarray(QUARTERS).save(tmp_path / f"{name}.png")
    parts = read(tmp_path, "a.gltf", gltf.text(uri=f"{uri}.bin").encode("utf-8-sig"))
    np.testing.assert_allclose(colors(parts), [[RED, GREEN, BLUE]])


def test_a_data_uri_and_a_glb_by_the_other_name(tmp_path):
    gltf = Gltf()
    gltf.mesh(TRIANGLE * 1.1)
    uri = "data:application/gltf-buffer;base64," + base64.b64encode(gltf.data).decode()
    for content in (gltf.text(uri=uri), gltf.binary()):
        np.testing.assert_allclose(corners(read(tmp_path, "a.gltf", content)), [TRIANGLE * 1.1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extensionsRequired": ["ACME_voxels"]}, "extension ACME_voxels"),
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "KHR_texture_basisu.*KTX2"),
        ({"asset": {"version": "1.0"}}, "glTF 1.0"),
        ({"buffers": [{"uri": "my%20data.bin"}]}, "'my data.bin'. That file is not in"),
        ({"buffers": [{"uri": "../far.bin"}]}, "far.bin.*outside"),
        ({"buffers": [{"uri": "https://example.invalid/a.bin"}]}, "Nothing is downloaded"),
    ],
)
def test_an_intact_file_is_refused_by_name(tmp_path, changes, message):
    gltf = Gltf()
    gltf.mesh()
    gltf.json |= changes
    with pytest.raises(UserError, match=message) as refusal:
        gltf.read(tmp_path)
    assert "intact copy" not in str(refusal.value)


def test_an_optional_extension_is_passed_over(tmp_path):
    gltf = Gltf()
    gltf.mesh(extensions={"ACME_voxels": {"size": 3}})
    gltf.json["extensionsUsed"] = ["ACME_voxels"]
    np.testing.assert_array_equal(corners(gltf.read(tmp_path)), [TRIANGLE])


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("accessors", {"count": 6}, "past the end"),
        ("bufferViews", {"byteLength": 99}, "shorter than its views"),
        ("nodes", {"children": [0]}, "own ancestor"),
        ("nodes", {"mesh": -1}, r"meshes\[-1\]"),
    ],
)
def test_damage_is_named(tmp_path, kind, changes, message):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh())
    gltf.json[kind][0] |= changes
    with pytest.raises(UserError, match=message):
        gltf.read(tmp_path)
