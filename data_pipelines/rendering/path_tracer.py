"""Path-traces tabletop scenes with Mitsuba, in the studio of the CLEVR datasets."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import drjit
import mitsuba as mi
import numpy as np
import trimesh
from scipy import ndimage

from data_pipelines import images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.geometry.mesh import Part

mi.set_variant("scalar_rgb")
mi.set_log_level(mi.LogLevel.Error)

# Position and strength in RGB of the key, fill and back lamps.
_LAMPS = (
    ((6.447, -2.905, 4.258), (100.0, 97.0, 90.0)),
    ((-4.671, -4.014, 3.011), (23.0, 25.0, 30.0)),
    ((-1.169, 2.646, 5.816), (50.0, 50.0, 50.0)),
)
_LAMP_SCALE = 0.26
_SUN = 0.68
_SKY = 0.15
_GROUND_ALBEDO = 0.75
_GROUND_AMBIENT = 0.08
_CROSS = ndimage.generate_binary_structure(2, 1)


@dataclasses.dataclass(frozen=True)
class Solid:
    """An object in place, with its colour. It is rubber unless it is metal."""

    part: Part
    metal: bool = False


@dataclasses.dataclass(frozen=True)
class Lighting:
    """Changes to the studio's lights.

    Attributes:
        offsets: [3, 3] moves of the key, fill and back lamps.
        gains: [4] factors on those lamps and on the sun.
    """

    offsets: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((3, 3)))
    gains: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(4))


class SceneRenderer:
    """Solids on the studio's ground, or afloat in the dark, ready to be seen from any camera."""

    def __init__(self, solids: Sequence[Solid], lighting: Lighting, ground: bool = True) -> None:
        # Builds run one process on each core.
        drjit.set_thread_count(1)
        scene: dict[str, Any] = {"type": "scene", **_lights(lighting, ground)}
        for number, solid in enumerate(solids, 1):
            scene[f"object_{number}"] = _mesh(solid.part, _material(solid))
        if ground:
            scene["ground"] = _mesh(_ground(), _diffuse(_GROUND_ALBEDO))
        self._scene = mi.load_dict(scene, parallel=False, optimize=False)
        self._ambient = _GROUND_AMBIENT if ground else 0.0
        numbers = {id(scene[f"object_{n}"]): n for n in range(1, len(solids) + 1)}
        self._labels = np.array([0] + [numbers.get(id(s), 0) for s in self._scene.shapes()])

    def picture(self, camera: Cameras, size: int, samples: int, seed: int) -> np.ndarray:
        """Returns a uint8 sRGB picture, from `samples` light paths in each pixel of a solid.

        The ground takes direct light and a constant, from a quarter as many paths: light that
        reaches it by way of metal comes as rare, bright specks that no affordable count averages
        out. Each quarter of a pixel is clipped to white on its own, which tames highlights too.
        """
        fine = 2 * size
        direct = {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0}
        linear = self._render(direct, camera, fine, _spread(samples // 16), seed)
        linear += self._ambient
        labels = ndimage.maximum_filter(self.mask(camera, fine), footprint=_CROSS)
        for number, box in enumerate(ndimage.find_objects(labels), 1):
            if box is not None:
                path = {"type": "path", "max_depth": 3}
                patch = self._render(path, camera, fine, _spread(samples // 4), seed, box)
                np.copyto(linear[box], patch, where=labels[box][..., None] == number)
        linear = np.minimum(linear, 1).reshape(size, 2, size, 2, 3).mean((1, 3))
        return images.to_bytes(images.linear_to_srgb(linear))

    def mask(self, camera: Cameras, size: int) -> np.ndarray:
        """Returns the number of the solid at each pixel's centre, from 1; 0 is the background."""
        centres = {"type": "stratified", "sample_count": 1, "jitter": False}
        indices = self._render({"type": "aov", "aovs": "i:shape_index"}, camera, size, centres)
        return self._labels[indices[..., -1].round().astype(int)].astype(np.uint8)

    def _render(
        self,
        integrator: dict[str, Any],
        camera: Cameras,
        size: int,
        sampler: dict[str, Any],
        seed: int = 0,
        box: tuple[slice, slice] | None = None,
    ) -> np.ndarray:
        rows, columns = box or (slice(0, size), slice(0, size))
        to_world = np.eye(4)
        to_world[:3] = camera.pose * [-1, 1, -1, 1]  # Mitsuba looks down +z, with x to the left.
        film = {
            "type": "hdrfilm",
            "rfilter": {"type": "box"},
            "width": size,
            "height": size,
            "crop_offset_x": columns.start,
            "crop_offset_y": rows.start,
            "crop_width": columns.stop - columns.start,
            "crop_height": rows.stop - rows.start,
        }
        sensor = {
            "type": "perspective",
            "fov": float(camera.fov),
            "to_world": mi.ScalarTransform4f(to_world),
            "film": film,
            "sampler": sampler,
        }
        # Mitsuba seeds each block, and would size the blocks by the number of cores.
        method = mi.load_dict({**integrator, "hide_emitters": True, "block_size": 16})
        rendered = mi.render(self._scene, sensor=mi.load_dict(sensor), integrator=method, seed=seed)
        return np.array(rendered)


def _spread(count: int) -> dict[str, Any]:
    """A sampler that gives each of the four lights exactly its share of a pixel's paths."""
    return {"type": "ldsampler", "sample_count": max(count, 4)}


def _rgb(value: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": np.broadcast_to(value, 3).tolist()}


def _lights(lighting: Lighting, ground: bool) -> dict[str, Any]:
    sun, sky = _rgb(_SUN * lighting.gains[3]), _rgb(_SKY if ground else 0.6)
    lights: dict[str, Any] = {
        "sun": {"type": "directional", "direction": [0, 0, -1], "irradiance": sun},
        "sky": {"type": "constant", "radiance": sky, "sampling_weight": 0.0},
    }
    for index, (position, intensity) in enumerate(_LAMPS):
        lights[f"lamp_{index}"] = {
            "type": "point",
            "position": (position + lighting.offsets[index]).tolist(),
            "intensity": _rgb(np.multiply(intensity, _LAMP_SCALE * lighting.gains[index])),
        }
    return lights


def _diffuse(albedo: Any) -> dict[str, Any]:
    return {"type": "diffuse", "reflectance": _rgb(albedo)}


def _material(solid: Solid) -> dict[str, Any]:
    """Mitsuba's materials are black from behind, and a user's mesh may face inwards."""
    tint = solid.part.color
    metal = {"type": "roughconductor", "alpha": 0.25, "specular_reflectance": _rgb(tint)}
    return {"type": "twosided", "bsdf": metal if solid.metal else _diffuse(tint)}


def _ground() -> Part:
    """A floor that curves up into a round wall, so that no horizon shows."""
    angle = np.linspace(0, np.pi / 2, 12)
    wall = zip(14 + 14 * np.sin(angle), 14 - 14 * np.cos(angle), strict=True)
    bowl = trimesh.creation.revolve([(0, 0), (13.9, 0), *wall], sections=48)
    return Part(bowl.vertices, bowl.faces[:, ::-1])


def _mesh(part: Part, material: dict[str, Any]) -> Any:
    surface = trimesh.Trimesh(part.vertices, part.faces, process=False)
    surface = trimesh.graph.smooth_shade(surface, angle=np.radians(40), facet_minarea=None)
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(material)
    counts = len(surface.vertices), len(surface.faces)
    mesh = mi.Mesh("solid", *counts, properties, has_vertex_normals=True)
    parameters = mi.traverse(mesh)
    parameters["vertex_positions"] = surface.vertices.astype(np.float32).ravel()
    parameters["faces"] = surface.faces.astype(np.uint32).ravel()
    parameters.update()
    return mesh
