"""The base colours and textures of glTF materials."""

import contextlib
import dataclasses
from collections.abc import Callable

import numpy as np

from data_pipelines import images
from data_pipelines.formats.mesh_readers import textures
from data_pipelines.formats.mesh_readers.gltf_asset import Asset, Json, extension
from data_pipelines.geometry.mesh import Part

TRANSFORM = "KHR_texture_transform"
PICTURES = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds")

_WRAPS: dict[int | None, textures.Wrap] = {33071: "clamp", 33648: "mirror"}


class Materials:
    """Paints the primitives of one file. Each picture is decoded once."""

    def __init__(self, asset: Asset) -> None:
        self._asset = asset
        self._pictures: dict[int, textures.Texture | None] = {}

    def paint(self, part: Part, primitive: Json, attribute: Callable[[str], np.ndarray]) -> Part:
        """Gives a part its colours. The factor and vertex colours are linear, and multiply."""
        names = primitive["attributes"]
        if "material" not in primitive and "COLOR_0" not in names:
            return part
        material = (
            self._asset.item("materials", primitive["material"]) if "material" in primitive else {}
        )
        factor, reference = _base(material)
        color = np.array(factor, float)[:3]
        if "COLOR_0" in names:
            colors = attribute("COLOR_0")[:, :3]
            if colors.dtype.kind == "u":  # Some programs forget to call them normalised.
                colors = colors / np.iinfo(colors.dtype).max
            part = part.painted(images.linear_to_srgb(np.nan_to_num(color * colors))[part.faces])
        else:
            part = part.painted(images.linear_to_srgb(color))
        if not reference:
            return part

        transform = extension(reference, TRANSFORM)
        name = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
        texture = self._asset.item("textures", reference["index"])
        if name not in names or (picture := self._picture(texture)) is None:
            return part
        sampler = self._asset.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        wraps = [_WRAPS.get(sampler.get(key), "repeat") for key in ("wrapS", "wrapT")]
        pixels, uv = picture.repeating(_placed(attribute(name), transform), wraps)
        return dataclasses.replace(part, uv=uv, texture=pixels)

    def _picture(self, texture: Json) -> textures.Texture | None:
        """The first of a texture's pictures that can be read."""
        for owner in (texture, *(extension(texture, name) for name in PICTURES)):
            if (index := owner.get("source")) is None:
                continue
            if index not in self._pictures:
                self._pictures[index] = self._load(index)
            if self._pictures[index] is not None:
                return self._pictures[index]
        return None

    def _load(self, index: int) -> textures.Texture | None:
        name, content = f"images[{index}]", None
        with contextlib.suppress(ValueError, OSError):  # A missing texture is no error.
            image = self._asset.item("images", index)
            if "bufferView" in image:
                content = bytes(self._asset.view(image["bufferView"]))
            else:
                uri = image.get("uri", "")
                name = uri if 0 < len(uri) < 256 else name
                content = self._asset.fetch(uri)
        return textures.load(content, name, self._asset.source.path)


def _base(material: Json) -> tuple[list[float], Json | None]:
    """The factor and the texture that say what colour a material is."""
    if older := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        factor, texture = older.get("diffuseFactor"), older.get("diffuseTexture")
    else:
        usual = material.get("pbrMetallicRoughness", {})
        factor, texture = usual.get("baseColorFactor"), usual.get("baseColorTexture")
    # Scans are often black and glow with their colours, so that no light shades them twice.
    if factor and not any(factor[:3]) and any(material.get("emissiveFactor", [])):
        return material["emissiveFactor"], material.get("emissiveTexture")
    return factor or [1, 1, 1], texture


def _placed(uv: np.ndarray, transform: Json) -> np.ndarray:
    """Scales, turns and moves places in a texture, and then makes v run up."""
    cos, sin = np.cos(angle := transform.get("rotation", 0)), np.sin(angle)
    turned = (uv.astype(float) * transform.get("scale", 1)) @ [[cos, -sin], [sin, cos]]
    return (turned + transform.get("offset", 0)) * [1, -1] + [0, 1]
