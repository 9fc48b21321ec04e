"""From one picture to a shape, and the files that `voxel-ige reconstruct` writes."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipelines import images, shape
from data_pipelines.cameras import Cameras
from data_pipelines.formats import grids, meshes
from data_pipelines.geometry import surfaces
from data_pipelines.geometry.mesh import Part
from run_harness import files
from run_harness.errors import require
from run_harness.report import Section, write_page
from voxel_ige import figures
from voxel_ige.configs import ViewSettings
from voxel_ige.framing import frame
from voxel_ige.model import IGENet

_LOG = logging.getLogger(__name__)
_TURN_FRAMES = 30
_MOST_ON_A_PAGE = 24


@dataclasses.dataclass(frozen=True)
class Reconstruction:
    """A shape in the cube [-0.5, 0.5]³.

    Attributes:
        picture: What the model saw: uint8 [128, 128, 3].
        camera: That picture's, in the frame with z up.
        estimates: Frustum logits: the initial estimate, and those after each inner step.
        occupancy: The last as probabilities [x, y, z] in the world grid, with the asked axis up.
    """

    picture: np.ndarray
    camera: Cameras
    estimates: list[tf.Tensor]
    occupancy: np.ndarray

    @property
    def grid(self) -> np.ndarray:
        return self.occupancy > 0.5

    @property
    def mesh(self) -> Part:
        """The closed surface, with `vertices` and `faces`."""
        return surfaces.extract(self.occupancy)


def default_camera(model: IGENet, view: ViewSettings | None = None) -> Cameras:
    """The camera of the settings. What they leave open is as usual, within the training range."""
    view, ranges = view or ViewSettings(), model.origin.camera_ranges
    usual = {"elevation": shape.ELEVATION, "distance": shape.DISTANCE, "fov": shape.FOV}
    values = {name: float(np.clip(usual[name], *ranges.get(name, (0, np.inf)))) for name in usual}
    values.update({name: getattr(view, name) for name in usual if getattr(view, name) is not None})
    return Cameras.orbit(view.azimuth, **values)


def reconstruct(
    model: IGENet, picture: np.ndarray | files.PathLike, view: ViewSettings | None = None
) -> Reconstruction:
    """Reconstructs the object in a picture file, or in an RGB or RGBA array of any size."""
    view, name = (
        view or ViewSettings(),
        "The picture" if isinstance(picture, np.ndarray) else picture,
    )
    pixels = images.to_bytes(picture) if isinstance(picture, np.ndarray) else images.read(picture)
    require(
        pixels.ndim == 3 and pixels.shape[-1] in (3, 4),
        f"{name} is not RGB or RGBA: {pixels.shape}.",
    )
    require(np.ptp(images.flatten(pixels), (0, 1)).any(), f"{name} is blank: it shows no object.")
    camera = default_camera(model, view)
    framed, found = frame(pixels, float(camera.intrinsics[0] / camera.distance), view.framing)
    differences = camera.outside(dict(model.origin.camera_ranges))
    if not found:
        _LOG.warning("%s has no alpha or plain background, so its middle is taken as it is.", name)
    model.origin.warn_unfamiliar(f"The camera of {name}", differences)
    estimates = [logits[0] for logits in model.infer(images.to_floats(framed)[None])]
    resolution = view.resolution or model.config.resolution
    upright = figures.occupancy(estimates[-1], camera.vectors(), resolution).numpy()
    return Reconstruction(
        framed, camera, estimates, surfaces.turn_grid(upright, surfaces.to_z_up(view.up).T)
    )


def reconstruct_files(
    model: IGENet,
    pictures: Sequence[files.PathLike],
    out: files.PathLike,
    formats: Sequence[str] = ("obj", "npy"),
    view: ViewSettings | None = None,
) -> None:
    """Writes each picture's shape in some formats and its preview, and one page for all.

    Args:
        model: A trained model.
        pictures: Files, or folders of them.
        out: A new folder.
        formats: Endings from `grids.SUFFIXES`.
        view: The camera, and the frame of the result.
    """
    suffixes = ["." + name.lower().lstrip(".") for name in formats]
    for suffix in suffixes:
        grids.require_suffix(suffix)
    paths = [
        each
        for path in map(Path, pictures)
        for each in (files.children(path, images.SUFFIXES) if path.is_dir() else [path])
    ]
    require(paths, f"There are no pictures in {', '.join(map(str, pictures))}.")
    origin = model.origin
    sections: list[Section] = []
    with files.new_folder(out) as folder:
        for path, name in zip(paths, _distinct_names(paths), strict=True):
            result = reconstruct(model, path, view)
            for suffix in suffixes:
                if result.grid.any() or suffix not in meshes.WRITTEN_SUFFIXES:
                    grids.write(folder / f"{name}{suffix}", result.occupancy, str(origin))
                else:
                    _LOG.warning("The model found nothing in %s, so it gets no %s.", path, suffix)
            sheet = figures.steps_sheet(
                result.picture, result.estimates, result.camera, str(origin)
            )
            images.write(folder / f"{name}.preview.png", sheet)
            if len(sections) < _MOST_ON_A_PAGE:
                sections.append(_turntable(path.name, result))
        camera = default_camera(model, view)
        about = {"camera": camera.vectors().tolist(), **dataclasses.asdict(view or ViewSettings())}
        files.write_json(folder / "reconstruction.json", {**origin.as_dict(), **about})
        write_page(folder / "index.html", "Shapes from single pictures", origin, sections)


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    names: dict[str, str] = {}
    for path in paths:
        name, number = path.stem, 1
        while name.casefold() in names:
            number += 1
            name = f"{path.stem}-{number}"
        names[name.casefold()] = name
    return list(names.values())


def _turntable(name: str, result: Reconstruction) -> Section:
    angles = np.linspace(0, 360, _TURN_FRAMES, endpoint=False)
    cameras, panels = result.camera.turned(angles), {"picture": [result.picture]}
    for label, logits in {
        "initial estimate": result.estimates[0],
        "result": result.estimates[-1],
    }.items():
        grid = figures.occupancy(logits, result.camera.vectors(), min(len(logits), 128))
        panels[label] = figures.render(grid.numpy(), cameras, 256)
    text = f"{len(result.estimates) - 1} steps down the energy, at {len(result.estimates[0])}³."
    return Section(name, text, panels, [f"turned {angle:.0f}°" for angle in angles])
