"""A mesh that lacks a file of its colours is read, with a warning that names the file."""

import base64
import json
import struct

import pytest

from data_pipelines.formats import meshes

OBJ = "mtllib a.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
MTL = "newmtl m\nmap_Kd wood.png\n"
PLY = (
    "ply\nformat ascii 1.0\ncomment TextureFile wood.png\nelement vertex 3\n"
    + "".join(f"property float {name}\n" for name in "xyzst")
    + "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    "0 0 0 0 0\n1 0 0 1 0\n0 1 0 0 1\n3 0 1 2\n"
)
CORNERS = base64.b64encode(struct.pack("<9f", 0, 0, 0, 1, 0, 0, 0, 1, 0)).decode()
GLTF = {
    "asset": {"version": "2.0"},
    "buffers": [{"uri": f"data:;base64,{CORNERS}", "byteLength": 36}],
    "bufferViews": [{"buffer": 0, "byteLength": 36}],
    "accessors": [
        {"bufferView": 0, "componentType": 5126, "count": 3, "type": kind}
        for kind in ("VEC3", "VEC2")
    ],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}]}],
    "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
    "textures": [{"source": 0}],
    "images": [{"uri": "wood.png"}],
    "nodes": [{"mesh": 0}],
}


@pytest.mark.parametrize(
    ("contents", "warning"),
    [
        ({"a.obj": OBJ}, "lacks its materials a.mtl"),
        ({"a.obj": OBJ, "a.mtl": MTL}, "lacks its texture wood.png"),
        ({"a.obj": OBJ, "a.mtl": MTL, "wood.png": "junk"}, "wood.png cannot be read"),
        ({"a.ply": PLY}, "lacks its texture wood.png"),
        ({"a.gltf": json.dumps(GLTF)}, "lacks its texture wood.png"),
    ],
)
def test_the_lost_file_is_named(tmp_path, caplog, contents, warning):
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    (part,) = meshes.read(tmp_path / next(iter(contents)))
    assert part.texture is None
    assert warning in caplog.text
