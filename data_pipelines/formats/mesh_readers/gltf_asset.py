"""What a glTF or GLB file stores: its JSON, buffers and accessors, compressed or not."""

import base64
import json
import re
import struct
import urllib.parse
from collections.abc import Callable
from typing import Any

import DracoPy
import meshopt
import numpy as np

from data_pipelines.formats.mesh_readers.source import Source, utf8
from run_harness.errors import UserError, require

Json = dict[str, Any]

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def extension(owner: Json, name: str) -> Json:
    """What an object has for an extension, which may be nothing."""
    return (owner.get("extensions") or {}).get(name) or {}


class Asset:
    """An open glTF file. Buffers are read when they are first needed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        is_binary = source.content.startswith(b"glTF")
        text, self._chunk = self._chunks() if is_binary else (source.content, None)
        self.json: Json = json.loads(utf8(text).decode(errors="replace").rstrip("\0 "))
        about = self.json.get("asset", {})
        is_old = isinstance(self.json.get("meshes"), dict)  # Version 1 has names for indices.
        self._require_version(about.get("minVersion", about.get("version", 1 if is_old else 2)))
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}

    def item(self, kind: str, index: int) -> Json:
        """One of the file's nodes, meshes, accessors and so on."""
        items = self.json.get(kind, [])
        if not 0 <= index < len(items):
            raise ValueError(f"it names {kind}[{index}], and has {len(items)}")
        return items[index]

    def fetch(self, uri: str) -> bytes | None:
        """What a URI holds, or the file that it names if that is there."""
        if uri[:5].lower() == "data:":
            kind, _, payload = uri.partition(",")
            data = urllib.parse.unquote_to_bytes(payload)
            return base64.b64decode(data + b"==") if kind.endswith(";base64") else data
        # Not every program encodes its names, so "100%25.bin" may be meant as it stands.
        path = self.source.find(urllib.parse.unquote(uri), uri)
        return path.read_bytes() if path else None

    def view(self, index: int) -> memoryview:
        """The bytes of a buffer view."""
        if index not in self._views:
            view = self.item("bufferViews", index)
            packed = extension(view, MESHOPT[0]) or extension(view, MESHOPT[1])
            self._views[index] = self._unpacked(packed) if packed else self._slice(view)
        return self._views[index]

    def accessor(self, index: int) -> np.ndarray:
        """An accessor's values [count, width]. Normalised integers come as fractions."""
        accessor = self.item("accessors", index)
        kind, shape = accessor["componentType"], (accessor["count"], _WIDTHS[accessor["type"]])
        self.source.limit_faces(accessor["count"] // 3)
        if "bufferView" in accessor:
            values = self._array(accessor, kind, shape)
        else:
            values = np.zeros(shape, _TYPES[kind])
        if sparse := accessor.get("sparse"):
            count, indices = sparse["count"], sparse["indices"]
            rows = self._array(indices, indices["componentType"], (count, 1))[:, 0]
            values = values.copy()
            values[rows] = self._array(sparse["values"], kind, (count, shape[1]))
        return _normalized(values, accessor)

    def primitive(self, primitive: Json) -> tuple[Callable[[str], np.ndarray], np.ndarray | None]:
        """A function that reads attributes by name, and the faces if Draco holds them."""
        attributes, draco = primitive["attributes"], extension(primitive, DRACO)
        decoded = DracoPy.decode(bytes(self.view(draco["bufferView"]))) if draco else None

        def attribute(name: str) -> np.ndarray:
            if decoded is None or name not in draco["attributes"]:
                return self.accessor(attributes[name])
            values = decoded.get_attribute_by_unique_id(draco["attributes"][name])["data"]
            return _normalized(values, self.item("accessors", attributes[name]))

        return attribute, None if decoded is None else np.reshape(decoded.faces, (-1, 3))

    def _require_version(self, version: object) -> None:
        require(
            str(version).partition(".")[0] == "2",
            f"{self.source.path} is glTF {version}, and only glTF 2 can be read. Export it so.",
        )

    def _chunks(self) -> tuple[bytes, memoryview | None]:
        """A GLB file's JSON and its buffer."""
        content = memoryview(self.source.content)
        version, size = struct.unpack_from("<II", content, 4)
        self._require_version(version)
        if size > len(content):
            raise ValueError(f"it has {len(content):,} of the {size:,} bytes that it promises")
        chunks: dict[bytes, memoryview] = {}
        offset = 12
        while offset + 8 <= size:
            length, kind = struct.unpack_from("<I4s", content, offset)
            chunks.setdefault(kind, content[offset + 8 : offset + 8 + length])
            offset += 8 + length
        if b"JSON" not in chunks:
            raise ValueError("it has no JSON chunk")
        return bytes(chunks[b"JSON"]), chunks.get(b"BIN\0")

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            data = self.fetch(uri) if uri else self._chunk
            if data is None:
                raise self._absent(uri) if uri else ValueError(f"buffer {index} has no data")
            self._buffers[index] = memoryview(data)
        return self._buffers[index]

    def _absent(self, uri: str) -> UserError:
        name = urllib.parse.unquote(uri)
        if re.match(r"(?i)https?://", uri):
            remedy = "Nothing is downloaded: put that file beside it."
        else:
            remedy = f"That file is not in {self.source.locate(name).parent}. Put it there."
        return UserError(f"{self.source.path} keeps its data in {name!r}. {remedy}")

    def _slice(self, view: Json) -> memoryview:
        data, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        if not 0 <= start <= start + view["byteLength"] <= len(data):
            raise ValueError(f"buffer {view['buffer']} is shorter than its views")
        return data[start : start + view["byteLength"]]

    def _unpacked(self, packed: Json) -> memoryview:
        self.source.limit_faces(packed["count"] // 3)
        values = meshopt.decode_gltf_buffer(
            bytes(self._slice(packed)),
            packed["count"],
            packed["byteStride"],
            packed["mode"],
            packed.get("filter"),
        )
        return memoryview(values.tobytes())

    def _array(self, owner: Json, component_type: int, shape: tuple[int, int]) -> np.ndarray:
        kind, data = np.dtype(_TYPES[component_type]), self.view(owner["bufferView"])
        start, size = owner.get("byteOffset", 0), shape[1] * kind.itemsize
        stride = self.item("bufferViews", owner["bufferView"]).get("byteStride") or size
        if not 0 <= start <= len(data) - stride * (shape[0] - 1) - size:
            raise ValueError(f"an accessor runs past the end of buffer view {owner['bufferView']}")
        return np.ndarray(shape, kind, data, start, (stride, kind.itemsize))


def _normalized(values: np.ndarray, accessor: Json) -> np.ndarray:
    if accessor.get("normalized") and values.dtype.kind != "f":
        return np.maximum(values / np.iinfo(_TYPES[accessor["componentType"]]).max, -1)
    return values
