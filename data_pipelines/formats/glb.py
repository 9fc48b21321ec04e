"""Writes binary glTF.

trimesh's exporter keeps only eight bits of a linear vertex colour, which bands in dark tones, and
compresses a texture again for each file.
"""

import json
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from data_pipelines import images
from data_pipelines.geometry import meshing
from data_pipelines.geometry.mesh import Part

if TYPE_CHECKING:
    from data_pipelines.assets.atlas import Texture

_COMPONENT_TYPES = {"<u2": 5123, "<u4": 5125, "<f4": 5126}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_TRILINEAR_CLAMPED = {"magFilter": 9729, "minFilter": 9987, "wrapS": 33071, "wrapT": 33071}


class Node(NamedTuple):
    """A mesh in its own frame, its texture or sRGB vertex colours, and its [4, 4] pose."""

    name: str
    part: Part
    paint: "Texture | np.ndarray | None" = None
    pose: np.ndarray = np.eye(4)


class _Document:
    """The lists of a glTF file, and its one buffer."""

    def __init__(self) -> None:
        self.lists: dict[str, list[Any]] = defaultdict(list)
        self.buffer = bytearray()

    def add(self, kind: str, **entry: Any) -> int:
        self.lists[kind].append(entry)
        return len(self.lists[kind]) - 1

    def view(self, content: bytes, **more: int) -> int:
        start = len(self.buffer)
        self.buffer += content + bytes(-len(content) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(content), **more)

    def accessor(self, values: np.ndarray, dtype: str, **more: Any) -> int:
        values, is_index = values.astype(dtype), values.ndim == 1
        target = _INDEX_BUFFER if is_index else _VERTEX_BUFFER
        return self.add(
            "accessors",
            bufferView=self.view(values.tobytes(), target=target),
            componentType=_COMPONENT_TYPES[dtype],
            count=len(values),
            type="SCALAR" if is_index else f"VEC{values.shape[1]}",
            **more,
        )

    def node(self, node: Node) -> int:
        (name, part, paint, pose), attributes = node, {}
        vertices, faces, normals = part.vertices, part.faces, meshing.vertex_normals(part)
        matte: dict[str, Any] = {"metallicFactor": 0.0, "roughnessFactor": 0.8}
        if isinstance(paint, np.ndarray):
            linear = np.c_[images.srgb_to_linear(paint.clip(0, 1)), np.ones(len(paint))]
            attributes["COLOR_0"] = self.accessor(65535 * linear + 0.5, "<u2", normalized=True)
        elif paint is not None:
            originals, uv, faces = paint.split(faces)
            vertices, normals = vertices[originals], normals[originals]
            attributes["TEXCOORD_0"] = self.accessor(uv * [1, -1] + [0, 1], "<f4")
            image = self.add("images", bufferView=self.view(paint.jpeg), mimeType="image/jpeg")
            sampler = self.add("samplers", **_TRILINEAR_CLAMPED)
            texture = self.add("textures", source=image, sampler=sampler)
            matte["baseColorTexture"] = {"index": texture}
        vertices = vertices.astype(np.float32)
        low, high = vertices.min(0).tolist(), vertices.max(0).tolist()
        attributes["POSITION"] = self.accessor(vertices, "<f4", min=low, max=high)
        attributes["NORMAL"] = self.accessor(normals, "<f4")
        primitive = {
            "attributes": attributes,
            "indices": self.accessor(faces.ravel(), "<u4"),
            "material": self.add("materials", name=name, pbrMetallicRoughness=matte),
        }
        placed = {} if np.array_equal(pose, np.eye(4)) else {"matrix": pose.T.ravel().tolist()}
        mesh = self.add("meshes", name=name, primitives=[primitive])
        return self.add("nodes", name=name, mesh=mesh, **placed)


def write(path: Path, nodes: Sequence[Node], note: str = "") -> None:
    """Writes one scene of matte meshes. Poses keep double precision, and vertices single."""
    document = _Document()
    document.add("scenes", nodes=[document.node(each) for each in nodes])
    document.add("buffers", byteLength=len(document.buffer))
    asset = {"version": "2.0", "generator": "inverse-graphics-tf", "extras": {"note": note}}
    text = json.dumps({"asset": asset, "scene": 0, **document.lists}).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(document.buffer), b"BIN\0") + document.buffer
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
