"""A rigid body, and the files from which Blender, MuJoCo and readers of URDF load it."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import trimesh

from data_pipelines.assets import collision
from data_pipelines.assets.atlas import Texture
from data_pipelines.formats import colored_meshes, meshes
from data_pipelines.geometry.mesh import Part

DENSITY = 500.0  # In kg/m³: about that of wood, or of a container that is half full.
NOMINAL_SIZE = 0.2  # In metres: the longest side that is assumed if the real size is unknown.
FRICTION = 0.8
Z_UP_TO_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


@dataclasses.dataclass(frozen=True)
class Body:
    """An object that stands on the origin, with +z up, in metres and kilograms.

    Attributes:
        name: Of its files, and the prefix of every name in them.
        mesh: Closed.
        texture: The mesh's.
        pieces: Its convex decomposition.
        mass: Spread evenly through the mesh.
    """

    name: str
    mesh: Part
    texture: Texture
    pieces: Sequence[Part]
    mass: float

    @functools.cached_property
    def colliders(self) -> list[Part]:
        """The flat base, and then the convex pieces."""
        return [collision.sole(self.mesh, self.inertial[0]), *self.pieces]

    @functools.cached_property
    def inertial(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre of mass, and about it the inertia's xx, yy, zz, xy, xz and yz."""
        solid = trimesh.Trimesh(self.mesh.vertices, self.mesh.faces, process=False)
        inertia = solid.moment_inertia * self.mass / solid.volume
        return solid.center_mass, inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]

    def write(self, folder: Path) -> None:
        """Makes a folder that needs no file outside it."""
        (folder / "collision").mkdir(parents=True)
        y_up = self.mesh.mapped(Z_UP_TO_Y_UP)
        for ending, part in {"glb": y_up, "obj": y_up, "stl": self.mesh}.items():
            colored_meshes.write(folder / f"{self.name}.{ending}", part, texture=self.texture)
        for number, piece in enumerate(self.colliders):
            meshes.write(folder / collider_file(self.name, number), piece)
        model = Element("mujoco", model=self.name)
        self.add_to_mjcf(add(model, "asset"), add(model, "worldbody"), self.colliders)
        write_xml(folder / f"{self.name}.xml", model)
        write_xml(folder / f"{self.name}.urdf", self._urdf())

    def add_to_mjcf(
        self, assets: Element, world: Element, colliders: Sequence[Part], folder: str = ""
    ) -> Element:
        """Adds a free body, whose files are in `folder`. It depends on no default or option."""
        name, (centre, inertia) = self.name, self.inertial
        image = colored_meshes.texture_path(Path(f"{name}.obj")).name
        add(assets, "texture", name=name, type="2d", file=folder + image)
        add(assets, "material", name=name, texture=name, specular=0.1, shininess=0.1)
        add(assets, "mesh", name=name, file=f"{folder}{name}.obj", inertia="shell")
        body = add(world, "body", name=name)
        add(body, "freejoint", name=name)
        add(body, "inertial", pos=centre, mass=self.mass, fullinertia=inertia)
        visual = {"quat": [1, 1, 0, 0], "contype": 0, "conaffinity": 0, "group": 2}
        add(body, "geom", name=name, type="mesh", mesh=name, material=name, **visual)
        for number, piece in enumerate(colliders):
            add_collider(assets, body, f"{name}_collision_{number:02}", piece)
        return body

    def _urdf(self) -> Element:
        robot, (centre, inertia) = Element("robot", name=self.name), self.inertial
        link = add(robot, "link", name=self.name)
        add(add(link, "contact"), "lateral_friction", value=FRICTION)  # Bullet's extension.
        inertial = add(link, "inertial")
        add(inertial, "origin", xyz=centre, rpy=[0, 0, 0])
        add(inertial, "mass", value=self.mass)
        moments = zip(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), inertia, strict=True)
        add(inertial, "inertia", **dict(moments))
        visual = add(link, "visual")
        add(visual, "origin", xyz=[0, 0, 0], rpy=[np.pi / 2, 0, 0])
        add(add(visual, "geometry"), "mesh", filename=f"{self.name}.obj")
        for number in range(len(self.colliders)):
            geometry = add(add(link, "collision"), "geometry")
            add(geometry, "mesh", filename=collider_file(self.name, number))
        return robot


def collider_file(name: str, number: int) -> str:
    """Within a body's folder. Number 0 is the flat base."""
    return f"collision/{name}_collision_{number:02}.stl"


def add_collider(assets: Element, body: Element, name: str, piece: Part) -> None:
    """Adds a convex piece to an MJCF body, in the group that viewers hide at first."""
    add(assets, "mesh", name=name, vertex=piece.vertices)
    add(body, "geom", name=name, type="mesh", mesh=name, group=3, friction=FRICTION)


def add(parent: Element, tag: str, **values: object) -> Element:
    """Adds an XML element, whose attributes are text, numbers or arrays."""
    return ElementTree.SubElement(parent, tag, {key: as_text(values[key]) for key in values})


def as_text(value: object) -> str:
    """Numbers are separated by spaces."""
    if isinstance(value, str):
        return value
    return " ".join(f"{number:.8g}" for number in np.ravel(np.asarray(value)))


def write_xml(path: Path, root: Element) -> None:
    ElementTree.indent(root)
    path.write_bytes(ElementTree.tostring(root, "utf-8") + b"\n")
